"""What a reward is: a few lines over the shared grader questions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from forkrl import limits, scoring
from forkrl.grading.base import Ability, Grader
from forkrl.grading.verdicts import Grade, Method, Response
from forkrl.settings import Settings
from forkrl.task import Task
from forkrl.units import Splitter

# What the pipeline makes once, before a run whose reward needs it.
Need = Literal["baselines", "weights", "unit_criteria"]


class RewardSettings(Settings):
    reward: str
    """A built-in reward's name, or `my_file.py:Name` for your own."""
    beta: PositiveFloat = 1.0
    """The F-score's beta. Above 1 it favours recall."""
    aggregation: Literal["f_beta", "mean"] = "f_beta"
    """How precision and recall are combined."""
    units: Splitter = "sentences"
    """How a response is split into units."""
    penalty: NonNegativeFloat = 0.5
    """For `length_penalty`: the reward lost for each `penalty_chars` characters."""
    penalty_chars: PositiveInt = 8000
    """For `length_penalty`: the length at which `penalty` is lost."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Settings for your own reward."""


@dataclass(frozen=True, slots=True)
class Group:
    """The responses to one prompt, and what was prepared for it."""

    task: Task
    texts: tuple[str, ...]
    baselines: tuple[str, ...] = ()
    """The base policy's responses."""
    weights: tuple[float, ...] = ()
    """The rubric's new weights."""
    unit_criteria: tuple[str, ...] = ()
    step: int = 0

    @property
    def distinct_texts(self) -> list[str]:
        """One copy of each response that is neither blank nor too long to grade."""
        return [t for t in dict.fromkeys(self.texts) if t.strip() and len(t) <= limits.MAX_RESPONSE_CHARS]


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    grade: Grade | None = None
    """The verdicts behind the value, for the tables and logs."""


class Reward(ABC):
    needs: ClassVar[frozenset[Need]] = frozenset()
    abilities: ClassVar[frozenset[Ability]] = frozenset()
    """What the grader must be able to do."""
    uses_precision: ClassVar[bool] = False
    """Whether `beta` and `aggregation` apply."""
    method: ClassVar[Method | None] = None
    """How it measures precision on every response, if it does."""
    reads_group: ClassVar[bool] = False
    """Whether it reads a response's siblings, and so cannot score one alone."""

    def __init__(self, grader: Grader, settings: RewardSettings) -> None:
        self.grader = grader
        self.settings = settings

    async def prepare(self, group: Group) -> Group:
        """Runs once a group, before its responses are scored."""
        return group

    @abstractmethod
    async def score(self, group: Group, response: Response) -> Score:
        """Let a `GradeFailure` pass: the failure rules are applied to it."""

    def lowest(self, text: str) -> float:
        """The least that `text` could earn. It stands in for a failed grade where there are no siblings."""
        return 0.0

    def combine(self, grade: Grade) -> Score:
        if self.settings.aggregation == "mean":
            return Score((grade.precision + grade.recall) / 2, grade)
        return Score(scoring.f_beta(grade.precision, grade.recall, self.settings.beta), grade)
