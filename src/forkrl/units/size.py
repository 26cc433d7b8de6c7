"""How much a span holds, measured so that leaving out the spaces hides nothing."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

MAX_UNIT_WORDS = 60
MAX_CONTEXT_WORDS = 20
# English averages five. Words glued together by hyphens, or by nothing, meet this bound instead.
CHARS_PER_WORD = 8

_HAN_AND_KANA = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
_THAI_AND_NEIGHBOURS = "\u0e00-\u109f\u1780-\u17ff"
_TOKEN = re.compile(
    rf"(?:[{_HAN_AND_KANA}]{{1,2}}|[{_THAI_AND_NEIGHBOURS}]{{1,4}}"
    rf"|[^\s{_HAN_AND_KANA}{_THAI_AND_NEIGHBOURS}，；、]{{1,{MAX_UNIT_WORDS * CHARS_PER_WORD - 1}}})[，；、]?"
    r"|[，；、]"
)
# Circled and squared letters, Braille and tag characters spell words too, though they are not alphanumeric.
find_content = re.compile(
    r"[^\W_]|[\u249c-\u24e9\u2801-\u28ff\U0001f110-\U0001f189\U000e0041-\U000e007a]"
).search

_MIN_PIECE_TOKENS = 3
_CLAUSE_ENDS = (".!?。！？;；", ":：—–|", ",，、)")
_CONJUNCTIONS = frozenset({"and", "but", "or", "so", "because", "which", "while", "whereas", "although"})


def count_words(text: str) -> int:
    """Two Chinese or Japanese characters, or four Thai ones, count as a word."""
    return sum(1 for token in _tokens(text) if find_content(token))


def size(text: str) -> float:
    """Words, with a lone symbol as half of one, or the words that so many characters usually make."""
    tokens = _tokens(text)
    return max(sum(map(_cost, tokens)), sum(map(len, tokens)) / CHARS_PER_WORD)


def fits(text: str, words: int) -> bool:
    if len(text) <= words * CHARS_PER_WORD and len(_tokens(text)) <= words:
        return True
    return size(text) <= words


def cut(text: str, start: int, end: int, *, by_line: bool = False) -> Iterator[tuple[int, int]]:
    """Pieces within the bound, each ending at the strongest boundary in its reach."""
    tokens = list(_TOKEN.finditer(text, start, end))
    words = list(accumulate((_cost(token[0]) for token in tokens), initial=0.0))
    chars = list(accumulate((len(token[0]) for token in tokens), initial=0))
    strengths = [_strength(text, *pair, by_line) for pair in pairwise(tokens)]
    first = 0
    while first < len(tokens):
        reach = -1 + min(
            bisect_right(words, words[first] + MAX_UNIT_WORDS),
            bisect_right(chars, chars[first] + MAX_UNIT_WORDS * CHARS_PER_WORD),
        )
        stop = reach
        if reach < len(tokens):
            # Among equals, the one nearest the middle of what is left, so that no stub trails.
            middle = (first + len(tokens)) // 2
            stops = range(min(first + _MIN_PIECE_TOKENS, reach), reach + 1)
            stop = max((strengths[at - 1], -abs(at - middle), at) for at in stops)[2]
        yield tokens[first].start(), tokens[stop - 1].end()
        first = stop


def _tokens(text: str) -> list[str]:
    return text.split() if text.isascii() else _TOKEN.findall(text)


def _cost(token: str) -> float:
    return 1.0 if find_content(token) else 0.5


def _strength(text: str, token: re.Match[str], following: re.Match[str], by_line: bool) -> int:
    if by_line and (breaks := text.count("\n", token.end(), following.start())):
        return 4 + min(breaks, 2)
    last = token[0][-1]
    for rank, marks in enumerate(_CLAUSE_ENDS):
        if last in marks:
            return 4 - rank
    return following[0] in _CONJUNCTIONS
