"""Grader selection: sample responses, have every grader judge them, and pick the best candidate."""

import random
from dataclasses import asdict

from forkrl.concurrency import map_with_progress
from forkrl.config.identity import fixed_grader, grader_identity, policy_identity
from forkrl.config.study import SelectionSettings, Study
from forkrl.errors import ForkrlError, InputError
from forkrl.generation import Sampling
from forkrl.grading.chain import read_response
from forkrl.grading.failures import (
    EVALUATION_FAILURE_LIMIT,
    TRAINING_FAILURE_LIMIT,
    GradeFailure,
    attempt,
    check_failure_rate,
)
from forkrl.grading.verdicts import Grade, Response
from forkrl.selection import agreement, judge_response
from forkrl.stages.graders import open_grader
from forkrl.stages.policy import write_responses
from forkrl.store.files import write_json
from forkrl.store.finished import Work
from forkrl.store.grades import read_grades
from forkrl.store.layout import BASE
from forkrl.store.rows import GRADE_TABLES, Rollout, Tables, read_prompts, read_rollouts
from forkrl.task import Task
from forkrl.units import split_units


def sample(study: Study) -> None:
    settings, training = _settings(study), study.training
    tasks = _training_tasks(study)
    if not tasks:
        raise InputError("selection.data: that data set has no training prompts to sample from")
    chosen = random.Random(settings.seed).sample(list(tasks.values()), min(settings.responses, len(tasks)))
    samples = -(-settings.responses // len(chosen))
    sampling = Sampling(training.temperature, training.max_response_tokens, samples, settings.seed)
    policy = (policy_identity(study), training.base_dtype)
    work = Work(study.layout.sampled, chosen, sampling, settings.responses, policy)
    if not work.is_finished:
        work.begin()
        write_responses(study, BASE, 0, "selection", chosen, sampling, work.folder, settings.responses)
        work.finish()


async def judge(study: Study, name: str) -> None:
    settings, tasks, rollouts = _settings(study), _training_tasks(study), read_rollouts(study.layout.sampled)
    judged = [tasks[rollout.prompt_id] for rollout in rollouts]
    is_reference = name in settings.references
    work = Work(study.layout.judged(name), rollouts, judged, grader_identity(study, name), is_reference)
    if work.is_finished:
        return
    work.begin()
    async with open_grader(study, name, log=study.layout.log(f"judge/{name}"), stage="selection") as grader:

        async def grade(rollout: Rollout) -> Grade:
            task = tasks[rollout.prompt_id]
            return await judge_response(grader, task, await read_response(grader, task, rollout.text))

        outcomes = await map_with_progress(lambda rollout: attempt(grade(rollout)), rollouts, name)
    tables = Tables(*GRADE_TABLES)
    for rollout, outcome in zip(rollouts, outcomes, strict=True):
        tables.add_grades(rollout, name, {"credit": outcome})
    tables.write(work.folder)
    # A candidate that the responses defeat has been measured, and loses. One that was down has not.
    unmeasured = [o if is_reference or getattr(o, "status", "") == "outage" else None for o in outcomes]
    check_failure_rate(unmeasured, EVALUATION_FAILURE_LIMIT)
    work.finish()


def select(study: Study) -> None:
    settings, layout, tasks = _settings(study), study.layout, _training_tasks(study)
    graded = {
        rollout.response_id: (
            tasks[rollout.prompt_id],
            Response(rollout.text, tuple(split_units(rollout.text))),
        )
        for rollout in read_rollouts(layout.sampled)
    }
    references = [read_grades(layout.judged(name), graded) for name in settings.references]
    correlations, failed = {}, {}
    for name in settings.candidates:
        outcomes = read_grades(layout.judged(name), graded)
        correlations[name] = agreement(outcomes, references, settings.seed)
        failed[name] = sum(isinstance(outcome, GradeFailure) for outcome in outcomes)
    means = {
        name: mean.r
        for name, (*_, mean) in correlations.items()
        if mean.r is not None and failed[name] <= TRAINING_FAILURE_LIMIT * len(graded)
    }
    winner = fixed_grader(study) or max(means, key=means.__getitem__, default=None)
    tables = Tables()
    for name, rows in correlations.items():
        for row in rows:
            tables.add(
                "selection", grader=name, **asdict(row), n_failed=failed[name], selected=name == winner
            )
    tables.write(layout.selection)
    if winner is None:
        layout.selected.unlink(missing_ok=True)
        causes = [
            f"{name}: {failed[name]} of {len(graded)} grades failed; "
            f"no r for: {', '.join(row.judgment for row in rows if row.r is None) or 'none'}"
            for name, rows in correlations.items()
        ]
        raise ForkrlError(
            "\n  ".join(
                ["no candidate can be selected: each fails too often or gives constant answers", *causes]
            )
            + "\nAdd a stronger candidate, raise selection.responses, or name a grader in training.grader."
        )
    write_json(layout.selected, {"grader": winner})
    print(f"the training grader is {winner}")


def _settings(study: Study) -> SelectionSettings:
    if study.selection is None:
        raise InputError("the study has no `selection`")
    return study.selection


def _training_tasks(study: Study) -> dict[str, Task]:
    prompts = read_prompts(study.layout.data(_settings(study).data or study.trained_datasets[0]))
    return {prompt.task.prompt_id: prompt.task for prompt in prompts if prompt.split == "train"}
