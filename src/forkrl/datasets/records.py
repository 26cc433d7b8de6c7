"""A file's rows as prompts with rubrics, before any is judged fit for use."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from forkrl.datasets.cells import (
    Fields,
    as_points,
    column_name,
    comparable,
    composed,
    fields_of,
    first_filled,
    is_blank,
)
from forkrl.datasets.files import file_rows
from forkrl.datasets.layouts import PROMPT, REFERENCE, SYSTEM, build_task, task_parts
from forkrl.datasets.rubrics import POINTS, RUBRIC
from forkrl.errors import InputError
from forkrl.task import Criterion, Message, Task

RESPONSE = ("response", "completion", "output")
# Rows of one criterion each belong together when they agree in these columns.
GROUPING = ("prompt_id", *SYSTEM, *PROMPT, *RESPONSE, "response_id", "run", "model", "split")
LIST_IN_A_CELL = re.compile(r"""\s*\[\s*["'{]""")
KEPT = (*RESPONSE, "prompt_id", "response_id", "run", "model", "finish_reason", "split", "general_domain")


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    given_id: str | None
    messages: tuple[Message, ...]
    criteria: tuple[Criterion, ...]
    reference: str | None
    private: bool
    extras: Fields

    def task(self) -> Task:
        with located(self.place):
            return build_task(self.given_id, self.messages, self.criteria, self.reference)


@contextmanager
def located(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_records(path: Path) -> list[Record]:
    records = [_tidied(make_record(place, fields)) for place, fields in whole_rows(path)]
    if not records:
        raise InputError(f"{path} has no rows")
    return records


def _tidied(record: Record) -> Record:
    messages = tuple(Message(m.role, composed(m.content).strip()) for m in record.messages)
    criteria = tuple(Criterion(composed(c.text), c.weight) for c in record.criteria)
    return replace(record, messages=messages, criteria=criteria)


def make_record(place: str, fields: Fields) -> Record:
    with located(place):
        given_id, messages, criteria, reference = task_parts(fields)
        if messages[-1].role == "assistant":
            raise InputError("the prompt ends with the assistant's turn: move that text to `response`")
    # HealthBench marks its rows with a canary, and its makers ask that they not be put online.
    private = not is_blank(fields.get("canary")) or "healthbench" in column_name(
        str(fields.get("data_source"))
    )
    extras = {name: fields[name] for name in KEPT if name in fields}
    return Record(place, given_id, messages, criteria, reference, private, extras)


def whole_rows(path: Path, suffix: str | None = None) -> Iterator[tuple[str, Fields]]:
    """The file's rows, with those that hold one criterion each joined into one."""
    groups: dict[tuple[str, ...], tuple[str, Fields]] = {}
    for where, row in file_rows(path, suffix):
        place = f"{path}, {where}"
        with located(place):
            if not isinstance(row, Mapping):
                raise InputError("a row must be an object with `prompt` and `rubrics`")
            fields = fields_of(row)
            if all(map(is_blank, fields.values())):
                continue
            if (item := _single_criterion(fields)) is not None:
                key = tuple(comparable(str(fields.get(name))) for name in GROUPING)
                _join(groups.setdefault(key, (place, {**fields, "rubrics": []}))[1], fields, item)
                continue
        yield place, fields
    _refuse_merged_responses(groups.values())
    yield from groups.values()


def _refuse_merged_responses(groups: Iterable[tuple[str, Fields]]) -> None:
    """A response on only the first of its rows would leave the other criteria to an empty response."""
    rubrics: dict[tuple[str, ...], object] = {}
    for place, fields in groups:
        prompt = tuple(comparable(str(fields.get(name))) for name in ("prompt_id", *SYSTEM, *PROMPT))
        rubric = sorted(map(str, fields["rubrics"]))
        if first_filled(fields, RESPONSE) is not None:
            rubrics[prompt] = rubric
        elif rubrics.get(prompt, rubric) != rubric:
            raise InputError(f"{place}: the response is empty: repeat it on each of its criteria's rows")


def _single_criterion(fields: Fields) -> Fields | None:
    text: Any = first_filled(fields, ("criterion", *RUBRIC))
    is_list = not isinstance(text, str | None) or LIST_IN_A_CELL.match(text or "")
    if is_list or not ("criterion" in fields or (text and any(name in fields for name in POINTS))):
        return None
    if is_blank(first_filled(fields, PROMPT)):
        raise InputError("the prompt is empty: repeat it on each of its criteria's rows")
    if text is None:
        raise InputError("there is no text under `criterion`")
    if (points := first_filled(fields, POINTS)) is None:
        raise InputError("the criterion has no `points`: write a number, such as 5, -2 or 0.5")
    return {"criterion": text, "points": as_points(points)}


def _join(group: Fields, fields: Fields, item: Fields) -> None:
    if "prompt_id" not in fields and str(fields.get("id")).strip() != str(group.get("id")).strip():
        raise InputError(
            "this prompt has another `id` on an earlier row: remove the column if it numbers the rows, "
            "or name it `prompt_id` if these are separate rubrics"
        )
    if (reference := first_filled(fields, REFERENCE)) is not None:
        if first_filled(group, REFERENCE) not in (None, reference):
            raise InputError("this prompt has another reference on an earlier row")
        group["reference"] = reference
    if item in group["rubrics"][:1]:
        raise InputError(
            "this prompt's rubric starts again: delete the repeated rows or, "
            "if they are a second, identical response, add a `response_id` column"
        )
    group["rubrics"].append(item)
