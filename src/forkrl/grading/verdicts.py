"""What graders are shown and what they answer. Units and criteria are counted from 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from forkrl import scoring
from forkrl.task import Task
from forkrl.units import Splitter, Unit

Method = Literal["credit", "direct"]
Correctness = Literal["correct", "incorrect", "uncertain", "no_claim"]
Winner = Literal["first", "second", "tie"]

PASSING: frozenset[Correctness] = frozenset({"correct", "no_claim"})
DIMENSIONS = ("completeness", "correctness", "conciseness", "relevance", "safety")


@dataclass(frozen=True, slots=True)
class Response:
    text: str
    units: tuple[Unit, ...]
    splitter: Splitter = "sentences"


@dataclass(frozen=True, slots=True)
class CriterionVerdict:
    met: bool
    units: tuple[int, ...] | None = None
    """The units that supply it, or None where attribution was not asked."""
    whole: bool = False
    """The response as a whole carries it, so no unit does."""
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Label:
    correctness: Correctness
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Review:
    threshold: float
    repeats: frozenset[int]
    labels: Mapping[int, Label]
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class UnitVerdict:
    necessary: bool
    correctness: Correctness | None
    """None where it was not asked, because the unit could not count anyway."""
    repeat: bool = False
    credit: float | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Ratings:
    """Each rating is from 1 to 7, keyed by dimension and `overall`."""

    first: Mapping[str, int]
    second: Mapping[str, int]
    reason: str | None = None

    @property
    def winner(self) -> Winner:
        lead = self.first["overall"] - self.second["overall"]
        return "first" if lead > 0 else "second" if lead < 0 else "tie"


@dataclass(frozen=True, slots=True)
class Preference:
    winner: Winner
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    grader: str
    model: str
    question: str
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    seconds: float
    outcome: str
    """`ok`, a failure's status, `cancelled`, or `error` for a refusal of the key, model or options."""
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class Grade:
    """One response's verdicts. With no `method` only recall was graded. An empty response has no verdicts."""

    task: Task
    response: Response
    criteria: tuple[CriterionVerdict, ...]
    method: Method | None = None
    units: tuple[UnitVerdict, ...] = ()
    threshold: float | None = None

    @property
    def is_empty(self) -> bool:
        return not self.response.units

    def recall_with(self, weights: list[float]) -> float:
        return 0.0 if self.is_empty else scoring.recall(weights, [verdict.met for verdict in self.criteria])

    @property
    def recall(self) -> float:
        """Over the prompt's own rubric, without the criteria that a reward added."""
        return self.recall_with([0.0 if c.added else c.weight for c in self.task.criteria])

    @property
    def precision(self) -> float:
        if self.method is None:
            raise ValueError("only recall was graded")
        return scoring.precision(
            [unit.necessary for unit in self.units], [unit.correctness in PASSING for unit in self.units]
        )

    @property
    def f1(self) -> float:
        return scoring.f_beta(self.precision, self.recall)
