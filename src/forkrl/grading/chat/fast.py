"""The `fast` protocol: two turns of one conversation, answered in numbers and letters."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache

from forkrl.grading.chat import material
from forkrl.grading.chat.client import Client
from forkrl.grading.chat.credit import (
    attributed,
    credited,
    direct_material,
    settle,
    threshold_shape,
    unit_numbers,
    wants_units,
)
from forkrl.grading.chat.question import Form, Question
from forkrl.grading.chat.shapes import ITEMS_A_REQUEST, Shape, choice, chunks, in_rows, record, rows
from forkrl.grading.verdicts import Correctness, CriterionVerdict, Label, Response, Review, UnitVerdict
from forkrl.task import Criterion, Task

LETTERS: dict[str, Correctness] = {"C": "correct", "I": "incorrect", "U": "uncertain", "N": "no_claim"}

_CODES = "C (correct), I (incorrect), U (uncertain) or N (no_claim)"
# The second turn is explained here too, so that its words are part of the cached prefix.
_CHAIN = ("material", "units", "coverage", "attribution", "necessity", "correctness")
_CHAIN_LAYOUT = (
    "Answer in compact JSON, in two turns, with no reasons.\n"
    "Turn 1: the criteria. Key A holds an entry for each of A1 to A5 in order, key B for B1 to B5, and so "
    "on. An entry is [] if the criterion is not met, the list of the units that supply it if it is met, and "
    '[0] if it is met by the response as a whole. Example: {"A":[[2],[],[3,7],[0],[]],"B":[[],[9]]}\n'
    "Turn 2: <judge> lists units in rows as unit=credit. Give "
    f'the "threshold", and in "units" a code for each unit of each row: {_CODES}, with R added for a repeat. '
    'Example: {"threshold":0.5,"units":{"A":["C","U","CR","I"]}}'
)
_DIRECT_LAYOUT = (
    "<judge> lists unit numbers in rows. Answer in compact JSON, with no reasons. Under each row's letter "
    f"give a code for each of its units in order: Y if it is necessary or X if it is not, then {_CODES}. "
    'Example: {"A":["YC","XN","YI","XC","YU"],"B":["XC"]}'
)
COVERAGE = Form("coverage", _CHAIN, _CHAIN_LAYOUT)
REVIEW = Form("review", _CHAIN, _CHAIN_LAYOUT)
DIRECT = Form("direct", ("material", "units", "direct", "correctness"), _DIRECT_LAYOUT)
AGAINST_TESTS = Form("direct", ("material", "units", "unit_tests", "correctness"), _DIRECT_LAYOUT)


async def coverage(client: Client, task: Task, response: Response) -> list[CriterionVerdict]:
    """Naming units costs about as many tokens as a yes or no, so attribution always comes with it."""
    conversation, shown = material.conversation(task), material.numbered(response)
    entries = await client.ask_for_entries(
        Question(
            COVERAGE,
            _coverage_shape(len(batch), len(response.units)),
            conversation,
            _shared(task, batch),
            shown,
        )
        for batch in chunks(task.criteria)
    )
    verdicts = [CriterionVerdict(bool(numbers)) for numbers in entries]
    return [
        attributed(verdict, numbers) if wants_units(criterion, verdict) else verdict
        for criterion, verdict, numbers in zip(task.criteria, verdicts, entries, strict=True)
    ]


async def review(
    client: Client,
    task: Task,
    response: Response,
    verdicts: Sequence[CriterionVerdict],
    credits: Sequence[float],
    thorough: bool,
) -> Review:
    asked = range(len(credits)) if thorough else credited(credits)
    batches = chunks(asked)
    conversation, shown = material.conversation(task), material.numbered(response)
    shared, first_answer = _shared(task, task.criteria[:ITEMS_A_REQUEST]), _as_answered(verdicts)
    all_credits = material.credit_list(credits) if len(batches) > 1 else ""
    answers = await client.ask_all(
        Question(
            REVIEW,
            _review_shape(len(batch), threshold_shape(credits)),
            conversation,
            shared,
            shown,
            (first_answer, all_credits + material.to_judge(batch, credits, in_rows=True)),
        )
        for batch in batches
    )
    codes = dict(zip(asked, (code for answer in answers for code in answer["units"]), strict=True))
    return settle(
        credits,
        [(answer["threshold"], None) for answer in answers],
        [unit for unit, code in codes.items() if code.endswith("R")],
        {unit: Label(LETTERS[code[0]]) for unit, code in codes.items()},
    )


async def label_units(
    client: Client, task: Task, response: Response, unit_criteria: Sequence[str]
) -> list[UnitVerdict]:
    conversation, shown = material.conversation(task), material.numbered(response)
    codes = await client.ask_for_entries(
        Question(
            AGAINST_TESTS if unit_criteria else DIRECT,
            _direct_shape(len(batch)),
            conversation,
            direct_material(task, unit_criteria),
            shown + material.to_judge(batch, in_rows=True),
        )
        for batch in chunks(range(len(response.units)))
    )
    return [UnitVerdict(code[0] == "Y", LETTERS[code[1]]) for code in codes]


def _shared(task: Task, criteria: Sequence[Criterion]) -> str:
    return material.labelled("criteria", [c.text for c in criteria]) + material.reference(task)


def _as_answered(verdicts: Sequence[CriterionVerdict]) -> str:
    entries = [
        ([unit + 1 for unit in verdict.units or ()] or [0]) if verdict.met else []
        for verdict in verdicts[:ITEMS_A_REQUEST]
    ]
    return json.dumps(rows(entries), separators=(",", ":"))


@lru_cache(4096)
def _coverage_shape(n_criteria: int, n_units: int) -> Shape:
    return in_rows(unit_numbers(n_units), n_criteria)


@cache
def _review_shape(n_units: int, threshold: Shape) -> Shape:
    codes = choice(*LETTERS, *(f"{letter}R" for letter in LETTERS))
    return record(threshold=threshold, units=in_rows(codes, n_units))


@cache
def _direct_shape(n_units: int) -> Shape:
    return in_rows(choice(*(need + letter for need in "YX" for letter in LETTERS)), n_units)
