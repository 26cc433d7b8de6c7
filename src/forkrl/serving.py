"""vLLM servers that live no longer than the job that needs them."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from forkrl.config.study import VllmSettings
from forkrl.grading.failures import GraderError
from forkrl.grading.settings import ChatGraderSettings

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.25
LOG_TAIL_BYTES = 2000


def serve_arguments(settings: ChatGraderSettings, path: str) -> list[str]:
    compact_json = {"backend": "xgrammar", "disable_any_whitespace": True}
    return [
        "serve", path,
        "--served-model-name", settings.model,
        "--max-model-len", str(settings.context_tokens),
        "--tensor-parallel-size", str(settings.gpus),
        # Otherwise the model's own sampling defaults, such as a repetition penalty, apply unseen.
        "--generation-config", "vllm",
        "--structured-outputs-config", json.dumps(compact_json),
        "--enable-prompt-tokens-details",
        *settings.vllm_args,
    ]  # fmt: skip


class _Replica:
    def __init__(self, command: list[str], devices: Sequence[str] | None, log: Path) -> None:
        # Bound but not listening: the server may take the port, and no other job is offered it.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind((LOOPBACK, 0))
        self.port = self.reservation.getsockname()[1]
        self.command = [*command, "--host", LOOPBACK, "--port", str(self.port)]
        self.environment = {**os.environ, "VLLM_NO_USAGE_STATS": "1", "VLLM_API_KEY": ""}
        if devices:
            self.environment["CUDA_VISIBLE_DEVICES"] = ",".join(devices)
        self.log = log
        self.has_served = False
        self.start()

    def start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "forkrl.lifeline", *self.command],
                stdin=subprocess.PIPE, stdout=log, stderr=log, env=self.environment, start_new_session=True,
            )  # fmt: skip
        self.last_healthy = time.monotonic()

    def stop(self) -> None:
        self.process.communicate()

    def health(self) -> int | None:
        try:
            with closing(HTTPConnection(LOOPBACK, self.port, timeout=5)) as connection:
                connection.request("GET", "/health")
                status = connection.getresponse().status
        except OSError, HTTPException:
            return None
        if status == 200:
            self.has_served, self.last_healthy = True, time.monotonic()
        return status

    def log_tail(self) -> str:
        return f"The end of {self.log}:\n{self.log.read_bytes()[-LOG_TAIL_BYTES:].decode(errors='replace')}"


class Server:
    """One replica for each `settings.gpus` of the `devices`; or a single one, on the job's own devices."""

    def __init__(
        self,
        settings: ChatGraderSettings,
        path: str,
        vllm: VllmSettings,
        log: Path,
        devices: Sequence[str] | None = None,
    ) -> None:
        self._vllm = vllm
        self._restarts = 0
        self._error: GraderError | None = None
        self._closing = threading.Event()
        size = settings.gpus
        shares = [devices[i : i + size] for i in range(0, len(devices) - size + 1, size)] if devices else []
        command = [*vllm.command, *serve_arguments(settings, path)]
        self._replicas = [
            _Replica(command, share, log.with_suffix(f".vllm-{index}.log"))
            for index, share in enumerate(shares or [[]])
        ]
        self.urls = [f"http://{LOOPBACK}:{replica.port}/v1" for replica in self._replicas]
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._watcher.join()
        for replica in self._replicas:
            replica.stop()
            replica.reservation.close()

    def check(self) -> None:
        """Raise the cause once a replica is past saving."""
        if self._error:
            raise self._error

    def wait_ready(self) -> None:
        while not all(replica.health() == 200 for replica in self._replicas):
            self.check()
            time.sleep(POLL_SECONDS)

    def _watch(self) -> None:
        while not self._error and not self._closing.wait(POLL_SECONDS * 4):
            for replica in self._replicas:
                if fault := self._fault(replica):
                    self._restart(replica, fault)

    def _fault(self, replica: _Replica) -> str | None:
        if replica.process.poll() is not None:
            return "stopped"
        if replica.health() == 503 and replica.has_served:
            return "lost its engine"
        if time.monotonic() - replica.last_healthy > self._vllm.startup_seconds:
            return f"gave no answer for {self._vllm.startup_seconds:g} s (vllm.startup_seconds)"
        return None

    def _restart(self, replica: _Replica, fault: str) -> None:
        replica.stop()
        if replica.has_served and self._restarts < self._vllm.restarts:
            self._restarts += 1
            print(f"the grader {fault}: restart {self._restarts} of {self._vllm.restarts}", file=sys.stderr)
            replica.start()
        else:
            when = f"after {self._restarts} restarts" if replica.has_served else "while starting"
            self._error = GraderError(f"the grader's vLLM server {fault} {when}. {replica.log_tail()}")
