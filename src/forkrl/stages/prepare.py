"""What is made once for a data set, before the runs and tables that need it."""

import asyncio
import sys
from collections import defaultdict
from dataclasses import replace
from typing import Any, Literal

from forkrl.config.identity import training_grader
from forkrl.config.study import Run, Study
from forkrl.errors import ForkrlError, InputError
from forkrl.rewards import Group, reward_class
from forkrl.rewards.base import Need
from forkrl.stages.prepare_criteria import PreparedCriteria
from forkrl.stages.prepare_responses import PreparedResponses
from forkrl.store.files import read_rows, table_path
from forkrl.store.rows import Prompt, read_prompts
from forkrl.task import Task

What = Need | Literal["types", "offline"]

STORED_AS = {"weights": ("new_weights", "weight"), "unit_criteria": ("added_criteria", "text")}


def prepare(study: Study, dataset: str, what: What) -> None:
    prepared = _describe(study, dataset, what, _prompts(study, dataset))
    if isinstance(prepared, PreparedResponses):
        prepared.make()
    else:
        asyncio.run(prepared.make())


def load_prepared(study: Study, run: Run) -> dict[str, Group]:
    """The prompts to train on, by id. One that lacks something the reward needs is left out, and named."""
    prompts = _prompts(study, run.data)
    groups = {task.prompt_id: Group(task, ()) for task in _training_tasks(prompts)}
    for need in sorted(reward_class(run.settings.reward).needs):
        values = _read(_finished(study, run.data, need, prompts))
        if lacking := [prompt_id for prompt_id in groups if prompt_id not in values]:
            print(
                f"{run.name} leaves out {len(lacking)} of {len(groups)} prompts, which have no {need} "
                f"({', '.join(lacking[:3])}{', ...' * (len(lacking) > 3)}): the table `unprepared` says why",
                file=sys.stderr,
            )
        groups = {
            key: replace(group, **{need: values[key]}) for key, group in groups.items() if key in values
        }
    return groups


def _describe(
    study: Study, dataset: str, what: What, prompts: list[Prompt]
) -> PreparedResponses | PreparedCriteria:
    if what == "types":
        tasks = [prompt.task for prompt in prompts if prompt.in_table]
        return PreparedCriteria(study, dataset, what, _typing_grader(study), tasks)
    if not (tasks := _training_tasks(prompts)):
        raise InputError(f"data.{dataset} has no training prompts to prepare {what} for")
    if what in ("baselines", "offline"):
        return PreparedResponses(study, dataset, what, tasks)
    if what == "weights":
        return PreparedCriteria(study, dataset, what, training_grader(study), tasks)
    trained, base = (_read(_finished(study, dataset, name, prompts)) for name in ("offline", "baselines"))
    compared = {key: (trained[key][0], base[key][0]) for key in trained.keys() & base.keys()}
    tasks = [task for task in tasks if task.prompt_id in compared]
    return PreparedCriteria(study, dataset, what, training_grader(study), tasks, compared)


def _finished(
    study: Study, dataset: str, what: What, prompts: list[Prompt]
) -> PreparedResponses | PreparedCriteria:
    prepared = _describe(study, dataset, what, prompts)
    if not prepared.work().is_finished:
        raise ForkrlError(
            f"{what} of {dataset} are missing, or were made with other settings: run "
            f"`forkrl stage prepare {study.layout.snapshot} --dataset {dataset} --what {what}`"
        )
    return prepared


def _read(prepared: PreparedResponses | PreparedCriteria) -> dict[str, Any]:
    if isinstance(prepared, PreparedResponses):
        return {prompt_id: (text,) for prompt_id, text in prepared.texts().items()}
    table, column = STORED_AS[prepared.what]
    values = defaultdict(list)
    for row in read_rows(prepared.study.layout.prepared(prepared.dataset, prepared.what), table):
        values[row["prompt_id"]].append(row[column])
    return {prompt_id: tuple(listed) for prompt_id, listed in values.items()}


def _typing_grader(study: Study) -> str:
    for name in study.evaluation.graders:
        if "type criteria" in study.graders[name].abilities:
            return name
    raise InputError("evaluation.graders: none of them can type criteria; add a chat grader")


def _prompts(study: Study, dataset: str) -> list[Prompt]:
    if dataset not in study.data:
        raise InputError(f"the study has no data set {dataset!r}; it has {', '.join(study.data)}")
    if not table_path(study.layout.data(dataset), "prompts").exists():
        raise ForkrlError(f"{dataset} has no prompts yet: run its `data` stage first")
    return read_prompts(study.layout.data(dataset))


def _training_tasks(prompts: list[Prompt]) -> list[Task]:
    return [prompt.task for prompt in prompts if prompt.split == "train"]
