"""Why and when a job stops before its last step."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from forkrl.errors import ForkrlError

# The time set aside for the last checkpoint, until one has been timed.
SAVE_SHARE_OF_JOB = 0.1
SAVE_SECONDS = 600


class Stopped(ForkrlError):
    """Training ended early. `outage` says that waiting for the grader may be enough."""

    def __init__(self, cause: str, outage: bool = False) -> None:
        super().__init__(cause, outage)
        self.cause = cause
        self.outage = outage

    def __str__(self) -> str:
        return self.cause

    @classmethod
    def by(cls, error: Exception) -> Stopped:
        if isinstance(error, Stopped):
            return error
        return cls(str(error) if isinstance(error, ForkrlError) else f"{type(error).__name__}: {error}")


@contextmanager
def on_termination(handle: Callable[[str], None]) -> Iterator[None]:
    """Call `handle` with the cause on SIGTERM, or on a first Ctrl-C. A second Ctrl-C ends the process."""

    def handler(number: int, _: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        handle(f"the job received {signal.Signals(number).name}")

    previous = {number: signal.signal(number, handler) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def in_slurm_job() -> bool:
    return "SLURM_JOB_ID" in os.environ


def job_end_time() -> float | None:
    """When SLURM will end this job. It is asked, since a profile may override `training.minutes`."""
    if not in_slurm_job():
        return None
    asked = subprocess.run(
        ["squeue", "--noheader", "--format=%e", f"--jobs={os.environ['SLURM_JOB_ID']}"],
        env=os.environ | {"SLURM_TIME_FORMAT": "%s"},
        capture_output=True,
        text=True,
    )
    if asked.returncode:
        raise ForkrlError(f"squeue could not give this job's end time: {asked.stderr.strip()}")
    end = asked.stdout.strip()
    return float(end) if end.isdigit() else None


@dataclass
class WallClock:
    end: float
    save_seconds: float
    step_seconds: float = 0

    @classmethod
    def until(cls, end: float | None) -> WallClock:
        if end is None:
            return cls(float("inf"), 0)
        return cls(end, min(SAVE_SECONDS, SAVE_SHARE_OF_JOB * (end - time.time())))

    def time_step(self, seconds: float) -> None:
        self.step_seconds = max(self.step_seconds, seconds)

    def time_save(self, seconds: float) -> None:
        self.save_seconds = max(self.save_seconds, 2 * seconds)

    def is_up(self, *, before_step: bool) -> bool:
        return time.time() + self.save_seconds + before_step * self.step_seconds >= self.end
