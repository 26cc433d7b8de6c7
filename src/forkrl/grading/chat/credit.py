"""What both protocols share in judging units. A grader counts units from 1, and 0 is the whole response."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from forkrl import scoring
from forkrl.grading.chat import material
from forkrl.grading.chat.shapes import Shape, array, integer, number
from forkrl.grading.verdicts import CriterionVerdict, Label, Review
from forkrl.task import Criterion, Task

# With no credit anywhere, every threshold gives the same result, so none is asked for.
UNASKED_THRESHOLD = 1.0

_number = cache(number)


def unit_numbers(n_units: int) -> Shape:
    return array(integer(0, n_units), 0, max(n_units, 1))


def threshold_shape(credits: Sequence[float]) -> Shape:
    return _number(0.01, max(1, math.ceil(max(credits))))


def wants_units(criterion: Criterion, verdict: CriterionVerdict) -> bool:
    return verdict.met and criterion.weight > 0 and verdict.units is None


def attributed(verdict: CriterionVerdict, numbers: Sequence[int]) -> CriterionVerdict:
    units = tuple(sorted({number - 1 for number in numbers if number}))
    return CriterionVerdict(verdict.met, units, bool(numbers) and not units, verdict.reason)


def credited(credits: Sequence[float]) -> list[int]:
    return [unit for unit, credit in enumerate(credits) if credit > 0]


def settle(
    credits: Sequence[float],
    thresholds: Sequence[tuple[float, str | None]],
    repeats: Iterable[int],
    labels: Mapping[int, Label],
) -> Review:
    """The strictest threshold wins, and a repeat needs an earlier unit that reaches it."""
    threshold, reason = max(thresholds, key=lambda pair: pair[0], default=(UNASKED_THRESHOLD, None))
    reaching = [unit for unit, credit in enumerate(credits) if scoring.reaches(credit, threshold)]
    return Review(threshold, frozenset(repeats).intersection(reaching[1:]), labels, reason)


def direct_material(task: Task, unit_criteria: Sequence[str]) -> str:
    tests = material.listed("tests", unit_criteria) if unit_criteria else ""
    return material.rubric(task) + material.reference(task) + tests
