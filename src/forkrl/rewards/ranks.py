"""Finding a step's groups when its batch is spread over training processes."""

import sys
from collections.abc import Sequence
from itertools import groupby
from typing import Any


def all_gather[T](value: T) -> tuple[list[T], int]:
    """Every rank's value, and this rank's place among them."""
    # Where torch was never imported there is no process group, and no need to import it.
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return [value], 0
    values: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values, distributed.get_rank()


def find_groups(keys: Sequence[str], size: int | None) -> list[range]:
    """Runs of rows with the same prompt. `size` parts a prompt that was drawn twice in a row."""
    groups: list[range] = []
    start = 0
    for _, run in groupby(keys):
        end = start + len(list(run))
        stride = size or end - start
        groups += [range(first, min(first + stride, end)) for first in range(start, end, stride)]
        start = end
    return groups
