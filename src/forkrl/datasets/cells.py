"""Single values, as JSON, Arrow and spreadsheets hold them."""

import ast
import json
import math
import re
import reprlib
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from forkrl.errors import InputError

Fields = dict[str, Any]

# Three digits after a comma could be thousands, so they are not read as decimals.
DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d{1,2}|\d{4,})|[+-]?0,\d+")


@lru_cache(maxsize=1024)
def column_name(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def fields_of(row: Mapping[Any, Any]) -> Fields:
    fields: Fields = {}
    for key, value in row.items():
        name = column_name(key)
        if fields.get(name) is None:
            fields[name] = value
        elif value is not None and as_plain(value) != as_plain(fields[name]):
            raise InputError(f"two columns are named {name!r} and differ: rename one")
    return fields


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def first_filled(fields: Fields, names: Iterable[str]) -> Any:
    for name in names:
        if not is_blank(value := fields.get(name)):
            return value
    return None


def as_plain(value: Any) -> Any:
    """pandas and verl hand lists over as numpy arrays."""
    return value.tolist() if hasattr(value, "tolist") else value


def as_text(value: object, what: str) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{what} is {value}, not text")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"{what} must be text, not {type(value).__name__}")
    text = str(value)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{what} has half of a character pair at position {error.start}: remove it"
        ) from None
    return text


def as_points(value: object) -> float:
    number = value
    if isinstance(value, str):
        number = value.strip().replace("\N{MINUS SIGN}", "-")
        number = number.replace(",", ".") if DECIMAL_COMMA.fullmatch(number) else number
    try:
        if isinstance(number, str | int | float | Decimal) and not isinstance(number, bool):
            points = float(number)
            if math.isfinite(points):
                return points
    except ValueError, OverflowError:
        pass
    raise InputError(f"its points are {reprlib.repr(value)}: write a finite number, such as 5, -2 or 0.5")


def as_structure(text: str, what: str) -> Any:
    """A list or object kept in a cell: as JSON, or exactly as pandas writes one."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        try:
            value = ast.literal_eval(text.strip())
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            value = None
        # numpy leaves out the commas, and Python would read ['a' 'b'] as ['ab'].
        if repr(value) == text.strip():
            return value
        raise InputError(f"{what} is not valid JSON ({error})") from None


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, which looks the same but is counted otherwise."""
    return unicodedata.normalize("NFC", text)


def comparable(text: str) -> str:
    return " ".join(composed(text).split())
