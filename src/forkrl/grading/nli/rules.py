"""How much of an entailment model's word to take.

Small models find entailment in vague praise, and contradiction between any two facts about one subject
("Plants need light", "Plants need water"). A policy would exploit the one and be punished by the other.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from forkrl.task import Task
from forkrl.units import Unit

LIKELY = 0.5
SURE = 0.9
# What a unit may say beyond the criteria that it meets. Without a bound, one fact would vouch for a run-on.
SPARE_WORDS = 25
STEM_LETTERS = 4
FUNCTION_WORDS = frozenset({
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "get", "has", "have", "in",
    "is", "it", "many", "more", "most", "not", "of", "on", "or", "some", "that", "the", "them", "there", "to",
    "use", "with", "you", "your",
})  # fmt: skip


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    """A unit, after the heading or lead-in that governs it."""
    context: str
    stems: frozenset[str]


def claims(units: Sequence[Unit]) -> list[Claim]:
    found, context = [], ""
    for unit in units:
        context = " ".join(unit.context.split()) or context
        text = " ".join(f"{context} {unit.text}".split())
        found.append(Claim(text, context, stems(text)))
    return found


def stems(text: str) -> frozenset[str]:
    words = set(re.findall(r"\w+", text.casefold())) - FUNCTION_WORDS
    return frozenset(word.removesuffix("s")[:STEM_LETTERS] for word in words)


@lru_cache(maxsize=1024)
def key_stems(task: Task) -> tuple[frozenset[str], ...]:
    """For each criterion, the words that set it apart from the question and from the other criteria."""
    own = [stems(criterion.text) for criterion in task.criteria]
    common = {stem for stem, count in Counter(stem for found in own for stem in found).items() if count > 1}
    return tuple(found - common - stems(task.messages[-1].content) for found in own)


def meets(claim: Claim, keys: frozenset[str], entails: float) -> bool:
    return entails > (LIKELY if keys & claim.stems else SURE)


def known_facts(task: Task) -> list[str]:
    """What is taken as true. Read as one text, the criteria seem to contradict far less than one by one."""
    criteria = " ".join(c.text for c in task.criteria if c.weight > 0 and not c.added)
    return [text for text in (criteria, task.reference) if text]
