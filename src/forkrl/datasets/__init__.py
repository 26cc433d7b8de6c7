"""Prompts and rubrics, from a user's file or a public data set."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forkrl.datasets.layouts import make_task, task_from_row

if TYPE_CHECKING:
    from forkrl.datasets.reading import read_responses, read_tasks

__all__ = ["make_task", "read_responses", "read_tasks", "task_from_row"]


def __getattr__(name: str) -> Any:
    # The readers load pyarrow, which neither the config nor a trainer's reward function needs.
    if name in __all__:
        return getattr(import_module("forkrl.datasets.reading"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
