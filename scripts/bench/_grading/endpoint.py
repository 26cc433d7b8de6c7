"""A loopback grader whose answers are made up, for timing everything but the model."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from _grading import ROOT


@contextmanager
def endpoint(*options: object) -> Iterator[str]:
    """In a process of its own, so that its CPU time is not counted as ours."""
    command = [sys.executable, ROOT / "tests/support/server.py", "serve", "judge", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
