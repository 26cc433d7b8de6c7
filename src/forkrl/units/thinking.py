"""A reasoning model's thinking is not part of its answer."""

OPEN, CLOSE = "<think>", "</think>"


def opens_thinking(rendered_prompt: str) -> bool:
    """Whether the chat template has already opened the block, so that the completion only closes it."""
    return rendered_prompt.rstrip().endswith(OPEN)


def final_answer(text: str, *, opened: bool = False) -> str:
    """What follows a leading thinking block. A block that never closes leaves no answer.

    Tags anywhere else are text like any other, or a policy could hide claims in them.
    """
    if not opened and not text.lstrip().startswith(OPEN):
        return text
    return text.partition(CLOSE)[2].lstrip()
