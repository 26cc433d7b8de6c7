"""Splitting a response into the verbatim spans that precision counts."""

import re
from collections.abc import Sequence

from forkrl.units.thinking import final_answer, opens_thinking
from forkrl.units.unit import Splitter, Unit

__all__ = [
    "Splitter",
    "Unit",
    "final_answer",
    "first_copies",
    "keep_spans",
    "opens_thinking",
    "split_spans",
    "split_units",
]


def split_units(text: str, splitter: Splitter = "sentences") -> list[Unit]:
    pattern = r"\S(?:.*\S)?" if splitter == "lines" else r"(?m)\S.*?(?:[.?!](?=\s)|(?=\s*$))"
    return [Unit(m[0], m.start(), m.end()) for m in re.finditer(pattern, text)]


def split_spans(text: str) -> list[Unit]:
    return split_units(text)


def keep_spans(text: str, spans: Sequence[Unit], keep: Sequence[bool]) -> list[Unit]:
    return [span for span, kept in zip(spans, keep, strict=True) if kept]


def first_copies(units: Sequence[Unit]) -> list[int]:
    seen: dict[str, int] = {}
    return [seen.setdefault(unit.text, index) for index, unit in enumerate(units)]
