"""The chat grader."""

from forkrl.grading.chat.grader import ChatGrader
from forkrl.grading.chat.instructions import prompts_in_use

__all__ = ["ChatGrader", "prompts_in_use"]
