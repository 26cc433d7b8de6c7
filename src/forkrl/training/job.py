"""What a job hands to each of its training processes."""

from pathlib import Path

from forkrl.config.study import Study
from forkrl.settings import Settings


class Job(Settings):
    study: Study
    run: str
    grader: str
    grader_urls: list[str] | None
    policy: str
    """The base model's local folder."""
    saved_step: int
    """The checkpoint to go on from, or 0."""
    end_time: float | None


def job_file(folder: Path) -> Path:
    return folder / "job.json"


def stop_file(folder: Path, rank: int) -> Path:
    """Holds the cause, where a process ended early."""
    return folder / f"stopped-{rank}.json"
