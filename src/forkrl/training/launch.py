"""Starting a job's training processes, and seeing that none outlives it.

torchrun would listen on every interface, kill its workers 30 seconds into a save, and leave them behind
when it is itself killed.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from forkrl.errors import ForkrlError
from forkrl.training.job import Job, job_file, stop_file
from forkrl.training.stopping import Stopped, on_termination

POLL_SECONDS = 0.2
# How long the others get to follow a process that has failed.
GRACE_SECONDS = 10


def launch(job: Job, devices: Sequence[str], check_grader: Callable[[], None]) -> None:
    """Return once training is complete. If `check_grader` raises, the processes save and stop first."""
    ranks = job.study.run(job.run).training.ranks
    causes: list[str] = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="forkrl-")))
        job_file(folder).write_text(job.model_dump_json(), encoding="utf-8")
        workers = [_start(stack, folder, _environment(rank, ranks, devices)) for rank in range(ranks)]

        def stop(cause: str) -> None:
            causes.append(cause)
            for worker in workers:
                worker.terminate()

        with on_termination(stop):
            give_up = float("inf")
            while None in (codes := [worker.poll() for worker in workers]) and time.monotonic() < give_up:
                if any(codes):
                    give_up = min(give_up, time.monotonic() + GRACE_SECONDS)
                elif not causes:
                    try:
                        check_grader()
                    except ForkrlError as error:
                        stop(str(error))
                time.sleep(POLL_SECONDS)
        if any(codes):
            raise Stopped(causes[0]) if causes else _first_cause(folder, codes)


def _start(stack: ExitStack, folder: Path, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    # A worker ends itself when its standard input closes, which covers a SIGKILL of this process.
    command = [sys.executable, "-P", "-m", "forkrl.training.worker", str(folder)]
    worker = stack.enter_context(
        subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, start_new_session=True)
    )
    stack.callback(_kill_group, worker.pid)
    return worker


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _environment(rank: int, ranks: int, devices: Sequence[str]) -> dict[str, str]:
    loopback = socket.if_indextoname(1)
    threads = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
    return os.environ | {
        "CUDA_VISIBLE_DEVICES": ",".join(devices),
        "PYTHONUNBUFFERED": "1",
        "RANK": str(rank),
        "LOCAL_RANK": str(rank),
        "WORLD_SIZE": str(ranks),
        "LOCAL_WORLD_SIZE": str(ranks),
        "OMP_NUM_THREADS": str(max(1, threads // ranks)),
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }


def _first_cause(folder: Path, codes: Sequence[int | None]) -> Stopped:
    # A process that was killed takes the others down, and their errors would only mislead.
    for rank, code in enumerate(codes):
        if code and not stop_file(folder, rank).exists():
            how = signal.Signals(-code).name if code < 0 else f"exit status {code}"
            hint = ", which often means that memory ran out" if code == -signal.SIGKILL else ""
            return Stopped(f"training process {rank} ended with {how}{hint}")
    written = [stop_file(folder, rank) for rank, code in enumerate(codes) if code]
    first = min(written, key=lambda path: path.stat().st_mtime_ns)
    return Stopped(*json.loads(first.read_text(encoding="utf-8")))
