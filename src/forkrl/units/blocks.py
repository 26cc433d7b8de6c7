"""A response's Markdown blocks, found in one pass over its lines.

A CommonMark parser is several times slower, gives no offsets within a line, and knows neither display maths
nor the bullets that models write.
"""

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["prose", "heading", "solid"]

_LINE = re.compile(
    r"""(?P<indent>(?:[^\S\n]|>(?![=\d]))*+)
    (?P<marker>(?:
        (?:[-*+–—][^\S\n]++ | [•◦▪▫‣⁃●○■□◆◇►▶➤➢·・]\ufe0f?[^\S\n]*+){1,4}+ (?:\[[ xX]\][^\S\n]++)?
      | (?P<number>\d{1,3})(?:[.)][^\S\n]++ | [、）][^\S\n]*+(?!\d))
    )(?=\S))?
    (?P<body>[^\n]*+)""",
    re.VERBOSE,
)
_FENCE = re.compile(r"(`{3,}+)(?![^\n]*`)|(~{3,}+)")
_FENCE_END = re.compile(r"^[ \t>]*+(`{3,}+|~{3,}+)[^\S\n]*+$", re.MULTILINE)
_MATHS = re.compile(r"\$\$|\\\[|\\begin(\{\w{1,20}\*?\})")
_MATHS_REACH = 4000
_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
_MATHS_TAIL = re.compile(r"[.,;]?(?=[^\S\n]*+(?:\n|\Z))")
_HEADING = re.compile(r"#{1,6}\s++")
_BOLD_LINE = re.compile(r"\*{2,3}+(?:[^*]|\*(?!\*))++\*{2,3}+[:：]?|__[^_]++__[:：]?")
# A label, a letter or an emoji starts a block too, but stays in it: "B)" and a cross say something.
_OWN_LINE = re.compile(
    r"\*\*[^*]{1,60}+(?:(?<=:)\*\*|\*\*:)|\(?(?:[A-Za-z]|[ivx]{2,4}|\d{1,2})\)\s|<!--"
    r"|[→\u2600-\u27bf\U0001f300-\U0001faff]"
)
_RULE = re.compile(r"[-=*_\s]++")
_TABLE_RULE = re.compile(r"[-:|\s]++")
_COLON_AT_END = re.compile(r"[:：][*_]{0,3}\Z")
_INDENTED = re.compile(r"(?:\n(?:[^\S\n]*+\n)*+(?: {4}|\t)[^\n]*+)*+")


@dataclass(slots=True)
class Block:
    kind: Kind
    start: int
    end: int
    item: tuple[int, bool] | None = None
    """For a list item: its indent, and whether it is numbered."""


def ends_in_colon(text: str, start: int, end: int) -> bool:
    return _COLON_AT_END.search(text, max(start, end - 4), end) is not None


