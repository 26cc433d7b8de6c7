"""A stage's job.

Snakemake deletes a job's outputs before it runs and when it fails, so tables and models are never
declared. A job's one output is a marker file, named for the settings that decide its result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from forkrl.fingerprints import fingerprint

CPU_JOB_MB = 8_000
MB_PER_GPU = 64_000
CORES_PER_GPU = 4


@dataclass(frozen=True, eq=False)
class Job:
    stage: str
    folder: Path
    settings: object = None
    reads: Sequence[Job] = ()
    """When one of these runs again, so does this job."""
    after: Sequence[Job] = ()
    """These come first, but running them again leaves this job alone."""
    gpus: int = 0
    minutes: int = 240

    @property
    def key(self) -> str:
        return fingerprint(self.settings)

    @property
    def marker(self) -> Path:
        return self.folder / f"done-{self.key}"

    @property
    def is_done(self) -> bool:
        return self.marker.exists() and all(
            job.is_done and job.marker.stat().st_mtime <= self.marker.stat().st_mtime for job in self.reads
        )

    @property
    def memory_mb(self) -> int:
        return MB_PER_GPU * self.gpus or CPU_JOB_MB

    @property
    def cores(self) -> int:
        return CORES_PER_GPU * max(self.gpus, 1)


def with_earlier(jobs: Sequence[Job]) -> Iterator[Job]:
    """Each job once, after all that it waits for."""
    seen: set[Job] = set()

    def visit(job: Job) -> Iterator[Job]:
        if job not in seen:
            seen.add(job)
            for earlier in (*job.after, *job.reads):
                yield from visit(earlier)
            yield job

    for job in jobs:
        yield from visit(job)
