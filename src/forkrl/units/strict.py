"""Our splitter: sentences within Markdown blocks, with bounds on what a unit or its context can hold."""

import re
from collections.abc import Iterator, Sequence

from forkrl.units.blocks import Block, ends_in_colon, find_blocks
from forkrl.units.sentences import sentences
from forkrl.units.size import MAX_CONTEXT_WORDS, MAX_UNIT_WORDS, count_words, cut, find_content, fits, size
from forkrl.units.unit import Span, Unit

_OTHER_LINE_BREAK = re.compile(r"[\r\v\f\x85\u2028\u2029](?<!\r(?=\n))")
_INVISIBLE_SPACE = re.compile("[\u200b\u2060\ufeff\u2800]")
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_CLAUSE = re.compile(r"[^\s;；](?:[^;；]*[^\s;；])?[;；]?")
_PROSE_END = re.compile(r"[^\W\d][.!?](?!\S)|[。！？]")
_CODE_SYMBOL = re.compile(r"[=#\\{}(\[;<>/_^]")
_WORDS_FOR_EACH_SYMBOL_IN_PROSE = 10


def find_spans(text: str) -> list[Span]:
    plain = _plain(text)
    blocks = find_blocks(plain)
    spans: list[Span] = []
    in_bare_list = False
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        start, end = block.start, block.end
        if block.kind == "solid":
            spans += [(*piece, False) for piece in _solid(plain, start, end)]
            in_bare_list = False
            continue
        leads = block.kind == "heading" or ends_in_colon(plain, start, end)
        # In a list of bold words, no item introduces the next, and the last is like the others.
        in_bare_list = leads and block.item is not None and _is_bare_item(block, following, in_bare_list)
        leads = leads and not in_bare_list
        if leads and block.kind == "heading" and fits(plain[start:end], MAX_CONTEXT_WORDS):
            spans.append((start, end, True))
            continue
        pieces = list(_prose(plain, start, end))
        spans += [(*piece, False) for piece in pieces]
        if leads and block.kind == "prose" and pieces:
            spans[-1] = (*pieces[-1], fits(plain[slice(*pieces[-1])], MAX_CONTEXT_WORDS))
    return [span for span in spans if find_content(plain, span[0], span[1])]


def attach_context(text: str, spans: Sequence[Span]) -> list[Unit]:
    """The organising spans nearest above a unit are its context, up to the bound. All others are units."""
    units: list[Unit] = []
    waiting: list[tuple[int, int]] = []
    for start, end, organises in spans:
        if organises:
            waiting.append((start, end))
            continue
        context: list[str] = []
        room: float = MAX_CONTEXT_WORDS
        while waiting and (room := room - size(_plain(line := text[slice(*waiting[-1])]))) >= 0:
            context.insert(0, line)
            waiting.pop()
        if waiting:
            units += _as_units(text, waiting)
            waiting = []
        units.append(Unit(text[start:end], start, end, "\n".join(context)))
    return units + _as_units(text, waiting)


def _as_units(text: str, spans: Sequence[tuple[int, int]]) -> list[Unit]:
    return [Unit(text[start:end], start, end) for start, end in spans]


def _plain(text: str) -> str:
    """The same offsets, with one kind of line break and no invisible spaces."""
    return _INVISIBLE_SPACE.sub(" ", _OTHER_LINE_BREAK.sub("\n", text))


def _is_bare_item(block: Block, following: Block | None, after_bare_item: bool) -> bool:
    if block.item is None or following is None or following.item is None:
        return after_bare_item
    (indent, numbered), (next_indent, next_numbered) = block.item, following.item
    return next_indent < indent or (next_indent == indent and next_numbered == numbered)


def _prose(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for sentence in sentences(text, start, end):
        for first, last in _unwrapped(text, *sentence):
            if fits(text[first:last], MAX_UNIT_WORDS):
                yield first, last
            else:
                for clause in _CLAUSE.finditer(text, first, last):
                    yield from cut(text, *clause.span())


def _unwrapped(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Lines that each open with a capital are a list without bullets, not one wrapped sentence."""
    if text.find("\n", start, end) >= 0:
        lines = [line.span() for line in _LINE.finditer(text, start, end)]
        if all(text[first].isupper() for first, _ in lines[1:]) and (
            len(lines) > 2 or text[end - 1].isalnum()
        ):
            return lines
    return [(start, end)]


def _solid(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    whole = fits(text[start:end], MAX_UNIT_WORDS)
    for piece in [(start, end)] if whole else cut(text, start, end, by_line=True):
        yield from _disguised_prose(text, *piece) or [piece]


def _disguised_prose(text: str, start: int, end: int) -> list[tuple[int, int]] | None:
    """A cell may hold two short sentences, and code its comments. A block of plain sentences is prose."""
    if len(_PROSE_END.findall(text, start, end)) < 2:
        return None
    inner = list(sentences(text, start, end))
    lengths = [count_words(text[first:last]) for first, last in inner]
    if len(_CODE_SYMBOL.findall(text, start, end)) * _WORDS_FOR_EACH_SYMBOL_IN_PROSE > sum(lengths):
        return None
    is_prose = sum(words >= 3 for words in lengths) >= 3 or sum(words >= 7 for words in lengths) >= 2
    return inner if is_prose else None
