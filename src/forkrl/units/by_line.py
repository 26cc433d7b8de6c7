"""The paper's two splitters, which read a line at a time and put no bound on anything."""

import re
from collections.abc import Iterator

from forkrl.units.unit import Unit

_LINE = re.compile(r"\S(?:[^\n\r]*\S)?")
_HEADING = re.compile(r"#{1,6}\s")
_TOKEN = re.compile(r"[^\s。！？]++[。！？]*+|[。！？]++")


def split_lines(text: str) -> list[Unit]:
    return [Unit(line[0], *line.span()) for line in _LINE.finditer(text)]


def split_as_paper(text: str) -> list[Unit]:
    """Context that introduces nothing is lost, as it is in the authors' code."""
    units: list[Unit] = []
    context: list[str] = []
    for line in _LINE.finditer(text):
        if _HEADING.match(line[0]):
            context.append(line[0])
            continue
        for start, end in _sentences(text, *line.span()):
            span = text[start:end]
            if not any(map(str.isalnum, span)):
                continue
            if span.endswith((":", "：")):
                context.append(span)
            else:
                units.append(Unit(span, start, end, "\n".join(context)))
                context = []
    return units


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    first = None
    for token in _TOKEN.finditer(text, start, end):
        first = token.start() if first is None else first
        word, last = token[0][:-1], token[0][-1]
        if last in "?!。！？" or (last == "." and len(word) != 1 and not word.isdigit()):
            yield first, token.end()
            first = None
    if first is not None:
        yield first, end
