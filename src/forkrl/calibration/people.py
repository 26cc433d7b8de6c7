"""Labels that people gave: rated sentences as in ExpertQA, and preferred answers as in LLMBar."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forkrl import limits
from forkrl.datasets import make_task
from forkrl.datasets.cells import Fields, as_structure, as_text, comparable, fields_of, is_blank
from forkrl.datasets.files import file_rows
from forkrl.datasets.records import located
from forkrl.errors import InputError
from forkrl.grading.verdicts import Response
from forkrl.task import Task
from forkrl.units import Unit

# Neither data set has rubrics, and every question to a grader is about a task that has one.
RUBRIC = ["Answers the question that was asked."]

CORRECTNESS = {
    "definitely correct": True,
    "probably correct": True,
    "unsure": None,
    "likely incorrect": False,
    "definitely incorrect": False,
}
INFORMATIVENESS = {
    "very relevant": True,
    "a bit relevant": True,
    "not too important": False,
    "uninformative": False,
}


@dataclass(frozen=True, slots=True)
class RatedAnswer:
    """The units are the sentences that people rated. A label is None where they gave no verdict."""

    task: Task
    response: Response
    correct: tuple[bool | None, ...]
    informative: tuple[bool | None, ...]


@dataclass(frozen=True, slots=True)
class PreferredPair:
    task: Task
    preferred: str
    other: str


def read_rated_answers(path: Path) -> list[RatedAnswer]:
    return _read(path, _rated_answers)


def read_preferred_pairs(path: Path) -> list[PreferredPair]:
    return _read(path, _preferred_pair)


def _read[T](path: Path, parse: Callable[[Fields], Iterator[T]]) -> list[T]:
    items: list[T] = []
    for place, row in file_rows(path):
        with located(f"{path}, {place}"):
            fields = _object(row, "a row")
            if not all(map(is_blank, fields.values())):
                items += parse(fields)
    if not items:
        raise InputError(f"{path} has no labelled rows")
    return items


def _rated_answers(row: Fields) -> Iterator[RatedAnswer]:
    task = make_task(_required(row, "question"), RUBRIC)
    # ExpertQA's own files hold each system's answer under its name.
    answers = _object(row["answers"], "`answers`").values() if row.get("answers") else [row]
    for answer in filter(None, answers):
        claims = _required(_object(answer, "an answer"), "claims")
        claims = as_structure(claims, "`claims`") if isinstance(claims, str) else claims
        if not isinstance(claims, list) or len(claims) > limits.MAX_UNITS:
            raise InputError(f"`claims` must be a list of at most {limits.MAX_UNITS:,} rated sentences")
        rated = [_object(claim, "a claim") for claim in claims]
        if sentences := [_sentence(claim) for claim in rated]:
            yield RatedAnswer(
                task,
                _joined(sentences),
                tuple(_label(claim, "correctness", CORRECTNESS) for claim in rated),
                tuple(_label(claim, "informativeness", INFORMATIVENESS) for claim in rated),
            )


def _sentence(claim: Fields) -> str:
    name = "claim_string" if "claim_string" in claim else "text"
    if "correctness" not in claim and "informativeness" not in claim:
        raise InputError("a claim needs `correctness` or `informativeness`")
    if is_blank(claim.get(name)):
        raise InputError(f"a claim has no `{name}`: give its sentence, or remove the claim")
    return as_text(claim[name], f"a claim's `{name}`").strip()


def _joined(sentences: list[str]) -> Response:
    """Rebuilt from the sentences, which ExpertQA does not always keep exactly as its answers have them."""
    units, start = [], 0
    for sentence in sentences:
        units.append(Unit(sentence, start, start + len(sentence), ""))
        start += len(sentence) + 1
    return Response(" ".join(sentences), tuple(units))


def _label(claim: Fields, name: str, scale: Mapping[str, bool | None]) -> bool | None:
    if is_blank(value := claim.get(name)):
        return None
    if (label := comparable(str(value)).lower()) not in scale:
        raise InputError(f"`{name}` is {str(value)[:40]!r}: write one of {', '.join(scale)}, or null")
    return scale[label]


def _preferred_pair(row: Fields) -> Iterator[PreferredPair]:
    task = make_task(_required(row, "input"), RUBRIC)
    outputs = [as_text(_required(row, name, blank=True), f"`{name}`") for name in ("output_1", "output_2")]
    label = str(_required(row, "label")).strip().removesuffix(".0")
    if label not in ("1", "2"):
        raise InputError(f"`label` is {label[:40]!r}: write 1 or 2, the number of the better output")
    yield PreferredPair(task, *(outputs if label == "1" else reversed(outputs)))


def _object(value: object, what: str) -> Fields:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be an object, not {type(value).__name__}")
    return fields_of(value)


def _required(fields: Fields, name: str, *, blank: bool = False) -> Any:
    if fields.get(name) is None or (is_blank(fields[name]) and not blank):
        raise InputError(f"there is no `{name}`, or it is empty")
    return fields[name]
