"""Splitting a response into the verbatim spans that precision counts."""

from collections.abc import Sequence

from forkrl.errors import InputError
from forkrl.units.by_line import split_as_paper, split_lines
from forkrl.units.copies import first_copies
from forkrl.units.size import count_words
from forkrl.units.strict import attach_context, find_spans
from forkrl.units.thinking import final_answer, opens_thinking
from forkrl.units.unit import Splitter, Unit

__all__ = [
    "Splitter",
    "Unit",
    "count_words",
    "final_answer",
    "first_copies",
    "keep_spans",
    "opens_thinking",
    "split_spans",
    "split_units",
]


def split_units(text: str, splitter: Splitter = "sentences") -> list[Unit]:
    """Units in order, each with `unit.text == text[unit.start : unit.end]`."""
    if splitter == "sentences":
        return attach_context(text, find_spans(text))
    if splitter == "paper":
        return split_as_paper(text)
    if splitter == "lines":
        return split_lines(text)
    if splitter == "model":
        raise InputError("`model` units need a grader: use forkrl.grading.chain.read_response")
    raise InputError(f"there is no splitter {splitter!r}: choose sentences, paper, lines or model")


def split_spans(text: str) -> list[Unit]:
    """Every span, headings and lead-ins too, for a grader to choose among."""
    return [Unit(text[start:end], start, end) for start, end, _ in find_spans(text)]


def keep_spans(text: str, spans: Sequence[Unit], keep: Sequence[bool]) -> list[Unit]:
    """The spans not kept become context, within the same bound as for `sentences`."""
    return attach_context(text, [(s.start, s.end, not kept) for s, kept in zip(spans, keep, strict=True)])
