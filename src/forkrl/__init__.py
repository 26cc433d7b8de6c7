"""Rubric rewards that count precision as well as recall."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forkrl.api import agrade, grade, trl_reward
    from forkrl.datasets import make_task
    from forkrl.errors import ForkrlError, InputError
    from forkrl.grading.base import Grader
    from forkrl.grading.chain import grade_credit, grade_direct, grade_recall
    from forkrl.grading.chat import ChatGrader
    from forkrl.grading.failures import GradeFailure, GraderError, TooManyFailures
    from forkrl.grading.verdicts import Grade, Response
    from forkrl.rewards import Group, Reward, Score
    from forkrl.task import Criterion, Task
    from forkrl.units import Unit, split_units

__all__ = [
    "ChatGrader", "Criterion", "ForkrlError", "Grade", "GradeFailure", "Grader", "GraderError", "Group",
    "InputError", "Response", "Reward", "Score", "Task", "TooManyFailures", "Unit", "agrade", "grade",
    "grade_credit", "grade_direct", "grade_recall", "make_task", "split_units", "trl_reward",
]  # fmt: skip

# Each is imported when it is first used, so that `import forkrl` and the command line start at once.
_MODULES = {
    "api": ("agrade", "grade", "trl_reward"),
    "datasets": ("make_task",),
    "errors": ("ForkrlError", "InputError"),
    "grading.base": ("Grader",),
    "grading.chain": ("grade_credit", "grade_direct", "grade_recall"),
    "grading.chat": ("ChatGrader",),
    "grading.failures": ("GradeFailure", "GraderError", "TooManyFailures"),
    "grading.verdicts": ("Grade", "Response"),
    "rewards": ("Group", "Reward", "Score"),
    "task": ("Criterion", "Task"),
    "units": ("Unit", "split_units"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"forkrl.{module}"), name)
        if name == "scoring":
            return import_module("forkrl.scoring")
        if name == "__version__":
            return import_module("importlib.metadata").version("forkrl")
        raise AttributeError(f"module 'forkrl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
