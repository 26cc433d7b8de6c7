"""How far each run has got, read from its folder while it trains."""

from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from forkrl.config.study import Run, Study
from forkrl.training import history
from forkrl.training.checkpoints import last_whole_step
from forkrl.training.lock import is_held
from forkrl.training.manifest import read_manifest
from forkrl.training.saved import is_finished

State = Literal["not started", "training", "stopped", "finished"]

KILLED = "the job was killed before it could record why: see its log"


@dataclass(frozen=True)
class RunStatus:
    """The figures are those of the latest step, and None where nothing measured them."""

    study: str
    run: str
    state: State
    step: int
    saved_step: int
    steps: int
    seconds_left: float | None
    """Of training, at the recent pace. Time in a queue is not counted."""
    reward: float | None
    recall: float | None
    precision: float | None
    n_chars: float | None
    failure_rate: float | None
    last_error: str | None
    warning: str | None


def run_status(study: Study, run: Run) -> RunStatus:
    layout, steps = study.layout, run.training.steps
    manifest, taken = read_manifest(layout, run.name), history.read_steps(layout.training(run.name))
    state: State = "not started"
    if is_finished(study, run.name):
        state = "finished"
    elif manifest:
        state = "training" if is_held(layout, run.name) else "stopped"
    saved_step = steps if state == "finished" else last_whole_step(layout.checkpoints(run.name))
    step = taken[-1]["step"] if taken and state == "training" else saved_step
    latest = next((row for row in taken if row["step"] == step), {})
    recent = [history.step_seconds(row) for row in taken[-history.RECENT_STEPS :]]
    errors = [job.error for job in manifest.jobs if job.error] if manifest and state != "finished" else []
    if manifest and state == "stopped" and manifest.state == "running":
        errors.append(KILLED)
    return RunStatus(
        study=study.study,
        run=run.name,
        state=state,
        step=step,
        saved_step=saved_step,
        steps=steps,
        seconds_left=(steps - step) * fmean(recent) if recent and state != "finished" else None,
        reward=latest.get("reward"),
        recall=latest.get("recall"),
        precision=latest.get("precision"),
        n_chars=latest.get("n_chars"),
        failure_rate=latest.get("failure_rate"),
        last_error=errors[-1] if errors else None,
        warning=history.learning_obstacle(taken),
    )
