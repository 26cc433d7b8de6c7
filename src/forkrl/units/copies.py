"""Word-for-word repeats, which need no grader to find."""

import re
import unicodedata
from collections.abc import Sequence

from forkrl.units.unit import Unit

# Signs and operators stay, since "x < 2" does not repeat "x > 2".
_DECORATION = re.compile(
    r"(?<![\w*])\*{1,3}(?=\w)|(?<=[^\s*])\*{1,3}(?![\w*])|[`\u00ad\u200b-\u200f\u2060\ufeff]"
)
_FINAL_STOP = re.compile(r"(?:[.。！]|(?<=[^\W\d]{2})!)\Z")


def first_copies(units: Sequence[Unit]) -> list[int]:
    """For each unit, the first with the same words, whatever its case, spacing, emphasis or final stop."""
    seen: dict[str, int] = {}
    return [seen.setdefault(_wording(unit.text), index) for index, unit in enumerate(units)]


def _wording(text: str) -> str:
    bare = unicodedata.normalize("NFC", text)
    if "*" in bare or "`" in bare or not bare.isascii():
        bare = _DECORATION.sub("", bare)
    words = " ".join(bare.casefold().split())
    return words[:-1] if _FINAL_STOP.search(words, max(0, len(words) - 1)) else words
