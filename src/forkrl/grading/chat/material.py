"""What a grader is shown. Every delimiter of ours is a tag, and no tag survives in anyone else's text."""

import html
import re
from collections.abc import Iterable, Sequence

from forkrl.grading.chat.shapes import labels, rows
from forkrl.grading.verdicts import Response
from forkrl.task import Criterion, Task

# This also disarms chat-template tokens, and leaves `p < 0.05` and `<5 mg` as they are.
_TAG_START = re.compile(r"<(?=[^\W\d]|[/|｜]|\d*+(?:>|\Z))")
_BRACKETED_TOKEN = re.compile(
    r"\[(?=/?(?:INST|THINK|ARGS|IMG|PREFIX|MIDDLE|SUFFIX|[gs]?MASK|[A-Z]++_[A-Z_]++)\])"
)
_LETTER = re.compile(r"[^\W\d_]")


def as_text(text: str) -> str:
    if "<" not in text and "[" not in text:
        return text
    return _BRACKETED_TOKEN.sub("&#91;", _TAG_START.sub("&lt;", text))


def section(name: str, body: str) -> str:
    return f"<{name}>\n{body}\n</{name}>\n"


def quoted(name: str, text: str) -> str:
    return section(name, as_text(text))


def conversation(task: Task) -> str:
    turns = (f'<turn by="{html.escape(as_text(m.role))}">{as_text(m.content)}</turn>' for m in task.messages)
    return section("conversation", "\n".join(turns))


def reference(task: Task) -> str:
    return quoted("reference", task.reference) if task.reference else ""


def labelled(name: str, texts: Sequence[str]) -> str:
    """Items that each get an entry in the answer."""
    lines = (f"<{label}>{as_text(text)}" for label, text in zip(labels(len(texts)), texts, strict=True))
    return section(name, "\n".join(lines))


def listed(name: str, texts: Iterable[str]) -> str:
    return section(name, "\n".join(f"<item>{as_text(text)}" for text in texts))


def with_polarity(criterion: Criterion) -> str:
    return f"(fault) {criterion.text}" if criterion.weight < 0 else criterion.text


def rubric(task: Task) -> str:
    return listed("rubric", map(with_polarity, task.criteria))


def numbered(response: Response) -> str:
    """The whole text as it was written, with `<1>` before the first unit and `<c>` before context."""
    parts, end = [], 0
    for number, unit in enumerate(response.units, 1):
        if not response.text.startswith(unit.text, unit.start):
            raise ValueError(f"unit {number - 1} is not a span of the response's text")
        parts += [_between_units(response.text[end : unit.start]), f"<{number}>", as_text(unit.text)]
        end = unit.end
    return section("response", "".join([*parts, _between_units(response.text[end:])]))


def to_judge(units: Sequence[int], credits: Sequence[float] | None = None, *, in_rows: bool) -> str:
    entries = [f"{unit + 1}={credits[unit]:.2f}" if credits else str(unit + 1) for unit in units]
    if in_rows:
        lines = [f"{name}: {' '.join(row)}" for name, row in rows(entries).items()]
    else:
        lines = [f"{label}: {entry}" for label, entry in zip(labels(len(entries)), entries, strict=True)]
    return section("judge", "\n".join(lines))


def credit_list(credits: Sequence[float]) -> str:
    return section("credits", " ".join(f"{unit + 1}={c:.2f}" for unit, c in enumerate(credits) if c))


def _between_units(gap: str) -> str:
    if not _LETTER.search(gap):
        return as_text(gap)
    context = gap.lstrip()
    return f"{gap.removesuffix(context)}<c>{as_text(context)}"
