"""What became of one training response."""

from dataclasses import dataclass

from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import Grade, Method, Response
from forkrl.rewards.base import Group


@dataclass(frozen=True, slots=True)
class Scored:
    group: Group
    """As the reward prepared it, with any criteria that it added."""
    response: Response
    method: Method | None
    """How the reward measures precision, if it does."""
    reward: float | None = None
    """After the failure rules. None gives no advantage."""
    grade: Grade | None = None
    failure: GradeFailure | None = None
    sampled: bool = False
    """In the sample kept for the logs."""
    logged: Grade | None = None
    """The sample's whole credit chain, unless it failed. It has no part in the reward."""

    @property
    def status(self) -> str:
        if self.failure:
            return self.failure.status
        return "ok" if self.response.units else "empty"

    @property
    def outcomes(self) -> dict[Method | None, Grade | GradeFailure]:
        """What the tables store."""
        if self.failure:
            return {self.method: self.failure}
        grades = (self.grade if self.grade and (self.grade.method or not self.logged) else None, self.logged)
        return {grade.method: grade for grade in grades if grade}
