"""A span of a response that precision counts."""

from dataclasses import dataclass
from typing import Literal

Splitter = Literal["sentences", "paper", "lines", "model"]


@dataclass(frozen=True, slots=True)
class Unit:
    text: str
    start: int
    end: int
    context: str = ""
    """The headings and lead-ins between the unit before and this one."""


# Start, end, and whether the span may be context. Plain tuples, because there is one for every sentence.
Span = tuple[int, int, bool]
