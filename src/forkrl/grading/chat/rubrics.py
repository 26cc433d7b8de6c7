"""Questions about a rubric itself: typing its criteria, weighing them again and adding to them."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any, get_args

from forkrl.grading.chat import material
from forkrl.grading.chat.client import Client
from forkrl.grading.chat.question import Form, Question
from forkrl.grading.chat.shapes import REASON, array, choice, chunks, integer, keyed, number, record, text
from forkrl.grading.chat.sizes import estimate_tokens
from forkrl.task import Criterion, CriterionKind, Task

MAX_PAIRS = 8
MAX_IMPORTANCE = 10

_CRITERIA_LAYOUT = 'Answer in JSON: "criteria", a list in which each has its "text" and its "importance".'
_TESTS_LAYOUT = 'Answer in JSON: "tests", a list of one-sentence tests.'
TYPES = Form(
    "types",
    ("material", "types"),
    'Answer in JSON. Under each criterion\'s label give a one-sentence "reason", then its "type".',
)
WEIGHTS = Form(
    "weights",
    ("material", "weights"),
    'Answer in JSON. Under each label give a one-sentence "reason", then the "factor" by which its weight is '
    "to be multiplied, from 1.1 to 50.",
)
NEW_CRITERIA = Form("new_criteria", ("material", "new_criteria"), _CRITERIA_LAYOUT)
MERGE_CRITERIA = Form("merge_criteria", ("material", "merge"), _CRITERIA_LAYOUT)
NEW_TESTS = Form("new_unit_tests", ("material", "new_unit_tests"), _TESTS_LAYOUT)
MERGE_TESTS = Form("merge_unit_tests", ("material", "merge"), _TESTS_LAYOUT)

_SENTENCE = text(300, min_chars=1)
_TYPE_ENTRY = record(reason=REASON, type=choice(*get_args(CriterionKind), "mixed"))
_WEIGHT_ENTRY = record(reason=REASON, factor=number(1.1, 50))
_CRITERION = record(text=_SENTENCE, importance=integer(1, MAX_IMPORTANCE))
_FROM_A_PAIR = record(criteria=array(_CRITERION, 0, 4))
_MERGED = record(criteria=array(_CRITERION, 0, 12))
_TESTS = record(tests=array(_SENTENCE, 1, 8))


async def type_criteria(client: Client, task: Task) -> list[CriterionKind]:
    entries = await client.ask_for_entries(
        Question(TYPES, keyed(_TYPE_ENTRY, len(batch)), "", material.labelled("criteria", batch), "")
        for batch in chunks([material.with_polarity(criterion) for criterion in task.criteria])
    )
    return ["presence" if entry["type"] == "presence" else "absence" for entry in entries]


async def reweight(client: Client, task: Task, kinds: Sequence[CriterionKind]) -> list[float]:
    texts = [f"(weight {abs(c.weight):g}) {material.with_polarity(c)}" for c in task.criteria]
    absences = [
        i
        for i, (c, kind) in enumerate(zip(task.criteria, kinds, strict=True))
        if kind == "absence" and c.weight
    ]
    entries = await client.ask_for_entries(
        Question(
            WEIGHTS,
            keyed(_WEIGHT_ENTRY, len(batch)),
            material.conversation(task),
            material.listed("rubric", texts),
            material.labelled("criteria", [texts[index] for index in batch]),
        )
        for batch in chunks(absences)
    )
    factors = {index: entry["factor"] for index, entry in zip(absences, entries, strict=True)}
    return [weight * factors.get(index, 1) for index, weight in enumerate(task.weights)]


async def elicit_criteria(
    client: Client, task: Task, responses: Sequence[str], baselines: Sequence[str]
) -> list[Criterion]:
    conversation, rubric = material.conversation(task), material.rubric(task)
    answers = await client.ask_all(
        Question(
            NEW_CRITERIA,
            _FROM_A_PAIR,
            conversation,
            rubric,
            material.quoted("baseline", baseline) + material.quoted("response", response),
        )
        for response, baseline in zip(responses[:MAX_PAIRS], cycle(baselines), strict=False)
    )
    drafts = [f"(importance {c['importance']}) {c['text']}" for answer in answers for c in answer["criteria"]]
    if not drafts:
        return []
    merged = await client.ask(
        Question(MERGE_CRITERIA, _MERGED, conversation, rubric, material.listed("drafts", drafts))
    )
    # The most important new criterion weighs as much as the rubric's heaviest, whatever its scale.
    scale = max(map(abs, task.weights)) / MAX_IMPORTANCE
    importance = {entry["text"].strip(): entry["importance"] for entry in merged["criteria"]}
    return [Criterion(new, importance[new] * scale, added=True) for new in _novel(list(importance), task)]


async def elicit_unit_criteria(
    client: Client, task: Task, responses: Sequence[str], baselines: Sequence[str]
) -> list[str]:
    conversation = material.conversation(task)
    shared = material.rubric(task) + "".join(material.quoted("baseline", text) for text in baselines)
    shown = [material.quoted("response", text) for text in responses]
    # Sixteen long responses overflow a grader's context, so they are read in as many lots as it takes.
    room = 0.75 * client.settings.context_tokens - estimate_tokens(conversation + shared) - _TESTS.tokens
    lot = max(1, math.floor(room / max(map(estimate_tokens, shown), default=1)))
    answers: list[Any] = await client.ask_all(
        Question(NEW_TESTS, _TESTS, conversation, shared, "".join(batch)) for batch in chunks(shown, lot)
    )
    tests = [test for answer in answers for test in answer["tests"]]
    if len(answers) > 1:
        drafts = material.listed("drafts", tests)
        merged = await client.ask(Question(MERGE_TESTS, _TESTS, conversation, material.rubric(task), drafts))
        tests = merged["tests"]
    return list(dict.fromkeys(test.strip() for test in tests))


def _novel(texts: Sequence[str], task: Task) -> list[str]:
    known = {"", *(criterion.text.strip().casefold() for criterion in task.criteria)}
    return [text for folded, text in {text.casefold(): text for text in texts}.items() if folded not in known]
