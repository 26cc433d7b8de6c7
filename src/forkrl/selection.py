"""How well a grader agrees with the majority of reference graders."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from forkrl.analysis.stats import Array, Interval, bootstrap, pearson
from forkrl.grading.base import Grader
from forkrl.grading.chain import grade_credit
from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import PASSING, Grade, Response
from forkrl.task import Task

JUDGMENTS = ("coverage", "attribution", "necessity", "correctness")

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
    counts = count_verdicts(candidate, list(zip(*references, strict=True)))
    kinds = {judgment: [index] for index, judgment in enumerate(JUDGMENTS)}
    kinds["mean"] = varying_judgments(references)
    return [
        Correlation(name, *_interval(counts[:, chosen], seed), n=int(counts[:, chosen].sum()))
        for name, chosen in kinds.items()
    ]


def varying_judgments(references: Sequence[Sequence[Outcome]]) -> list[int]:
    panels = list(zip(*references, strict=True))
    answers = np.sum([count_verdicts(reference, panels) for reference in references], axis=(0, 1, 3))
    return [index for index, both in enumerate(answers) if both.all()]


def mean_r(*cells: Array) -> Array:
    """Pearson's r, averaged over two-by-two tables whose cells are given one after another."""
    neither, theirs, ours, both = (np.array(cells[cell::4]) for cell in range(4))
    x, y = ours + both, theirs + both
    return np.asarray(pearson(neither + theirs + x, x, y, x, y, both).mean(axis=0))


def _interval(counts: Array, seed: int) -> Interval:
    if not counts.size:
        return Interval()
    return bootstrap(list(counts.reshape(len(counts), -1).T), mean_r, seed=seed)


def count_verdicts(candidate: Sequence[Outcome], panels: Sequence[Sequence[Outcome]]) -> Array:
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
