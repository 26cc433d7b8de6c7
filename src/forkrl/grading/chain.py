"""From a response to its grade. Training, evaluation and the command line all grade through here."""

from collections.abc import Sequence
from dataclasses import replace

from forkrl import limits, scoring
from forkrl.concurrency import gather
from forkrl.grading.base import Grader
from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import Grade, Response, Review, UnitVerdict
from forkrl.task import Task
from forkrl.units import Splitter, first_copies, keep_spans, split_spans, split_units


async def read_response(grader: Grader, task: Task, text: str, splitter: Splitter = "sentences") -> Response:
    _check_size(len(text), limits.MAX_RESPONSE_CHARS, "characters")
    units = split_spans(text) if splitter == "model" else split_units(text, splitter)
    _check_size(len(units), limits.MAX_UNITS, "units")
    if splitter == "model" and units:
        units = keep_spans(text, units, await grader.choose_units(task, units))
    return Response(text, tuple(units), splitter)


async def grade_recall(grader: Grader, task: Task, response: Response, *, attribute: bool = False) -> Grade:
    verdicts = await grader.coverage(task, response, attribute=attribute) if response.units else ()
    return Grade(task, response, verdicts)


async def grade_credit(grader: Grader, task: Task, response: Response, *, thorough: bool = False) -> Grade:
    """FORK's precision. Unless `thorough`, nothing is asked whose answer cannot change it."""
    covered = await grade_recall(grader, task, response, attribute=True)
    return await add_credit(grader, covered, thorough=thorough)


async def add_credit(grader: Grader, covered: Grade, *, thorough: bool = False) -> Grade:
    task, response = covered.task, covered.response
    if covered.is_empty:
        return replace(covered, method="credit")
    verdicts = await grader.attribution(task, response, covered.criteria)
    originals = _originals(response)
    matches = [
        {originals[unit] for unit in verdict.units or ()}
        for criterion, verdict in zip(task.criteria, verdicts, strict=True)
        if verdict.met and not verdict.whole and criterion.weight > 0 and not criterion.added
    ]
    credits = scoring.credits(matches, len(response.units), skip_blanket=response.splitter == "paper")
    review = None
    if thorough or any(credits):
        review = await grader.review(task, response, verdicts, credits, thorough=thorough)
    units = tuple(
        _unit_verdict(unit, credit, originals[unit] != unit, review) for unit, credit in enumerate(credits)
    )
    return Grade(task, response, verdicts, "credit", units, review.threshold if review else None)


async def grade_direct(
    grader: Grader, task: Task, response: Response, unit_criteria: Sequence[str] = ()
) -> Grade:
    if not response.units:
        return Grade(task, response, (), "direct")
    verdicts, labelled = await gather(
        grader.coverage(task, response), grader.label_units(task, response, unit_criteria)
    )
    originals = _originals(response)
    units = tuple(
        verdict if originals[unit] == unit else replace(verdict, necessary=False, repeat=True)
        for unit, verdict in enumerate(labelled)
    )
    return Grade(task, response, verdicts, "direct", units)


def _originals(response: Response) -> Sequence[int]:
    # The authors leave word-for-word repeats to the grader.
    return range(len(response.units)) if response.splitter == "paper" else first_copies(response.units)


def _unit_verdict(unit: int, credit: float, is_copy: bool, review: Review | None) -> UnitVerdict:
    if review is None:
        return UnitVerdict(False, None, is_copy, credit)
    repeat = is_copy or unit in review.repeats
    necessary = scoring.reaches(credit, review.threshold) and not repeat
    label = review.labels.get(unit)
    if label is None and necessary:
        raise GradeFailure("bad_reply", f"unit {unit} is necessary but has no correctness label")
    return UnitVerdict(
        necessary, label.correctness if label else None, repeat, credit, label.reason if label else None
    )


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise GradeFailure("over_limit", f"the response has {size:,} {what}; the limit is {limit:,}")
