import random

import pytest
from support.splitting import HOSTILE, check_order, check_strict

from forkrl.units import first_copies, keep_spans, split_spans, split_units

PIECES = [
    *HOSTILE.values(), *["\n", "\n\n", " "] * 8, "Ice", "floats", "It sinks. ", "Dr. ", "U.S. ", "x! ",
    "? ", "3. ", "1) ", "42", "**", "__", "$", "\\]", "\\)", "\\end{a}", "| a | b |\n", "|---|\n", "===\n",
    "## ", "• ", "- [x] ", ":", ", ", "；", "。", "，", "ก", "\r", "\r\n", "\t", "\x00", "\x1c",
    "\u2028", "\u00a0", "\u200b", "\ud800", "🙂", "é", "-->", "…", '"', "word " * 25, "流" * 70, "z" * 500,
]  # fmt: skip


def check_every_splitter(text, chance):
    units = split_units(text)
    check_strict(text, units)
    assert all(first <= index for index, first in enumerate(first_copies(units)))
    spans = split_spans(text)
    check_strict(text, keep_spans(text, spans, [chance.random() < 0.5 for _ in spans]))
    check_order(text, split_units(text, "paper"))
    check_order(text, lines := split_units(text, "lines"))
    assert " ".join(line.text for line in lines).split() == text.split()


@pytest.mark.parametrize("seed", range(4))
def test_random_markup_never_raises_or_loses_a_word(seed):
    chance = random.Random(seed)
    for _ in range(500):
        check_every_splitter("".join(chance.choices(PIECES, k=chance.randint(1, 30))), chance)


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_text_never_raises_or_loses_a_word(name):
    piece = HOSTILE[name]
    check_every_splitter(piece * (5000 // len(piece)) + "end", random.Random(0))
