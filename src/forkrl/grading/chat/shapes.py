"""The shape of an answer, stated once for the server that enforces it and the reader that checks it.

A shape depends on counts alone, never on a text, so a server compiles each one once and reuses it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase
from typing import Any

from pydantic_core import CoreSchema, SchemaValidator
from pydantic_core import core_schema as core

ITEMS_A_REQUEST = 64
ROW = 5
CHARS_A_TOKEN = 3
# Enough for a key's quotes and separators, and for the indentation that some servers add.
PUNCTUATION_TOKENS = 6


@dataclass(frozen=True, eq=False)
class Shape:
    schema: Mapping[str, Any]
    check: CoreSchema
    tokens: int
    """Room for the longest answer."""
    definitions: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def json_schema(self) -> str:
        definitions = {"$defs": self.definitions} if self.definitions else {}
        return json.dumps({**self.schema, **definitions}, separators=(",", ":"))

    @cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(self.check)

    def read(self, answer: str | bytes) -> Any:
        return self._validator.validate_json(answer, strict=True)


def text(max_chars: int, min_chars: int = 0) -> Shape:
    """The upper bound stops a rambling model. A longer text is no wrong verdict, so it is not refused."""
    schema = {"type": "string", "maxLength": max_chars} | ({"minLength": min_chars} if min_chars else {})
    return Shape(schema, core.str_schema(min_length=min_chars), max_chars // CHARS_A_TOKEN)


def choice(*options: str) -> Shape:
    return Shape({"type": "string", "enum": list(options)}, core.literal_schema(list(options)), 4)


def integer(low: int, high: int) -> Shape:
    schema = {"type": "integer", "minimum": low, "maximum": high}
    return Shape(schema, core.int_schema(ge=low, le=high), len(str(high)))


def number(low: float, high: float) -> Shape:
    schema = {"type": "number", "minimum": low, "maximum": high}
    return Shape(schema, core.float_schema(ge=low, le=high, allow_inf_nan=False), 12)


def array(item: Shape, fewest: int, most: int) -> Shape:
    return Shape(
        {"type": "array", "items": item.schema, "minItems": fewest, "maxItems": most},
        core.list_schema(item.check, min_length=fewest, max_length=most),
        2 + most * (item.tokens + 3),
        item.definitions,
    )


def record(**fields: Shape) -> Shape:
    return Shape(
        {
            "type": "object",
            "properties": {name: shape.schema for name, shape in fields.items()},
            "required": list(fields),
            "additionalProperties": False,
        },
        core.typed_dict_schema(
            {name: core.typed_dict_field(shape.check) for name, shape in fields.items()},
            extra_behavior="forbid",
        ),
        2 + sum(PUNCTUATION_TOKENS + len(name) // 2 + shape.tokens for name, shape in fields.items()),
        {name: schema for shape in fields.values() for name, schema in shape.definitions.items()},
    )


def keyed(entry: Shape, count: int) -> Shape:
    """`{"A1": entry, "A2": entry, ...}`, read as a list."""
    shape = record(**dict.fromkeys(labels(count), _by_reference(entry)))
    check = core.no_info_after_validator_function(lambda entries: list(entries.values()), shape.check)
    return Shape(shape.schema, check, shape.tokens, shape.definitions)


def in_rows(entry: Shape, count: int) -> Shape:
    """`{"A": [five entries], "B": [...]}`, read as one list.

    It costs little more than a bare array, and the model never has to count past five.
    """
    entry = _by_reference(entry)
    shape = record(**{name: array(entry, len(row), len(row)) for name, row in rows(range(count)).items()})
    check = core.no_info_after_validator_function(
        lambda answer: [value for row in answer.values() for value in row], shape.check
    )
    return Shape(shape.schema, check, shape.tokens, shape.definitions)


def rows[T](items: Sequence[T]) -> dict[str, Sequence[T]]:
    return dict(zip(ascii_uppercase, chunks(items, ROW), strict=False))


def labels(count: int) -> list[str]:
    return [f"{ascii_uppercase[index // ROW]}{index % ROW + 1}" for index in range(count)]


def chunks[T](items: Sequence[T], size: int = ITEMS_A_REQUEST) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _by_reference(entry: Shape) -> Shape:
    return Shape({"$ref": "#/$defs/entry"}, entry.check, entry.tokens, {"entry": entry.schema})


REASON = text(300)
EXPLANATION = text(1200)
