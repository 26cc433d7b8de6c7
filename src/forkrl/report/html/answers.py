"""Responses and their verdicts, as the viewer shows them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal, NamedTuple

from forkrl.grading.verdicts import PASSING
from forkrl.report.html.stored import Stored
from forkrl.store.files import Row

State = Literal["needed", "unneeded", "repeated", "incorrect", "unconfirmed"]


class Piece(NamedTuple):
    text: str
    unit: int | None


class CriterionMark(NamedTuple):
    met: bool
    units: list[int] | None
    whole: bool | None
    reason: str | None


class UnitMark(NamedTuple):
    state: State
    necessary: bool
    correctness: str | None
    credit: float | None
    reason: str | None


@dataclass
class Verdicts:
    criteria: list[CriterionMark]
    units: list[UnitMark]
    disputed_criteria: list[int] = field(default_factory=list)
    disputed_units: list[int] = field(default_factory=list)


@dataclass
class Grading:
    grader: str
    method: str | None
    status: str
    detail: str | None
    recall: float | None
    precision: float | None
    f1: float | None
    threshold: float | None
    n_chars: int
    disagreement: float | None = None
    """The share of verdicts on which this method's graders differ. None without a second grader."""


@dataclass
class Answer:
    response_id: str
    prompt_id: str
    run: str | None
    cut: bool
    pieces: list[Piece]
    gradings: list[Grading]
    verdicts: list[Verdicts]
    """One for each grading."""


def read_answers(stored: Stored, ids: Collection[str]) -> dict[str, Answer]:
    units = stored.grouped("units", "response_id", response_id=ids)
    scores = stored.grouped("scores", "response_id", response_id=ids)
    criterion_grades = stored.grouped("criterion_grades", "response_id", "grader", response_id=ids)
    unit_grades = stored.grouped("unit_grades", "response_id", "grader", "method", response_id=ids)

    def verdicts(score: Row) -> Verdicts:
        # Coverage is stored once for both methods, so it may be there beside a grade that failed.
        if score["status"] != "ok":
            return Verdicts([], [])
        key = (score["response_id"], score["grader"])
        criteria = sorted(criterion_grades.get(key, ()), key=itemgetter("criterion"))
        judged = sorted(unit_grades.get((*key, score["method"]), ()), key=itemgetter("unit"))
        return Verdicts(
            [CriterionMark(row["met"], row["units"], row["whole"], row["reason"]) for row in criteria],
            [_unit_mark(row) for row in judged],
        )

    answers = {}
    for row in stored.rows("responses", response_id=ids):
        own_scores = scores.get((row["response_id"],), [])
        answer = Answer(
            response_id=row["response_id"],
            prompt_id=row["prompt_id"],
            run=row["run"],
            cut=row["finish_reason"] == "length",
            pieces=_pieces(row["text"], units.get((row["response_id"],), [])),
            gradings=[_grading(score) for score in own_scores],
            verdicts=[verdicts(score) for score in own_scores],
        )
        _compare_graders(answer)
        answers[answer.response_id] = answer
    return answers


def _pieces(text: str, units: Sequence[Row]) -> list[Piece]:
    """Cut here, because JavaScript counts a character outside the BMP as two."""
    pieces, end = [], 0
    for unit in sorted(units, key=itemgetter("unit")):
        pieces.append(Piece(text[end : unit["char_start"]], None))
        end = unit["char_end"]
        pieces.append(Piece(text[unit["char_start"] : end], unit["unit"]))
    return [piece for piece in (*pieces, Piece(text[end:], None)) if piece.text]


def _grading(score: Row) -> Grading:
    names = ("grader", "method", "status", "detail", "recall", "precision", "f1", "threshold", "n_chars")
    return Grading(**{name: score[name] for name in names})


def _unit_mark(row: Row) -> UnitMark:
    credit = None if row["credit"] is None else round(row["credit"], 2)
    return UnitMark(_state(row), row["necessary"], row["correctness"], credit, row["reason"])


def _state(row: Row) -> State:
    """`needed` is exactly the units that precision counts."""
    if row["correctness"] == "incorrect":
        return "incorrect"
    if not row["necessary"]:
        return "repeated" if row["repeat"] else "unneeded"
    return "needed" if row["correctness"] in PASSING else "unconfirmed"


def _compare_graders(answer: Answer) -> None:
    for method in {grading.method for grading in answer.gradings}:
        peers = [
            (grading, verdicts)
            for grading, verdicts in zip(answer.gradings, answer.verdicts, strict=True)
            if grading.method == method and verdicts.criteria
        ]
        if len(peers) < 2:
            continue
        criteria = _disputed([[mark.met for mark in verdicts.criteria] for _, verdicts in peers])
        units = _disputed([[mark.state == "needed" for mark in verdicts.units] for _, verdicts in peers])
        for grading, verdicts in peers:
            verdicts.disputed_criteria, verdicts.disputed_units = criteria, units
            grading.disagreement = len(criteria + units) / (len(verdicts.criteria) + len(verdicts.units))


def _disputed(votes: Sequence[Sequence[bool]]) -> list[int]:
    return [index for index, cast in enumerate(zip(*votes, strict=True)) if len(set(cast)) > 1]
