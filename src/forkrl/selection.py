"""How well a grader agrees with the majority of reference graders."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forkrl.grading.base import Grader
from forkrl.grading.chain import grade_credit
from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import PASSING, Grade, Response
from forkrl.task import Task

JUDGMENTS = ("coverage", "attribution", "necessity", "correctness")
DRAWS = 10_000

Outcome = Grade | GradeFailure
# A judgment's name, the candidate's answer, and the references' answer or None where they are split.
Comparison = tuple[str, bool, bool | None]


@dataclass(frozen=True, slots=True)
class Correlation:
    judgment: str
    r: float | None
    r_low: float | None
    r_high: float | None
    n: int


async def judge_response(grader: Grader, task: Task, response: Response) -> Grade:
    return await grade_credit(grader, task, response, thorough=True)


def agreement(
    candidate: Sequence[Outcome], references: Sequence[Sequence[Outcome]], seed: int = 0
) -> list[Correlation]:
    """Pearson's r for each kind of judgment, then their `mean`, with bootstrap intervals over responses.

    A kind on which the references never vary cannot rank anyone, and is left out of the mean.
    """
    panels = list(zip(*references, strict=True))
    counts = _count(candidate, panels)
    resampled = np.random.default_rng(seed).multinomial(len(panels), [1 / len(panels)] * len(panels), DRAWS)
    r, drawn = _pearson(counts.sum(axis=0)), _pearson(np.tensordot(resampled, counts, axes=1))
    sizes = counts.sum(axis=(0, 2, 3))
    rows = [_correlation(name, r[k], drawn[:, k], sizes[k]) for k, name in enumerate(JUDGMENTS)]
    answers = sum(_count(reference, panels) for reference in references)
    varies = (np.sum(answers, axis=(0, 2)) > 0).all(axis=1)
    if not varies.any():
        return [*rows, Correlation("mean", None, None, None, 0)]
    return [*rows, _correlation("mean", r[varies].mean(), drawn[:, varies].mean(axis=1), sizes[varies].sum())]


def _count(candidate: Sequence[Outcome], panels: Sequence[Sequence[Outcome]]) -> NDArray[np.float64]:
    """For each response and judgment, the two-by-two table of the candidate against the majority."""
    counts = np.zeros((len(panels), len(JUDGMENTS), 2, 2))
    for index, (grade, panel) in enumerate(zip(candidate, panels, strict=True)):
        if isinstance(grade, Grade):
            for judgment, answer, majority in _compare(grade, panel):
                if majority is not None:
                    counts[index, JUDGMENTS.index(judgment), int(answer), int(majority)] += 1
    return counts


def _compare(grade: Grade, panel: Sequence[Outcome]) -> Iterator[Comparison]:
    voters = [outcome for outcome in panel if isinstance(outcome, Grade)]
    for index, verdict in enumerate(grade.criteria):
        theirs = [voter.criteria[index] for voter in voters]
        met = _majority([other.met for other in theirs], len(panel))
        yield "coverage", verdict.met, met
        if met and verdict.met and grade.task.criteria[index].weight > 0:
            named = [other.units or () for other in theirs if other.met]
            for unit in range(len(grade.units)):
                votes = [unit in units for units in named]
                yield "attribution", unit in (verdict.units or ()), _majority(votes, len(votes))
    for judgment, answers in _UNIT_ANSWERS.items():
        for answer, *others in zip(answers(grade), *map(answers, voters), strict=True):
            yield judgment, answer, _majority(others, len(panel))


_UNIT_ANSWERS: dict[str, Callable[[Grade], list[bool]]] = {
    "necessity": lambda grade: [unit.necessary for unit in grade.units],
    "correctness": lambda grade: [unit.correctness in PASSING for unit in grade.units],
}


def _majority(votes: Sequence[bool], seats: int) -> bool | None:
    """More than half of all seats, so that a failed reference sides with no one."""
    return next((answer for answer in (True, False) if 2 * votes.count(answer) > seats), None)


def _pearson(tables: NDArray[np.float64]) -> NDArray[np.float64]:
    """NaN where either side is constant."""
    spread = np.sqrt(tables.sum(axis=-1).prod(axis=-1) * tables.sum(axis=-2).prod(axis=-1))
    lead = tables[..., 0, 0] * tables[..., 1, 1] - tables[..., 0, 1] * tables[..., 1, 0]
    return np.divide(lead, spread, out=np.full_like(lead, np.nan), where=spread > 0)


def _correlation(judgment: str, r: float, drawn: NDArray[np.float64], n: float) -> Correlation:
    if np.isnan(r):
        return Correlation(judgment, None, None, None, int(n))
    low, high = np.nanpercentile(drawn, [2.5, 97.5])
    return Correlation(judgment, float(r), float(low), float(high), int(n))
