"""Where sentences end. A doubtful full stop ends one, because a missed end lets padding ride for free."""

import re
from collections.abc import Iterator

_CLOSERS = r"""(?:["'”’»)\]*_`$~」』）]|\\\)|\[\d{1,3}\]|</\w{1,6}>){0,6}+"""
# Every branch is bounded, so that the search is linear. One class leads, so that the engine skips to it fast.
_MARK = re.compile(
    rf"""[.!?…。！？｡।؟۔።։`$\\<](?:
        (?<=[.!?…]) (?P<spaced> [.!?]{{0,6}}+ {_CLOSERS} ) \s++ (?=\S)
      | (?<=[a-z]{{3}}[.!?]) (?P<unspaced>) (?=[A-Z][a-z]{{1,20}}+,?\ [a-z])
      | (?<=[。！？｡।؟۔።։]) (?P<certain> [。！？]{{0,6}}+ {_CLOSERS} ) \s*+
      | (?<=<) (?P<tag> br\ ?/?> | /(?:p|li|tr|div)> ) \s*+
      # Short inline code and maths are stepped over.
      | (?<=`) [^`\n]{{1,60}}+ `
      | (?<=\$) (?!\s) [^$\n]{{1,60}}+ (?<![\s.]) \$ (?!\d)
      | (?<=\\) \( [^\n]{{1,60}}? (?<!\.) \\\)
    )""",
    re.VERBOSE,
)
_NEXT_WORD = re.compile(r"""["'“‘(\[*_]{0,4}+(\w{0,20})""")
_OPENERS = "\"'“‘([*_~"
_ENUMERATOR = re.compile(r"\d{1,3}(?:\.\d{1,2}){0,3}|[A-Za-z]|[IVX]{2,4}|[ivx]{2,4}")


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NEVER_LAST = _words(
    "Dr Drs Mr Mrs Ms Mx Prof Rev Hon Gen Sen Rep Gov Lt Col Sgt Capt St Mt Messrs "
    "e.g E.g i.e I.e eg ie cf Cf viz vs Vs z.B d.h bzw"
)
_SHORTENED = _words(
    "etc al approx Approx appr ca incl excl esp resp est avg min max no nos fig figs eq eqs ref refs vol "
    "pp ch sec art ed dept univ govt misc temp conc wt mol soln aq sp spp subsp var syn tab tabs cap caps "
    "mg mcg ml mL kg cm mm km oz lb lbs ft sq cu tsp tbsp hr hrs mins wk wks mo yr yrs pt pts inj "
    "Inc Ltd Co Corp Bros Jr Sr Ave Blvd Rd Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)
_BEFORE_A_NUMBER = _words(
    "No Nos Fig Figs Eq Eqs Eqn Ref Refs Vol Ch Chap Sec Art Tab Thm Prop Ex Stat Supp Cir Ct App Reg Rs "
    "no nos fig figs eq eqs ref vol ch sec art p pp c ca approx Approx est al "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)
_NAMED_BY_A_LETTER = _words(
    "vitamin vitamins hepatitis influenza type group class grade stage phase factor protein option answer "
    "choice plan part point appendix figure table section schedule category complex is"
)
_STARTERS = _words(
    "A An The This That These Those It Its He She They We You I There Here In On At For If When While As But "
    "And So Then Thus However Therefore Also Both Each Most Many Some Do Take Use See What Why How Your Our "
    "Their His Her After Before Because Since Although With Without To No Not Now Next Finally"
)


def sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for mark in _MARK.finditer(text, start, end):
        kind = mark.lastgroup
        if kind and (kind != "spaced" or _ends_sentence(text, start, mark)):
            yield start, mark.end(kind)
            start = mark.end()
    if start < end:
        yield start, end


def _ends_sentence(text: str, start: int, mark: re.Match[str]) -> bool:
    at = mark.start()
    after = match[1] if (match := _NEXT_WORD.match(text, mark.end())) else ""
    capital = after[:1].isupper()
    if at == start or text[at - 1].isspace():
        return capital
    before = text[max(start, at - 32) : at].split()
    word = before[-1].lstrip(_OPENERS)
    if "\\" in word and word.endswith(("\\", "\\left", "\\right")):
        return False
    if mark["spaced"] or text[at] == "…":
        # After a quotation, a bracket or an ellipsis, the sentence often goes on.
        if after[:1].islower():
            return False
        if text[at] != "." or len(before) > 1:
            return word not in _NEVER_LAST
    if text[at] == "!":
        is_factorial = len(word) == 1 or not word[-2:].isalpha()
        return capital or not is_factorial
    if text[at] != ".":
        return True
    if len(before) == 1 and _ENUMERATOR.fullmatch(word):
        return word.isupper() and after in _STARTERS
    return _full_stop_ends(before[-2] if len(before) > 1 else "", word, after)


def _full_stop_ends(earlier: str, word: str, after: str) -> bool:
    capital = after[:1].isupper()
    if word in _NEVER_LAST or (word in _BEFORE_A_NUMBER and after[:1].isdigit()):
        return False
    if len(word) == 1 and word.isalpha():
        if word == "v":
            return after in _STARTERS
        if word.islower():
            return not after[:1].islower()
        names_it = earlier.lstrip(_OPENERS).lower() in _NAMED_BY_A_LETTER or earlier[-1:].isdigit()
        return not after or after in _STARTERS or (names_it and capital)
    if "." in word and all(part.isalpha() and len(part) <= 2 for part in word.split(".")):
        return after in _STARTERS or (word.islower() and capital)
    return capital or word not in _SHORTENED
