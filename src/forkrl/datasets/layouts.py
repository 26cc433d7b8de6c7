"""One row, in any of the layouts in use, as a task."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from forkrl import limits
from forkrl.datasets.cells import (
    Fields,
    as_plain,
    as_structure,
    as_text,
    comparable,
    composed,
    fields_of,
    first_filled,
    is_blank,
)
from forkrl.datasets.rubrics import FORMS, find_rubric, read_criteria
from forkrl.errors import InputError
from forkrl.task import Criterion, Message, Task

PROMPT = ("prompt", "messages", "question", "query")
SYSTEM = ("system_prompt", "system_message")
PROMPT_ID = ("prompt_id", "id")
REFERENCE = ("reference", "reference_answer")
ROLES = ("system", "developer", "user", "assistant", "tool")
MESSAGES_IN_A_CELL = re.compile(r"""\s*\[\s*\{\s*["'](role|content)["']\s*:""", re.IGNORECASE)


def make_task(prompt: Any, rubrics: Any, reference: str | None = None) -> Task:
    """`prompt` is text or messages. `rubrics` is a list of `{criterion, points}`, or of texts."""
    return build_task(None, read_messages(prompt), read_criteria(rubrics), optional_text(reference))


def task_from_row(row: Mapping[str, Any]) -> Task:
    return build_task(*task_parts(fields_of(row)))


def task_parts(fields: Fields) -> tuple[str | None, tuple[Message, ...], tuple[Criterion, ...], str | None]:
    if not any(name in fields for name in PROMPT):
        raise InputError(f"there is no `prompt` among the columns ({column_list(fields)})")
    messages = read_messages(first_filled(fields, PROMPT))
    system = optional_text(first_filled(fields, SYSTEM), "the system message")
    if system and messages[0].role not in ("system", "developer"):
        messages = (Message("system", system), *messages)
    if (rubric := find_rubric(fields)) is None:
        raise InputError(f"there is no `rubrics` among the columns ({column_list(fields)}): {FORMS}")
    return (
        optional_text(first_filled(fields, PROMPT_ID), "the id"),
        messages,
        read_criteria(rubric),
        optional_text(first_filled(fields, REFERENCE)),
    )


def build_task(
    prompt_id: str | None,
    messages: tuple[Message, ...],
    criteria: tuple[Criterion, ...],
    reference: str | None,
) -> Task:
    _check_size(len(criteria), limits.MAX_CRITERIA, "the rubric has {} criteria")
    texts = [*(message.content for message in messages), *(c.text for c in criteria), reference or ""]
    _check_size(
        sum(map(len, texts)), limits.MAX_TASK_CHARS, "prompt, rubric and reference have {} characters"
    )
    return Task(prompt_id or content_id(messages, criteria, reference), messages, criteria, reference)


def prompt_key(messages: Sequence[Message]) -> tuple[tuple[str, str], ...]:
    """The same for prompts that differ only in white space or in how accents are stored."""
    return tuple((message.role, comparable(message.content)) for message in messages)


def content_id(messages: Sequence[Message], criteria: Sequence[Criterion], reference: str | None) -> str:
    rubric = [(comparable(criterion.text), criterion.weight) for criterion in criteria]
    content = json.dumps([prompt_key(messages), rubric, comparable(reference or "")])
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def read_messages(prompt: Any, what: str = "the prompt") -> tuple[Message, ...]:
    prompt = as_plain(prompt)
    if isinstance(prompt, str) and MESSAGES_IN_A_CELL.match(prompt):
        prompt = as_structure(prompt, f"{what}'s list of messages")
    if isinstance(prompt, list | tuple):
        messages = tuple(read_message(message, what) for message in prompt)
    else:
        messages = () if prompt is None else (Message("user", as_text(prompt, what)),)
    if all(is_blank(message.content) for message in messages):
        raise InputError(f"{what} is empty")
    return messages


def read_message(message: Any, what: str) -> Message:
    if isinstance(message, Message):
        return message
    fields = fields_of(message) if isinstance(message, Mapping) else {}
    role, content = str(fields.get("role")).strip().lower(), as_plain(fields.get("content"))
    if role not in ROLES or content is None:
        raise InputError(f"each message of {what} needs `content` and a `role` ({', '.join(ROLES)})")
    if isinstance(content, list):
        if not all(isinstance(part, Mapping) and part.get("type") == "text" for part in content):
            raise InputError(f"{what} has a part that is not text, and only text can be graded")
        content = "\n".join(as_text(part.get("text"), what) for part in content)
    return Message(role, as_text(content, what))


def optional_text(value: object, what: str = "the reference") -> str | None:
    # pandas writes a missing value as NaN, which is not equal to itself.
    return None if is_blank(value) or value != value else composed(as_text(value, what)).strip()


def column_list(fields: Fields) -> str:
    return ", ".join(repr(name[:30])[1:-1] for name in list(fields)[:20])


def _check_size(size: int, limit: int, message: str) -> None:
    if size > limit:
        raise InputError(f"{message.format(f'{size:,}')}; the limit is {limit:,}")
