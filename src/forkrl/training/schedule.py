"""Which prompts each step trains on."""

import random
from collections.abc import Sequence

from forkrl.config.study import Run
from forkrl.errors import InputError
from forkrl.task import Task


def schedule(tasks: Sequence[Task], run: Run) -> list[Task]:
    """Every step's prompts in order: shuffled epochs, each without its last partial step.

    The hardware plays no part, so a run may resume on other hardware and still meet the same prompts.
    """
    per_step = run.training.prompts_per_step
    if len(tasks) < per_step:
        raise InputError(
            f"data set {run.data!r} has {len(tasks)} training prompts, fewer than a step's {per_step}: "
            "lower training.prompts_per_step"
        )
    shuffler = random.Random(run.seed)
    order: list[Task] = []
    while len(order) < run.training.steps * per_step:
        order += shuffler.sample(tasks, len(tasks) - len(tasks) % per_step)
    return order[: run.training.steps * per_step]
