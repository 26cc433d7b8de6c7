"""The viewer's entries, each a prompt with its responses, and the bounds on how many a page holds."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from operator import itemgetter
from typing import NamedTuple

from forkrl.report.html.answers import Answer, read_answers
from forkrl.report.html.stored import Stored

MAX_RESPONSES = 1_000
MAX_TEXT_CHARS = 6_000_000


class Question(NamedTuple):
    prompt_id: str
    group: str
    messages: list[dict[str, str]]
    reference: str | None
    criteria: list[tuple[str, float]]


@dataclass
class Case:
    key: str
    question: Question
    answers: list[Answer]
    labels: list[str]
    """One for each answer, all different."""
    shown: list[int] = field(default_factory=list)
    """The answers that stand side by side at first. Left empty, the reader's search and sort decide."""
    title: str | None = None


@dataclass(frozen=True)
class Sample:
    cases: list[Case]
    description: str


def read_questions(stored: Stored, ids: Collection[str]) -> dict[str, Question]:
    rubrics = stored.grouped("criteria", "prompt_id", prompt_id=ids)
    return {
        row["prompt_id"]: Question(
            row["prompt_id"],
            " · ".join(filter(None, (row["dataset"], row["split"]))),
            row["messages"],
            row["reference"],
            [
                (c["text"], c["weight"])
                for c in sorted(rubrics[row["prompt_id"],], key=itemgetter("criterion"))
            ],
        )
        for row in stored.rows("prompts", prompt_id=ids)
    }


def sample_cases(stored: Stored, *, show_private: bool, **scored: Collection[str]) -> Sample:
    """The responses with a matching score, by prompt. Past the bounds, a fixed random draw of prompts."""
    lengths = {
        row["response_id"]: row["n_chars"]
        for row in stored.rows("scores", "response_id", "n_chars", **scored)
    }
    by_prompt: dict[str, list[str]] = {}
    for row in stored.rows("responses", "response_id", "prompt_id", response_id=list(lengths)):
        by_prompt.setdefault(row["prompt_id"], []).append(row["response_id"])
    private = set() if show_private else stored.private_prompts() & by_prompt.keys()
    public = {prompt: ids for prompt, ids in by_prompt.items() if prompt not in private}
    drawn = _draw(public, lengths)

    answers = read_answers(stored, [response for ids in drawn.values() for response in ids])
    cases = []
    for prompt, question in read_questions(stored, list(drawn)).items():
        own = [answers[response] for response in drawn[prompt]]
        cases.append(Case(prompt, question, own, _labels(own)))

    available = sum(map(len, public.values()))
    description = f"{count(len(answers), 'response')} to {count(len(cases), 'prompt')}"
    if len(answers) < available:
        description += (
            f", a fixed random draw of prompts from {count(available, 'graded response')} to "
            f"{count(len(public), 'prompt')}. Search and sorting cover the draw only"
        )
    return Sample(cases, f"{description}.{withheld(len(private), 'prompt')}")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def withheld(n: int, noun: str) -> str:
    if not n:
        return ""
    return (
        f" Left out as private: {count(n, noun)}. HealthBench's makers ask that its text stay offline; "
        "the option --show-private includes it."
    )


def within_bounds(lengths: Iterable[int]) -> int:
    """How many responses of these lengths, taken in order, a page has room for."""
    return sum(total <= MAX_TEXT_CHARS for total in accumulate(islice(lengths, MAX_RESPONSES)))


def _draw(by_prompt: dict[str, list[str]], lengths: dict[str, int]) -> dict[str, list[str]]:
    order = sorted(by_prompt, key=lambda prompt: hashlib.sha256(prompt.encode()).digest())
    room = within_bounds(lengths[response] for prompt in order for response in by_prompt[prompt])
    drawn: dict[str, list[str]] = {}
    for prompt in order:
        ids = by_prompt[prompt]
        if len(ids) > room:
            # Only a prompt that fills the page alone is shown in part.
            return drawn or {prompt: ids[: room or 1]}
        drawn[prompt] = ids
        room -= len(ids)
    return drawn


def _labels(answers: Sequence[Answer]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for answer in answers:
        name = answer.run or answer.response_id.replace(f"{answer.prompt_id}/", "response ")
        seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return labels
