"""Holds every side to a whole answer of a realistic size, since a small model stops early or rambles.

The model still writes every token. Only the schema changes.
"""

import random
from typing import Any

Schema = dict[str, Any]

BOUNDED_TEXT = {"type": "string", "minLength": 20, "maxLength": 120}
# By reference, so that no side waits while the server compiles it for each criterion.
REASON = {"$ref": "#/$defs/reason"}
THRESHOLD = 0.5


def is_met(criterion: int) -> bool:
    """Half, where the paper's policies meet about a third. Each one that is met costs forkrl more."""
    return criterion % 2 == 0


def full_shape(name: str, schema: Schema, n_criteria: int) -> Schema:
    held = _held(name, schema, n_criteria)
    return held | {"$defs": held.get("$defs", {}) | {"reason": BOUNDED_TEXT}}


def _held(name: str, schema: Schema, n_criteria: int) -> Schema:
    if name == "OneShotOutput":
        return _peer("criteria_evaluations", "criterion_number", list(range(1, n_criteria + 1)))
    if name == "RubricJudgment":
        return _peer("judgments", "criterion_id", [f"c{index}" for index in range(n_criteria)])
    keys, entry = list(schema["properties"]), schema["$defs"]["entry"]
    if name == "coverage" and keys[0] == "A":
        entries = [_units(i // 2, entry) if is_met(i) else _exactly([]) for i in range(n_criteria)]
        return _record({key: _exactly(entries[5 * row : 5 * row + 5]) for row, key in enumerate(keys)})
    if name == "coverage":
        verdicts = {key: {"const": "yes" if is_met(index) else "no"} for index, key in enumerate(keys)}
        return _record({key: _record({"reason": REASON, "met": met}) for key, met in verdicts.items()})
    if name == "attribution":
        return _record({key: _units(index, entry) for index, key in enumerate(keys)})
    fixed = {"reason": REASON, "threshold": {"const": THRESHOLD}, "repeat": {"const": "no"}}
    for record in (schema, entry):
        for key in fixed.keys() & record.get("properties", {}).keys():
            record["properties"][key] = fixed[key]
    return schema


def _peer(field: str, id_field: str, ids: list[Any]) -> Schema:
    entries = [
        _record(
            {
                id_field: {"const": name},
                "criterion_status": {"const": "MET" if is_met(index) else "UNMET"},
                "explanation": REASON,
            }
        )
        for index, name in enumerate(ids)
    ]
    return _record({field: _exactly(entries)})


def _units(nth_met: int, entry: Schema) -> Schema:
    n_units, chance = entry["items"]["maximum"], random.Random(nth_met)
    units = chance.sample(range(1, n_units + 1), min(n_units, 1 + nth_met % 3))
    return _exactly([{"const": unit} for unit in sorted(units)])


def _record(properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _exactly(entries: list[Schema]) -> Schema:
    if not entries:
        return {"const": []}
    return {"type": "array", "prefixItems": entries, "items": False, "minItems": len(entries)}