def find_blocks(text: str) -> list[Block]:
    return _Scanner(text).scan()


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks: list[Block] = []
        self.paragraph: Block | None = None
        """The block that the next line may continue."""
        self.above: Block | None = None
        """The block that ends on the line above."""
        self.in_list = False
        self.in_table = False
        self.in_maths = False
        """Whether the paragraph has opened a `$$` that is yet to close."""

    def scan(self) -> list[Block]:
        text, at = self.text, 0
        while at < len(text) and (line := _LINE.match(text, at)):
            at = line.end()
            if body := line["body"].rstrip():
                at = self._read(line, body)
            else:
                self.paragraph, self.above, self.in_table = None, None, False
            at += 1
        return self.blocks

    def _read(self, line: re.Match[str], body: str) -> int:
        """Take in the block that this line starts or continues, and return where its last line ends."""
        start = line.start("body")
        end = start + len(body)
        paragraph, item = self.paragraph, None
        if paragraph and self.in_maths:
            paragraph.end, self.in_maths = end, body.count("$$") % 2 == 0
            return line.end()
        if line["marker"]:
            if paragraph and not self.in_list and self._wraps_before_number(paragraph, line["number"]):
                paragraph.end = end
                return line.end()
            item, self.in_list = (len(line["indent"]), line["number"] is not None), True
        elif not paragraph and not line["indent"]:
            self.in_list = False

        first = body[0]
        if stop := (first in "`~$\\" and self._fenced_end(start)) or self._indented_end(line):
            self._add("solid", start, start + len(self.text[start:stop].rstrip()), item)
            return len(self.text) if (newline := self.text.find("\n", stop)) < 0 else newline
        if first in "-=*_|:" and self._take_rule(body):
            pass
        elif first == "#" and (hashes := _HEADING.match(body)):
            self._add("heading", start + hashes.end(), end, item)
        elif (self.in_table and "|" in body) or first == "|" == body[-1]:
            self._add("solid", start, end, item)
        elif first in "*_" and _BOLD_LINE.fullmatch(body) and not (not item and self._mid_sentence()):
            self._add("heading", start, end, item)
        else:
            if paragraph and not item and self._continues(paragraph, body):
                paragraph.end = end
            else:
                self.paragraph = self._add("prose", start, end, item)
            self.in_maths = body.count("$$") % 2 == 1
        return line.end()

    def _add(self, kind: Kind, start: int, end: int, item: tuple[int, bool] | None = None) -> Block:
        self.paragraph, self.above = None, Block(kind, start, end, item)
        self.blocks.append(self.above)
        return self.above

    def _mid_sentence(self) -> bool:
        return (
            self.paragraph is not None
            and not self.paragraph.item
            and self.text[self.paragraph.end - 1].islower()
        )

    def _wraps_before_number(self, paragraph: Block, number: str | None) -> bool:
        """As in "diabetes type\\n2. It responds", where the number is a word of the sentence."""
        return number not in (None, "1") and self.text[paragraph.end - 1].isalpha()

    def _continues(self, paragraph: Block, body: str) -> bool:
        if ends_in_colon(self.text, paragraph.start, paragraph.end) or _OWN_LINE.match(body):
            return False
        return body[0].islower() or not self.text.startswith("  ", paragraph.end)

    def _fenced_end(self, start: int) -> int | None:
        text = self.text
        if fence := _FENCE.match(text, start):
            closers = _FENCE_END.finditer(text, fence.end())
            return next((closer.end(1) for closer in closers if closer[1].startswith(fence[0])), len(text))
        if maths := _MATHS.match(text, start):
            closer = f"\\end{maths[1]}" if maths[1] else "$$" if maths[0] == "$$" else "\\]"
            at = text.find(closer, maths.end(), start + _MATHS_REACH)
            if at >= 0 and (tail := _MATHS_TAIL.match(text, at + len(closer))):
                return None if _BLANK_LINE.search(text, start, at) else tail.end()
        return None

    def _indented_end(self, line: re.Match[str]) -> int | None:
        if self.paragraph or self.in_list or not line["indent"].startswith(("    ", "\t")):
            return None
        return more.end() if (more := _INDENTED.match(self.text, line.end())) else None

    def _take_rule(self, body: str) -> bool:
        """A line of dashes or the like. Under a table's first row or a title, it makes that a heading."""
        above = self.paragraph
        if "|" in body and "-" in body and _TABLE_RULE.fullmatch(body):
            if self.above and not self.in_table:
                self._mark_header(self.above)
            self.in_table = True
        elif not _RULE.fullmatch(body):
            return False
        elif above and not above.item and body[0] in "-=" and self.text[above.end - 1].isalnum():
            above.kind = "prose" if self.text.find("\n", above.start, above.end) >= 0 else "heading"
        self.paragraph = self.above = None
        return True

    def _mark_header(self, above: Block) -> None:
        newline = self.text.rfind("\n", above.start, above.end)
        row = self.text[max(above.start, newline + 1) : above.end].lstrip()
        if "|" in row and newline < 0:
            above.kind = "heading"
        elif "|" in row and above is self.paragraph:
            self._add("heading", above.end - len(row), above.end)
            above.end = above.start + len(self.text[above.start : newline].rstrip())
