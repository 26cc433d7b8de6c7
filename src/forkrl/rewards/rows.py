"""A trainer's data set row as a group."""

from collections.abc import Mapping
from typing import Any

from forkrl.datasets import task_from_row
from forkrl.datasets.cells import as_plain, as_points
from forkrl.errors import InputError
from forkrl.rewards.base import Group


def group_from_row(row: Mapping[str, Any]) -> Group:
    """The optional columns `baselines`, `weights` and `unit_criteria` hold what some rewards need."""
    return Group(
        task_from_row(row),
        texts=(),
        baselines=_texts(row, "baselines"),
        weights=_weights(row),
        unit_criteria=_texts(row, "unit_criteria"),
    )


def _listed(row: Mapping[str, Any], column: str) -> tuple[Any, ...]:
    value = row.get(column)
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int | float) else tuple(as_plain(value))


def _weights(row: Mapping[str, Any]) -> tuple[float, ...]:
    try:
        return tuple(map(as_points, _listed(row, "weights")))
    except InputError:
        raise InputError("the column `weights` must hold a list of finite numbers") from None


def _texts(row: Mapping[str, Any], column: str) -> tuple[str, ...]:
    values = _listed(row, column)
    if not all(isinstance(value, str) for value in values):
        raise InputError(f"the column `{column}` must hold a list of texts")
    return tuple(value for value in values if value.strip())
