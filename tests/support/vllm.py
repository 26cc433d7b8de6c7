"""A real vLLM server for tests and benchmarks."""

import os
import shlex
from contextlib import contextmanager
from pathlib import Path

from forkrl.config.study import VllmSettings
from forkrl.grading.settings import ChatGraderSettings
from forkrl.serving import Server

DEFAULT_COMMAND = Path(__file__).resolve().parents[3] / "shared/tools/vllm-cpu"


@contextmanager
def real_server(model, log):
    """The URL in FORKRL_TEST_URL, or that of a server started with the command in FORKRL_VLLM."""
    if url := os.environ.get("FORKRL_TEST_URL"):
        yield url
        return
    command = shlex.split(os.environ.get("FORKRL_VLLM", "")) or [str(DEFAULT_COMMAND)]
    settings = ChatGraderSettings(model=model, context_tokens=8192)
    with Server(settings, model, VllmSettings(command=command), log) as server:
        server.wait_ready()
        yield server.urls[0]
