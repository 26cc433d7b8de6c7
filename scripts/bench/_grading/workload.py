"""Real rubrics, and responses of real length."""

import json
from pathlib import Path
from typing import Annotated

import typer

from _grading import ROOT
from forkrl.datasets import read_tasks
from forkrl.task import Task

# The paper's FORK policy ends at about this length.
RESPONSE_CHARS = 3500
GROUP_SIZE = 16

Rubrics = Annotated[Path, typer.Option(help="RubricHub rows.", exists=True)]
Responses = Annotated[Path, typer.Option(help="JSONL with a `response` in each row.", exists=True)]
RUBRICS = ROOT.parent / "shared/data/RuRL/rurbichub_v1_Medical.parquet"
RESPONSES = ROOT.parent / "shared/data/long_responses.jsonl"


def read_rubrics(path: Path) -> list[Task]:
    """Those that the paper would keep, the most typical sizes first."""
    tasks = [prompt.task for prompt in read_tasks(path) if 8 <= len(prompt.task.criteria) <= 50]
    median = sorted(len(task.criteria) for task in tasks)[len(tasks) // 2]
    return sorted(tasks, key=lambda task: abs(len(task.criteria) - median))


def read_texts(path: Path, chars: int = RESPONSE_CHARS) -> list[str]:
    with path.open(encoding="utf-8") as lines:
        texts = [json.loads(line)["response"] for line in lines]
    return [text[:chars] for text in texts if len(text) >= chars]
