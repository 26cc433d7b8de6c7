"""The prompts and responses that a plan is counted on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from forkrl.config.study import Study
from forkrl.datasets.sources import PAPER_TRAIN
from forkrl.datasets.splits import Splits
from forkrl.grading.chat.shapes import chunks
from forkrl.planning.load import BYTES_A_TOKEN, tokens_in
from forkrl.stages.data import pooled, study_splits
from forkrl.store.rows import Prompt, read_prompts
from forkrl.task import Criterion, Message, Task
from forkrl.workflow.jobs import Jobs

UNIT_CHARS = 96


class Typical(NamedTuple):
    prompt_bytes: int
    criteria: int
    criterion_bytes: int


# Means over 80 to 150 rows of each data set.
TYPICAL = {
    "rubrichub_medical": Typical(143, 27, 151),
    "rubrichub_science": Typical(231, 23, 151),
    "healthbench": Typical(657, 12, 261),
    "researchqa": Typical(137, 8, 142),
}


def planned_splits(jobs: Jobs, name: str) -> tuple[Splits, bool]:
    """The data set's prompts, and whether they are its own. Nothing is downloaded."""
    study = jobs.study
    if jobs.data(name).marker.exists():
        prompts = read_prompts(study.layout.data(name))
        train, dev, test = ([p for p in prompts if p.split == split] for split in ("train", "dev", "test"))
        return Splits(train, dev, test), True
    if not study.data[name].is_local:
        return pooled(study, name, _typical_splits(study, name)), False
    local = {other: settings for other, settings in study.data.items() if settings.is_local}
    return study_splits(study.model_copy(update={"data": local}), name, _rough_tokens), True


def _rough_tokens(tasks: Sequence[Task]) -> list[int]:
    return [sum(tokens_in(message.content) for message in task.messages) for task in tasks]


def _typical_splits(study: Study, name: str) -> Splits:
    settings, evaluation = study.data[name], study.evaluation
    typical = TYPICAL[settings.source]
    criteria = tuple(Criterion(_filler(typical.criterion_bytes), 1) for _ in range(typical.criteria))
    task = Task(name, (Message("user", _filler(typical.prompt_bytes)),), criteria)

    def prompts(split: str, count: int) -> list[Prompt]:
        return [Prompt(replace(task, prompt_id=f"{name}:{split}-{n}"), name, split) for n in range(count)]

    test = max(evaluation.prompts, evaluation.curve_prompts) if settings.test is None else settings.test
    train = 0 if settings.evaluation_only else settings.train or PAPER_TRAIN
    return Splits(prompts("train", train), prompts("dev", settings.dev), prompts("test", test))


def _filler(size: int) -> str:
    return ("word " * size)[:size]


def spread(prompts: Sequence[Prompt], count: int) -> list[Task]:
    """Tasks from the smallest to the largest, evenly spaced, so that their mean is near that of all."""
    tasks = sorted((prompt.task for prompt in prompts), key=_size)
    return [tasks[len(tasks) * (2 * n + 1) // (2 * count)] for n in range(count if tasks else 0)]


def _size(task: Task) -> int:
    return sum(len(m.content) for m in task.messages) + sum(len(c.text) for c in task.criteria)


def stand_in_response(task: Task, tokens: int, sample: int = 0) -> str:
    """Distinct sentences of a usual length. They echo half of the rubric, so that a real grader meets it."""
    size, sentences = tokens * BYTES_A_TOKEN, []
    criteria = cycle(task.criteria[::2])
    for number in range(max(1, round(size / UNIT_CHARS))):
        words = "".join(c if c.isalnum() else " " for c in next(criteria).text[:UNIT_CHARS]).split()
        sentence = f"Point {sample}-{number} is {' '.join(words)} {_filler(UNIT_CHARS)}"
        sentences.append(sentence.encode()[: min(size, UNIT_CHARS) - 2].decode(errors="ignore").strip() + ".")
    return "\n".join(" ".join(pair) for pair in chunks(sentences, 2))
