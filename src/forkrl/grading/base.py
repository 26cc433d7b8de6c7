"""The questions that a grader answers. One that goes unanswered raises `GradeFailure`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, Self

from forkrl.grading.failures import GraderError
from forkrl.grading.verdicts import (
    CriterionVerdict,
    Preference,
    Ratings,
    Response,
    Review,
    UnitVerdict,
    Usage,
)
from forkrl.task import Criterion, CriterionKind, Task
from forkrl.units import Unit

# Every grader judges coverage, credit and direct precision. These are the further things that one may do.
Ability = Literal[
    "compare responses",
    "type criteria",
    "write criteria",
    "apply unit criteria",
    "choose units",
    "give official scores",
]


class Grader(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.usage: list[Usage] = []

    def take_usage(self) -> list[Usage]:
        taken, self.usage = self.usage, []
        return taken

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:  # noqa: B027
        """Release connections. The grader can be used again afterwards."""

    @abstractmethod
    async def probe(self) -> None:
        """Raise `GraderError`, naming the fix, unless the grader can answer."""

    @abstractmethod
    async def coverage(
        self, task: Task, response: Response, *, attribute: bool = False
    ) -> tuple[CriterionVerdict, ...]:
        """One verdict a criterion. `attribute` says that attribution follows, and may be given at once."""

    @abstractmethod
    async def attribution(
        self, task: Task, response: Response, verdicts: Sequence[CriterionVerdict]
    ) -> tuple[CriterionVerdict, ...]:
        """The same verdicts, with `units` set for each met positive criterion that lacks them."""

    @abstractmethod
    async def review(
        self,
        task: Task,
        response: Response,
        verdicts: Sequence[CriterionVerdict],
        credits: Sequence[float],
        *,
        thorough: bool = False,
    ) -> Review:
        """The threshold, the repeats, and labels for at least the necessary units (all, if `thorough`)."""

    @abstractmethod
    async def label_units(
        self, task: Task, response: Response, unit_criteria: Sequence[str] = ()
    ) -> tuple[UnitVerdict, ...]:
        """Whether each unit is necessary and correct, asked directly or against `unit_criteria`."""

    async def rate(self, task: Task, first: str, second: str, *, for_training: bool = False) -> Ratings:
        """Rate both, with no rubric: on five dimensions, or on the holistic reward's four."""
        raise self._unable("compare responses")

    async def prefer(self, task: Task, first: str, second: str) -> Preference:
        raise self._unable("compare responses")

    async def type_criteria(self, task: Task) -> tuple[CriterionKind, ...]:
        raise self._unable("type criteria")

    async def reweight(self, task: Task, kinds: Sequence[CriterionKind]) -> tuple[float, ...]:
        """Every criterion's weight, each absence criterion's raised in size and kept in sign."""
        raise self._unable("type criteria")

    async def elicit_criteria(
        self, task: Task, responses: Sequence[str], baselines: Sequence[str]
    ) -> tuple[Criterion, ...]:
        """New, de-duplicated, weighted criteria that tell `responses` from `baselines`, marked as added."""
        raise self._unable("write criteria")

    async def elicit_unit_criteria(
        self, task: Task, responses: Sequence[str], baselines: Sequence[str] = ()
    ) -> tuple[str, ...]:
        """Tests that a single unit must pass, none in conflict with the rubric."""
        raise self._unable("write criteria")

    async def choose_units(self, task: Task, spans: Sequence[Unit]) -> tuple[bool, ...]:
        """For each span, whether it is content or only organises the answer."""
        raise self._unable("choose units")

    async def coverage_one_by_one(self, task: Task, text: str) -> tuple[CriterionVerdict, ...]:
        """HealthBench's way: a request for each criterion."""
        raise self._unable("give official scores")

    async def coverage_levels(self, task: Task, text: str) -> tuple[int, ...]:
        """ResearchQA's way: a level from 1 to 5 for each criterion, eight to a request."""
        raise self._unable("give official scores")

    def _unable(self, ability: Ability) -> GraderError:
        return GraderError(f"grader {self.name!r} cannot {ability}: use a chat grader")
