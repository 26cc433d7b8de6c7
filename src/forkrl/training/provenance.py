"""What a manifest records beyond the settings: code, packages, revisions and prompts."""

import os
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path

from forkrl.config.identity import run_identity
from forkrl.config.study import Run, Study
from forkrl.errors import InputError
from forkrl.fingerprints import file_fingerprint, fingerprint
from forkrl.grading.chat import prompts_in_use
from forkrl.grading.settings import ChatGraderSettings
from forkrl.models import model_revision
from forkrl.stages.prepare import load_prepared
from forkrl.training.manifest import JobRecord, Manifest, read_manifest


def begin_job(study: Study, run: Run, grader: str, saved_step: int) -> Manifest:
    """The run's manifest with this job added."""
    settings, earlier = study.graders[grader], read_manifest(study.layout, run.name)
    is_hosted = isinstance(settings, ChatGraderSettings) and not settings.is_served
    job = JobRecord(
        started=datetime.now(UTC),
        slurm_job=os.environ.get("SLURM_JOB_ID"),
        code_version=code_version(),
        packages=package_versions(),
        training=run.training.model_dump(mode="json"),
        from_step=saved_step,
    )
    manifest = Manifest(
        run=run.name,
        state="running",
        grader=grader,
        identity=run_identity(study, run),
        revisions={
            "policy": model_revision(study, study.policy, study.policy_revision),
            "grader": None if is_hosted else model_revision(study, settings.model, settings.revision),
            "training_data": fingerprint(list(load_prepared(study, run).values())),
        },
        grader_prompts=prompts_in_use(settings) if isinstance(settings, ChatGraderSettings) else {},
        jobs=[*(earlier.jobs if earlier else ()), job],
    )
    if earlier and saved_step:
        _check_same_inputs(earlier, manifest)
    return manifest


@cache
def package_versions() -> dict[str, str]:
    installed = (package.metadata for package in distributions())
    return dict(sorted((package["Name"], package["Version"]) for package in installed))


@cache
def code_version() -> str:
    """The release and a digest of its source, which also tells edited checkouts apart."""
    package = Path(__file__).parent.parent
    sources = sorted(
        path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    )
    return f"{version('forkrl')}+{fingerprint([file_fingerprint(path) for path in sources])}"


def _check_same_inputs(earlier: Manifest, now: Manifest) -> None:
    changed = [name for name, revision in earlier.revisions.items() if now.revisions.get(name) != revision]
    changed += ["grader_prompts"] * (earlier.grader_prompts != now.grader_prompts)
    if changed:
        raise InputError(
            f"run {now.run} began with another {' and '.join(changed)} than it would go on with (see its "
            f"manifest). Restore that, or start again with `forkrl retire {now.run}`. Nothing was deleted."
        )
