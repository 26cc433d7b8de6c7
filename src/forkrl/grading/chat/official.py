"""Coverage as each benchmark asks for it."""

from collections.abc import Sequence

from forkrl.grading.chat import material, paper
from forkrl.grading.chat.client import Client
from forkrl.grading.chat.question import Form, Question
from forkrl.grading.chat.shapes import Shape, chunks, integer, keyed
from forkrl.grading.verdicts import CriterionVerdict
from forkrl.task import Task

LEVELS_A_REQUEST = 8

ONE_CRITERION = Form("one_criterion", ("material", "coverage"), paper.COVERAGE.layout)
LEVELS = Form(
    "levels", ("material", "levels"), "Answer in JSON. Under each criterion's label give its level."
)


async def coverage_one_by_one(client: Client, task: Task, text: str) -> list[CriterionVerdict]:
    entries = await client.ask_for_entries(
        _about(ONE_CRITERION, paper.coverage_shape(1), task, text, [criterion.text])
        for criterion in task.criteria
    )
    return [paper.read_coverage(entry) for entry in entries]


async def coverage_levels(client: Client, task: Task, text: str) -> list[int]:
    return await client.ask_for_entries(
        _about(LEVELS, keyed(integer(1, 5), len(batch)), task, text, batch)
        for batch in chunks([criterion.text for criterion in task.criteria], LEVELS_A_REQUEST)
    )


def _about(form: Form, shape: Shape, task: Task, text: str, criteria: Sequence[str]) -> Question:
    # Here it is the response that several requests share, so it comes before the criteria.
    shown = material.quoted("response", text)
    return Question(form, shape, material.conversation(task), shown, material.labelled("criteria", criteria))
