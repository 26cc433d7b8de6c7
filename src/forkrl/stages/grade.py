"""Grading a user's file of responses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forkrl.analysis.stats import ratio_interval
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
from forkrl.report.table import PERCENT, WHOLE, Column, Row, Table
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


def grade_summary(graded: Sequence[Graded], grader: str) -> Table:
    groups: dict[tuple[str | None, Method | None], list[Graded]] = defaultdict(list)
    for item in graded:
        for method in item.outcomes:
            groups[item.rollout.run, method].append(item)
    columns = [
        Column("run", "Run"), Column("method", "Method"), Column("n", "Graded", WHOLE),
        Column("n_failed", "Failed", WHOLE), Column("recall", "Recall", PERCENT),
        Column("precision", "Precision", PERCENT), Column("f1", "F1", PERCENT),
    ]  # fmt: skip
    rows = [
        {"run": run, "method": method, **_means(items, method)} for (run, method), items in groups.items()
    ]
    note = "Means over the graded responses, in percent, with 95% intervals over prompts."
    return Table.simple(f"Graded by {grader}", columns, rows, [note])


def _means(items: Sequence[Graded], method: Method | None) -> Row:
    by_prompt: dict[str, list[Grade]] = defaultdict(list)
    for item in items:
        if isinstance(grade := item.outcomes[method], Grade):
            by_prompt[item.rollout.prompt_id].append(grade)
    counts = [len(grades) for grades in by_prompt.values()]
    means = {
        name: ratio_interval([sum(getattr(g, name) for g in grades) for grades in by_prompt.values()], counts)
        for name in ("recall", "precision", "f1")
    }
    return {"n": sum(counts), "n_failed": len(items) - sum(counts), **means}
