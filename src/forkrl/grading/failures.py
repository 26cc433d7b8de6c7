"""A failed grade is an outcome of its own, never a score."""

from collections import Counter
from collections.abc import Awaitable, Sequence
from typing import Literal

from forkrl.errors import ForkrlError

FailureStatus = Literal["outage", "refusal", "bad_reply", "cut_reply", "timeout", "over_limit"]

TRAINING_FAILURE_LIMIT = 0.05
EVALUATION_FAILURE_LIMIT = 0.02


class GradeFailure(Exception):
    """One question went unanswered. Any status but `outage` is laid at the response's door."""

    def __init__(self, status: FailureStatus, detail: str) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail
        self.retry_after: float | None = None
        """Seconds that the endpoint asked us to wait."""

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}"


class GraderError(ForkrlError):
    """The grader cannot work at all: a wrong key, model name or option, or a question it cannot answer."""


class TooManyFailures(ForkrlError):
    pass


async def attempt[T](question: Awaitable[T]) -> T | GradeFailure:
    try:
        return await question
    except GradeFailure as failure:
        return failure


def check_failure_rate(outcomes: Sequence[object], limit: float) -> None:
    failures = [outcome for outcome in outcomes if isinstance(outcome, GradeFailure)]
    if len(failures) > limit * len(outcomes):
        counts = Counter(failure.status for failure in failures).most_common()
        example = next(failure for failure in failures if failure.status == counts[0][0])
        causes = ", ".join(f"{count} {status}" for status, count in counts)
        raise TooManyFailures(
            f"{len(failures)} of {len(outcomes)} grades failed ({causes}), above the limit of {limit:.0%}. "
            f"For example: {example.detail}"
        )
