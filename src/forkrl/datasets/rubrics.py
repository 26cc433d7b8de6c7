"""A rubric, in any of the layouts in use."""

import re
from collections.abc import Mapping
from typing import Any

from forkrl.datasets.cells import (
    Fields,
    as_plain,
    as_points,
    as_structure,
    as_text,
    fields_of,
    first_filled,
    is_blank,
)
from forkrl.errors import InputError
from forkrl.task import Criterion

RUBRIC = ("rubrics", "rubric", "criteria")
VERL_PARTS = ("reward_model", "extra_info")
CRITERION = ("criterion", "text", "rubric_item", "description", "requirement")
POINTS = ("points", "weight")
NUMBERED = re.compile(r"(criterion|points|weight)_?(\d+)")

FORMS = (
    'give a list such as [{"criterion": "Names the drug", "points": 5}], '
    "or one row for each criterion, with `criterion` and `points` columns"
)


def find_rubric(fields: Fields) -> Any:
    """The row's rubric as it is stored, or None if it has no column for one."""
    if (rubric := first_filled(fields, RUBRIC)) is not None:
        return _with_listed_points(rubric, fields)
    for part in VERL_PARTS:
        nested = fields.get(part)
        if isinstance(nested, str) and nested.lstrip().startswith("{"):
            nested = as_structure(nested, f"`{part}`")
        if isinstance(nested, Mapping) and (rubric := find_rubric(fields_of(nested))) is not None:
            return rubric
    if (rubric := _numbered_columns(fields)) is not None:
        return rubric
    return [] if any(name in fields for name in RUBRIC) else None


def _with_listed_points(rubric: Any, fields: Fields) -> Any:
    """Texts in one column and their points in another. Left apart, a penalty would become a reward."""
    points = as_plain(first_filled(fields, (*POINTS, "weights")))
    if isinstance(points, str) and points.lstrip().startswith("["):
        points = as_structure(points, "the points")
    if not isinstance(points, list | tuple):
        return rubric
    texts = as_structure(rubric, "the rubric") if isinstance(rubric, str) else as_plain(rubric)
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        return rubric
    if len(texts) != len(points):
        raise InputError(f"there are {len(texts)} criteria but {len(points)} points: give one for each")
    return [{"criterion": text, "points": value} for text, value in zip(texts, points, strict=True)]


def _numbered_columns(fields: Fields) -> list[Fields] | None:
    items: dict[int, Fields] = {}
    for name, value in fields.items():
        if match := NUMBERED.fullmatch(name):
            items.setdefault(int(match[2]), {})[match[1]] = value
    if not items:
        return None
    filled = [item for _, item in sorted(items.items()) if not all(map(is_blank, item.values()))]
    # Points in a column of some other name must not pass for equal weights.
    return [{"points": None, **item} for item in filled]


def read_criteria(rubric: Any) -> tuple[Criterion, ...]:
    if isinstance(rubric, str):
        if not rubric.lstrip().startswith(("[", "{")):
            raise InputError(f"the rubric is plain text, so its criteria and points are unclear: {FORMS}")
        rubric = as_structure(rubric, "the rubric")
    if isinstance(rubric, Mapping):
        fields = fields_of(rubric)
        if (nested := find_rubric(fields)) is not None:
            return read_criteria(nested)
        rubric = _items_of_columns(fields)
    rubric = as_plain(rubric)
    if not isinstance(rubric, list | tuple):
        raise InputError(f"the rubric is not a list: {FORMS}")
    items = []
    for number, item in enumerate(rubric, 1):
        try:
            items.append(_read_item(item))
        except InputError as error:
            raise InputError(f"criterion {number}: {error}") from None
    unweighted = [number for number, (_, points) in enumerate(items, 1) if points is None]
    if 0 < len(unweighted) < len(items):
        raise InputError(f"criterion {unweighted[0]} has no points, but others do: give points to all")
    return tuple(Criterion(text, 1.0 if points is None else points) for text, points in items)


def _items_of_columns(fields: Fields) -> list[Fields]:
    """`datasets` stores a sequence of objects as an object of lists."""
    columns = [as_plain(column) for column in fields.values()]
    if not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [fields]
    return [dict(zip(fields, values, strict=True)) for values in zip(*columns, strict=True)]


def _read_item(item: Any) -> tuple[str, float | None]:
    if isinstance(item, Criterion):
        return item.text, item.weight
    fields = fields_of(item) if isinstance(item, Mapping) else {"criterion": item}
    text, points = first_filled(fields, CRITERION), first_filled(fields, POINTS)
    if text is None:
        raise InputError("it has no text under `criterion`")
    text = as_text(text, "its text").strip()
    if points is not None:
        return text, as_points(points)
    # ResearchQA has no weights. Elsewhere another key may hold them, and a penalty would become a reward.
    if len(fields) > 1 and is_blank(fields.get("rubric_item")):
        raise InputError("it has no `points`: write a number, such as 5, -2 or 0.5")
    return text, None
