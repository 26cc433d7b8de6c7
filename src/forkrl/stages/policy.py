"""A policy's responses, as tables."""

from collections.abc import Sequence
from pathlib import Path

from forkrl.config.study import Study
from forkrl.errors import ForkrlError
from forkrl.generation import Sampling, load_engine
from forkrl.models import local_model
from forkrl.store.layout import BASE
from forkrl.store.rows import Rollout, Tables
from forkrl.task import Task
from forkrl.units import split_units


def write_responses(
    study: Study,
    run: str,
    step: int,
    stage: str,
    tasks: Sequence[Task],
    sampling: Sampling,
    folder: Path,
    limit: int | None = None,
) -> None:
    training = study.training_of(run)
    model, adapter = _weights(study, run, step)
    with load_engine(model, adapter=adapter, gpus=min(training.gpus, 1), dtype=training.base_dtype) as engine:
        groups = engine.generate([task.chat() for task in tasks], sampling)
    rollouts = [
        Rollout.named(
            run, stage, step, task.prompt_id, sample, group[sample].text, group[sample].finish_reason
        )
        for sample in range(sampling.samples)
        for task, group in zip(tasks, groups, strict=True)
    ]
    tables = Tables("responses", "units")
    for rollout in rollouts[:limit]:
        tables.add_rollout(rollout, split_units(rollout.text))
    tables.write(folder)


def _weights(study: Study, run: str, step: int) -> tuple[str, Path | None]:
    if run == BASE:
        return local_model(study, study.policy, study.policy_revision), None
    saved = study.layout.model(run, step)
    if not saved.is_dir():
        raise ForkrlError(f"run {run} has no weights for step {step} at {saved}: train it first")
    return (_weights(study, BASE, 0)[0], saved) if study.run(run).training.lora else (str(saved), None)
