"""Grading a user's file of responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forkrl.concurrency import map_with_progress
from forkrl.grading.base import Grader
from forkrl.grading.chain import add_credit, grade_credit, grade_direct, read_response
from forkrl.grading.failures import (
    EVALUATION_FAILURE_LIMIT,
    GradeFailure,
    TooManyFailures,
    attempt,
)
from forkrl.grading.verdicts import Grade, Method
from forkrl.store.rows import GRADE_TABLES, Prompt, Rollout, Tables
from forkrl.task import Task
from forkrl.units import Splitter, Unit

# A small file is graded to its end whatever happens, so that its tables say what became of each row.
OUTAGES_BEFORE_GIVING_UP = 64


@dataclass(frozen=True)
class Graded:
    prompt: Prompt
    rollout: Rollout
    units: tuple[Unit, ...]
    outcomes: Mapping[Method | None, Grade | GradeFailure]


async def grade_responses(
    grader: Grader, pairs: Sequence[tuple[Prompt, Rollout]], methods: Sequence[Method], splitter: Splitter
) -> list[Graded]:
    """In the order of `pairs`. Identical responses to a prompt are graded once."""
    distinct = {(rollout.prompt_id, rollout.text): (prompt, rollout) for prompt, rollout in pairs}
    outages = 0

    async def grade(key: tuple[str, str]) -> Graded:
        nonlocal outages
        graded = await _grade(grader, *distinct[key], methods, splitter)
        for failure in graded.outcomes.values():
            if isinstance(failure, GradeFailure) and failure.status == "outage":
                outages += 1
                if outages > max(
                    OUTAGES_BEFORE_GIVING_UP, EVALUATION_FAILURE_LIMIT * len(pairs) * len(methods)
                ):
                    raise TooManyFailures(
                        f"the grader is down: {outages} grades met an outage ({failure.detail})"
                    )
        return graded

    # Sorted, so that the responses to a prompt reach the server together and share its cached prefix.
    keys = sorted(distinct)
    async with grader:
        await grader.probe()
        found = dict(zip(keys, await map_with_progress(grade, keys, "grading"), strict=True))
    return [
        Graded(prompt, rollout, (same := found[rollout.prompt_id, rollout.text]).units, same.outcomes)
        for prompt, rollout in pairs
    ]


async def _grade(
    grader: Grader, prompt: Prompt, rollout: Rollout, methods: Sequence[Method], splitter: Splitter
) -> Graded:
    task: Task = prompt.task
    response = await attempt(read_response(grader, task, rollout.text, splitter))
    if isinstance(response, GradeFailure):
        return Graded(prompt, rollout, (), dict.fromkeys(methods, response))
    outcomes: dict[Method | None, Grade | GradeFailure] = {}
    if "direct" in methods:
        outcomes["direct"] = await attempt(grade_direct(grader, task, response))
    if "credit" in methods:
        # The tables hold one coverage for a response, so the second method builds on the first one's.
        covered = outcomes.get("direct")
        outcomes["credit"] = await attempt(
            add_credit(grader, covered, thorough=True)
            if isinstance(covered, Grade)
            else grade_credit(grader, task, response, thorough=True)
        )
    return Graded(prompt, rollout, response.units, outcomes)


def grade_tables(graded: Sequence[Graded], grader: str) -> Tables:
    tables = Tables("prompts", "criteria", "responses", "units", *GRADE_TABLES)
    for prompt in {item.prompt.task.prompt_id: item.prompt for item in graded}.values():
        tables.add_prompt(prompt)
    for item in graded:
        tables.add_rollout(item.rollout, item.units)
        tables.add_grades(item.rollout, grader, item.outcomes)
    return tables
