"""Bringing a run's folder into line with its last whole checkpoint."""

import shutil

from forkrl.config.study import Run, Study
from forkrl.training import checkpoints, history, parts


def is_finished(study: Study, run: str) -> bool:
    return study.layout.model(run, study.run(run).training.steps).exists()


def settle(study: Study, run: Run, saved_step: int) -> None:
    """What follows a checkpoint. The last step's weights finish the run, so they come after its rows."""
    layout = study.layout
    parts.publish(layout.training(run.name), saved_step)
    checkpoints.prune(layout.checkpoints(run.name), run.training.keep_checkpoints)
    weights = layout.model(run.name, saved_step)
    if saved_step in study.evaluated_steps(run.name) and not weights.exists():
        checkpoints.export_weights(
            checkpoints.checkpoint_path(layout.checkpoints(run.name), saved_step), weights
        )


def recover(study: Study, run: Run) -> int:
    """Finish or undo what a job left half done, and give the step to go on from. No trainer may be alive."""
    layout, training = study.layout, study.layout.training(run.name)
    saved_step = checkpoints.last_whole_step(layout.checkpoints(run.name))
    settle(study, run, saved_step)
    parts.discard_after(training, saved_step)
    if steps := history.read_steps(training):
        history.write_steps(training, [step for step in steps if step["step"] <= saved_step])
    for step in range(saved_step + 1, run.training.steps):
        shutil.rmtree(layout.model(run.name, step), ignore_errors=True)
    for partial in training.rglob(".*.partial"):
        partial.unlink()
    return saved_step
