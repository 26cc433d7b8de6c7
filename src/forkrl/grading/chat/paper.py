"""The `paper` protocol: a request for each kind of judgment, and a reason before each verdict."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import get_args

from forkrl import scoring
from forkrl.concurrency import gather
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
from forkrl.grading.chat.shapes import REASON, Shape, choice, chunks, keyed, record
from forkrl.grading.verdicts import Correctness, CriterionVerdict, Label, Response, Review, UnitVerdict
from forkrl.task import Task

_EACH_UNIT = "<judge> gives a label to each unit to be judged, as `label: unit`. "
_DIRECT_LAYOUT = (
    _EACH_UNIT
    + 'Answer in JSON. Under each label give a one-sentence "reason", then "necessary" (yes or no) '
    'and "correctness".'
)
COVERAGE = Form(
    "coverage",
    ("material", "coverage"),
    'Answer in JSON. Under each criterion\'s label give a one-sentence "reason", then "met" (yes or no).',
)
ATTRIBUTION = Form(
    "attribution",
    ("material", "units", "attribution"),
    "Each criterion shown was found to be met, for the reason given with it. Do not grade it again. Answer "
    "in JSON. Under each criterion's label give the list of unit numbers: [0] if the response as a whole "
    "carries it, and [] if you find nothing that does.",
)
NECESSITY = Form(
    "necessity",
    ("material", "units", "necessity"),
    _EACH_UNIT + 'Answer in JSON: a one-sentence "reason", the "threshold", and then in "units", under each '
    'label, a one-sentence "reason" and "repeat" (yes or no).',
)
CORRECTNESS = Form(
    "correctness",
    ("material", "units", "correctness"),
    _EACH_UNIT + 'Answer in JSON. Under each label give a one-sentence "reason", then "correctness".',
)
DIRECT = Form("direct", ("material", "units", "direct", "correctness"), _DIRECT_LAYOUT)
AGAINST_TESTS = Form("direct", ("material", "units", "unit_tests", "correctness"), _DIRECT_LAYOUT)

_YES_NO = choice("yes", "no")
_LABEL = choice(*get_args(Correctness))
_COVERAGE_ENTRY = record(reason=REASON, met=_YES_NO)
_CORRECTNESS_ENTRY = record(reason=REASON, correctness=_LABEL)
_DIRECT_ENTRY = record(reason=REASON, necessary=_YES_NO, correctness=_LABEL)
_keyed = cache(keyed)


async def coverage(client: Client, task: Task, response: Response) -> list[CriterionVerdict]:
    conversation, shown = material.conversation(task), material.quoted("response", response.text)
    entries = await client.ask_for_entries(
        Question(
            COVERAGE, coverage_shape(len(batch)), conversation, material.labelled("criteria", batch), shown
        )
        for batch in chunks([criterion.text for criterion in task.criteria])
    )
    return [read_coverage(entry) for entry in entries]


def coverage_shape(n_criteria: int) -> Shape:
    return _keyed(_COVERAGE_ENTRY, n_criteria)


def read_coverage(entry: Mapping[str, str]) -> CriterionVerdict:
    return CriterionVerdict(entry["met"] == "yes", reason=entry["reason"])


async def attribution(
    client: Client, task: Task, response: Response, verdicts: Sequence[CriterionVerdict]
) -> list[CriterionVerdict]:
    pairs = list(zip(task.criteria, verdicts, strict=True))
    asked = [index for index, pair in enumerate(pairs) if wants_units(*pair)]
    if not asked:
        return list(verdicts)
    texts = [f"{pairs[index][0].text}\nReason: {verdicts[index].reason or 'none given'}" for index in asked]
    conversation, shown = material.conversation(task), material.numbered(response)
    entries = await client.ask_for_entries(
        Question(
            ATTRIBUTION,
            _attribution_shape(len(batch), len(response.units)),
            conversation,
            "",
            shown + material.labelled("criteria", batch),
        )
        for batch in chunks(texts)
    )
    found = dict(zip(asked, entries, strict=True))
    return [attributed(v, found[index]) if index in found else v for index, v in enumerate(verdicts)]


async def review(
    client: Client,
    task: Task,
    response: Response,
    credits: Sequence[float],
    thorough: bool,
) -> Review:
    shown = material.numbered(response)
    if thorough:
        necessity, labels = await gather(
            _necessity(client, task, shown, credits), _correctness(client, task, shown, range(len(credits)))
        )
    else:
        necessity = await _necessity(client, task, shown, credits)
        necessary = [
            unit
            for unit in credited(credits)
            if scoring.reaches(credits[unit], necessity.threshold) and unit not in necessity.repeats
        ]
        labels = await _correctness(client, task, shown, necessary)
    return Review(necessity.threshold, necessity.repeats, labels, necessity.reason)


async def label_units(
    client: Client, task: Task, response: Response, unit_criteria: Sequence[str]
) -> list[UnitVerdict]:
    conversation, shown = material.conversation(task), material.numbered(response)
    entries = await client.ask_for_entries(
        Question(
            AGAINST_TESTS if unit_criteria else DIRECT,
            _keyed(_DIRECT_ENTRY, len(batch)),
            conversation,
            direct_material(task, unit_criteria),
            shown + material.to_judge(batch, in_rows=False),
        )
        for batch in chunks(range(len(response.units)))
    )
    return [UnitVerdict(e["necessary"] == "yes", e["correctness"], reason=e["reason"]) for e in entries]


async def _necessity(client: Client, task: Task, shown: str, credits: Sequence[float]) -> Review:
    asked = credited(credits)
    answers = await client.ask_all(
        Question(
            NECESSITY,
            _necessity_shape(len(batch), threshold_shape(credits)),
            material.conversation(task),
            "",
            shown + material.credit_list(credits) + material.to_judge(batch, in_rows=False),
        )
        for batch in chunks(asked)
    )
    entries = [entry for answer in answers for entry in answer["units"]]
    repeats = [unit for unit, entry in zip(asked, entries, strict=True) if entry["repeat"] == "yes"]
    return settle(credits, [(answer["threshold"], answer["reason"]) for answer in answers], repeats, {})


async def _correctness(client: Client, task: Task, shown: str, units: Sequence[int]) -> dict[int, Label]:
    entries = await client.ask_for_entries(
        Question(
            CORRECTNESS,
            _keyed(_CORRECTNESS_ENTRY, len(batch)),
            material.conversation(task),
            material.reference(task),
            shown + material.to_judge(batch, in_rows=False),
        )
        for batch in chunks(units)
    )
    return {unit: Label(e["correctness"], e["reason"]) for unit, e in zip(units, entries, strict=True)}


@lru_cache(4096)
def _attribution_shape(n_criteria: int, n_units: int) -> Shape:
    return keyed(unit_numbers(n_units), n_criteria)


@cache
def _necessity_shape(n_units: int, threshold: Shape) -> Shape:
    units = keyed(record(reason=REASON, repeat=_YES_NO), n_units)
    return record(reason=REASON, threshold=threshold, units=units)
