"""A run's record of what decided it, and of how far it got."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from forkrl.store.files import write_text
from forkrl.store.layout import Layout


class JobRecord(BaseModel):
    """One of the jobs that trained the run. The code and the hardware may differ from job to job."""

    started: datetime
    slurm_job: str | None
    code_version: str
    packages: dict[str, str]
    training: dict[str, Any]
    from_step: int
    to_step: int | None = None
    """The last step saved. None while the job runs, and after it was killed outright."""
    error: str | None = None


class Manifest(BaseModel):
    run: str
    state: Literal["running", "stopped", "finished"]
    grader: str
    identity: dict[str, Any]
    revisions: dict[str, str | None]
    grader_prompts: dict[str, str]
    jobs: list[JobRecord]


def read_manifest(layout: Layout, run: str) -> Manifest | None:
    for path in (layout.manifest(run), _false_start(layout, run)):
        if path.exists():
            return Manifest.model_validate_json(path.read_bytes())
    return None


def write_manifest(layout: Layout, manifest: Manifest) -> None:
    """A run that stopped with nothing saved is not held to its settings, which may be what stopped it."""
    path = layout.manifest(manifest.run)
    write_text(path, manifest.model_dump_json(indent=2) + "\n")
    if manifest.state == "stopped" and not any(job.to_step or job.from_step for job in manifest.jobs):
        path.replace(_false_start(layout, manifest.run))
    else:
        _false_start(layout, manifest.run).unlink(missing_ok=True)


def _false_start(layout: Layout, run: str) -> Path:
    return layout.run(run) / "false-start.json"
