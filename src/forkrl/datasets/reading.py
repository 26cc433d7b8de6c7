"""A user's file of prompts, or of responses to grade."""

from collections import Counter
from pathlib import Path

from forkrl.datasets.cells import Fields, as_structure, as_text, composed, first_filled
from forkrl.datasets.layouts import MESSAGES_IN_A_CELL, content_id, optional_text, read_message
from forkrl.datasets.records import RESPONSE, Record, located, read_records
from forkrl.errors import InputError
from forkrl.store.rows import Prompt, Rollout
from forkrl.task import Task
from forkrl.units import final_answer

SPLITS = {
    "train": "train", "training": "train", "dev": "dev", "val": "dev", "valid": "dev", "validation": "dev",
    "test": "test", "testing": "test",
}  # fmt: skip


class KnownTasks:
    """Holds one task for each id, and refuses an id that stands for two."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[Task, str]] = {}

    def add(self, record: Record) -> Task:
        task = record.task()
        first, place = self._first.setdefault(task.prompt_id, (task, record.place))
        if first != task and _content(first) != _content(task):
            raise InputError(
                f"{record.place}: the id {task.prompt_id!r} has another prompt, rubric or reference "
                f"at {place}; give each its own id"
            )
        return first


def _content(task: Task) -> str:
    return content_id(task.messages, task.criteria, task.reference)


def read_tasks(path: str | Path) -> list[Prompt]:
    """The file's distinct prompts, in its order."""
    known = KnownTasks()
    prompts: dict[str, Prompt] = {}
    for record in read_records(Path(path)):
        task = known.add(record)
        prompts.setdefault(
            task.prompt_id, Prompt(task, Path(path).stem, split_of(record), private=record.private)
        )
    return list(prompts.values())


def read_responses(path: str | Path) -> list[tuple[Prompt, Rollout]]:
    """One pair a row, in the file's order. Responses to one prompt share its `Prompt`."""
    known, samples = KnownTasks(), Counter[str]()
    prompts: dict[str, Prompt] = {}
    places: dict[str, str] = {}
    pairs = []
    for record in read_records(Path(path)):
        task, extras = known.add(record), record.extras
        with located(record.place):
            split = SPLITS.get(str(extras.get("split")).strip().lower())
            # A plain `id` often numbers the rows, and must not part the responses to one prompt.
            key = task.prompt_id if record.given_id is None or "prompt_id" in extras else _content(task)
            prompt = prompts.setdefault(key, Prompt(task, Path(path).stem, split, private=record.private))
            response_id = optional_text(extras.get("response_id"), "the response's id")
            response_id = response_id or f"{task.prompt_id}/{samples[task.prompt_id]}"
            if response_id in places:
                raise InputError(f"the response id {response_id!r} is also at {places[response_id]}")
            run = optional_text(first_filled(extras, ("run", "model")), "the run")
            finish_reason = optional_text(extras.get("finish_reason"), "the finish reason")
            text = final_answer(composed(_response(extras)))
        places[response_id] = record.place
        samples[task.prompt_id] += 1
        rollout = Rollout(response_id, prompt.task.prompt_id, run, None, "grade", text, finish_reason)
        pairs.append((prompt, rollout))
    return pairs


def split_of(record: Record) -> str | None:
    with located(record.place):
        name = optional_text(record.extras.get("split"), "the split")
        if name is not None and name.lower() not in SPLITS:
            raise InputError(f"the split is {name[:40]!r}: write train, dev or test")
    return None if name is None else SPLITS[name.lower()]


def _response(extras: Fields) -> str:
    response = next((extras[name] for name in RESPONSE if extras.get(name) is not None), None)
    if response is None:
        raise InputError('there is no `response`: give its text, or "" for an empty one')
    if isinstance(response, str) and MESSAGES_IN_A_CELL.match(response):
        try:
            response = as_structure(response, "the response")
            return _only_message(response)
        except InputError:
            # A model may write anything, so what is not one assistant's message is the answer itself.
            response = first_filled(extras, RESPONSE)
    return _only_message(response) if isinstance(response, list) else as_text(response, "the response")


def _only_message(messages: list[object]) -> str:
    if len(messages) != 1 or (message := read_message(messages[0], "the response")).role != "assistant":
        raise InputError("the response must be text or one assistant's message: give each its own row")
    return message.content
