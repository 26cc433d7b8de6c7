"""An amount of grading, and the sizes that are assumed in counting it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from forkrl.grading.settings import GraderSettings
from forkrl.grading.verdicts import Usage

BYTES_A_TOKEN = 4
PIECE = re.compile(r"[A-Za-z]+|\d|[^\w\s]{1,3}|\n+")


@dataclass(frozen=True)
class Assumptions:
    response_tokens: int | None = None
    """By default each response fills its cap."""
    reason_tokens: int = 25
    """A grader's one-sentence reason."""
    reasoning_tokens: int = 500
    """What a grader with a `reasoning_effort` thinks before each answer."""


@dataclass(frozen=True)
class Load:
    requests: float = 0
    input_tokens: float = 0
    output_tokens: float = 0

    @classmethod
    def of(cls, usage: Iterable[Usage]) -> Self:
        answered = [request for request in usage if request.outcome == "ok"]
        return cls(
            len(answered),
            sum(request.input_tokens or 0 for request in answered),
            sum(request.output_tokens or 0 for request in answered),
        )

    def __add__(self, other: Load) -> Load:
        return Load(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
        )

    def __mul__(self, factor: float) -> Load:
        return Load(self.requests * factor, self.input_tokens * factor, self.output_tokens * factor)

    def cost(self, settings: GraderSettings) -> float | None:
        """With no discount for a cached prefix, which no provider promises."""
        price = settings.price if settings.kind == "chat" else None
        return price.of(self.input_tokens, 0, self.output_tokens) if price else None


def tokens_in(text: str) -> int:
    """Prose goes by its bytes. Labels and compact JSON take a token for nearly each digit and sign."""
    return max(len(text.encode(errors="replace")) // BYTES_A_TOKEN, _pieces(text))


@lru_cache(4096)
def _pieces(text: str) -> int:
    return len(PIECE.findall(text))
