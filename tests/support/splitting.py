"""What must hold of any split, and text made to break it."""

import re

from forkrl.units.size import MAX_CONTEXT_WORDS, MAX_UNIT_WORDS, count_words

HOSTILE = {
    "nested quotes": "> ",
    "nested bullets": "- ",
    "endless word": "a",
    "endless line": "word ",
    "endless Chinese": "流",
    "full stops": ".",
    "spaced full stops": ". ",
    "initials": "A. ",
    "abbreviations": "e.g. ",
    "spaces": " ",
    "spaces after a stop": "a." + " " * 999,
    "blank lines": "\n",
    "indented blank lines": "    \n",
    "wrapped lines": "a\n",
    "capital lines": "A\n",
    "backticks": "`",
    "fences": "```\n",
    "fence openers": "```a\n",
    "longer fences": "````\n```\n~~~\n",
    "maths openers": "\\[\n",
    "inline maths openers": "\\(",
    "environments": "\\begin{a}\n",
    "dollars": "$$ a\n",
    "stars": "*",
    "bold openers": "**a",
    "headings": "# a\n",
    "lead-ins": "a:\n",
    "semicolons": "a;",
    "table rules": "a|b\n|-|\n",
    "pipes": "|",
    "rules": "a\n---\n",
    "comments": "<!--",
    "tags": "<br>",
    "brackets": ".[1]",
}


def check_order(text, units):
    reached = 0
    for unit in units:
        assert reached <= unit.start < unit.end
        assert unit.text == text[unit.start : unit.end] == unit.text.strip()
        reached = unit.end


def check_strict(text, units):
    """In order, within the bounds, and with every word in a unit or its context, list markers aside."""
    check_order(text, units)
    reached = 0
    for unit in units:
        assert count_words(unit.text) <= MAX_UNIT_WORDS
        assert count_words(unit.context) <= MAX_CONTEXT_WORDS
        assert _letters(text[reached : unit.start]) == _letters(unit.context)
        reached = unit.end
    assert not _letters(text[reached:])


def _letters(text):
    return "".join(filter(str.isalnum, re.sub(r"(?<!\d)\d{1,3}[.)、）]|\[[xX]\]", "", text)))
