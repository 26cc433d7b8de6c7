"""A prompt and its rubric."""

import math
from dataclasses import dataclass
from typing import Literal

from forkrl.errors import InputError

CriterionKind = Literal["presence", "absence"]


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Criterion:
    text: str
    weight: float
    """Below zero when the criterion describes a fault."""
    kind: CriterionKind | None = None
    added: bool = False
    """Added by a reward, so left out of the recall and precision that the tables report."""


@dataclass(frozen=True, slots=True)
class Task:
    prompt_id: str
    messages: tuple[Message, ...]
    criteria: tuple[Criterion, ...]
    reference: str | None = None
    """Text that the correctness question takes as true."""

    def __post_init__(self) -> None:
        if not self.criteria:
            raise InputError("the rubric is empty: give at least one criterion")
        if not math.isfinite(sum(map(abs, self.weights))):
            raise InputError("the rubric has points that are not finite numbers")
        if not any(self.weights):
            raise InputError("every criterion has 0 points, so recall is undefined")

    @property
    def weights(self) -> list[float]:
        return [criterion.weight for criterion in self.criteria]

    def chat(self) -> list[dict[str, str]]:
        return [{"role": message.role, "content": message.content} for message in self.messages]
