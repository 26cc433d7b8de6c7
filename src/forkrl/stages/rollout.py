"""A run's responses to held-out prompts, at each evaluated step."""

import shutil

from forkrl.config.identity import policy_identity
from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.generation import Sampling
from forkrl.stages.policy import write_responses
from forkrl.stages.runs import record_run
from forkrl.store.finished import Work
from forkrl.store.rows import read_prompts


def rollout(study: Study, run: str, dataset: str) -> None:
    settings, training = study.evaluation, study.training_of(run)
    sampling = Sampling(settings.temperature, training.max_response_tokens, settings.samples)
    prompts = read_prompts(study.layout.data(dataset))
    if not any(prompt.in_table for prompt in prompts):
        splits = " or ".join(settings.splits)
        raise InputError(f"data.{dataset} has no {splits} prompts to evaluate: hold some out")
    record_run(study, run)
    steps = study.evaluated_steps(run, dataset)
    for folder in study.layout.rollouts(run, dataset).glob("step-*"):
        if (step := int(folder.name.removeprefix("step-"))) not in steps:
            _discard(study, run, dataset, step)
    for step in steps:
        asked = [prompt for prompt in prompts if prompt.in_curve or (prompt.in_table and step == steps[-1])]
        folder = study.layout.rollouts(run, dataset) / f"step-{step}"
        work = Work(folder, asked, sampling, policy_identity(study), training.base_dtype)
        if not work.is_finished:
            work.begin()
            _discard(study, run, dataset, step)
            write_responses(study, run, step, "evaluation", [p.task for p in asked], sampling, folder)
            work.finish()


def _discard(study: Study, run: str, dataset: str, step: int) -> None:
    """New responses take the old ones' ids, so the old grades would join with text that they never saw."""
    evaluations = study.layout.evaluation(run, dataset, "")
    for marker in evaluations.glob("*/done-*"):
        marker.unlink()
    stale = [*evaluations.glob(f"*/step-{step}"), *evaluations.glob(f"*/step-{step}-curve")]
    for folder in [*stale, *study.layout.rollouts(run, dataset).glob(f"step-{step}")]:
        shutil.rmtree(folder)
