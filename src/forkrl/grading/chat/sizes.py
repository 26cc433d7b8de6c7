"""How much of a grader's context a task takes, worked out without its tokenizer."""

from forkrl.grading.chat.shapes import CHARS_A_TOKEN, ITEMS_A_REQUEST
from forkrl.grading.settings import Protocol
from forkrl.task import Task

# The longest built-in instructions of each protocol, with the chat template's own tokens.
INSTRUCTION_TOKENS = {"paper": 1100, "fast": 1700}
# An entry's label in the prompt and its answer.
ENTRY_TOKENS = {"paper": 70, "fast": 20}
TOKENS_A_UNIT = 12
MARKER_TOKENS = 5


def estimate_tokens(text: str) -> int:
    """On the high side. Counting bytes gives a Chinese character a whole token."""
    return len(text.encode(errors="replace")) // CHARS_A_TOKEN + 1


def context_needed(task: Task, response_tokens: int, protocol: Protocol) -> int:
    """The context that the largest request about a response of this length takes, with its answer."""
    n_units = response_tokens // TOKENS_A_UNIT + 1
    entries = min(ITEMS_A_REQUEST, max(len(task.criteria), n_units))
    rubric = sum(estimate_tokens(criterion.text) + MARKER_TOKENS for criterion in task.criteria)
    grading = (
        rubric
        + estimate_tokens(task.reference or "")
        + response_tokens
        + n_units * MARKER_TOKENS
        + entries * ENTRY_TOKENS[protocol]
    )
    comparing = rubric + 2 * response_tokens + 600
    conversation = sum(estimate_tokens(message.content) + 2 * MARKER_TOKENS for message in task.messages)
    return INSTRUCTION_TOKENS[protocol] + conversation + max(grading, comparing)
