"""The config's JSON Schema and its reference page, both made from the typed config."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from forkrl.config.study import Study
from forkrl.rewards import BUILT_IN

Schema = dict[str, Any]

REGENERATE = "forkrl schema > config/schema.json && forkrl schema --markdown > docs/config.md"

INTRODUCTION = f"""\
# Config reference

A study is one YAML file. An unknown key is an error, and paths are relative to the working directory. \
A `name` has up to 64 letters, digits, `_`, `.` and `-`, and starts with a letter or digit.

For completion and checks in an editor that uses the YAML language server, run \
`forkrl schema > schema.json` in the config's folder, and start the config with this line:

```yaml
# yaml-language-server: $schema=schema.json
```

The schema checks each key alone. Rules between keys, such as that a named grader exists, are checked when \
the config loads.

This page and `config/schema.json` are generated from the typed config. After changing a setting, run:

```sh
{REGENERATE}
```
"""

NOUNS = {"string": "text", "boolean": "true or false", "object": "mapping"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class _InWrittenOrder(GenerateJsonSchema):
    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value


def config_schema() -> Schema:
    schema = Study.model_json_schema(schema_generator=_InWrittenOrder)
    for field in schema["properties"].values():
        if "patternProperties" in field:
            field["additionalProperties"] = False
    # The typed config leaves these two open and checks them as it loads. An editor can still be told.
    run = schema["$defs"]["RunSettings"]["properties"]
    run["training"] = {"$ref": "#/$defs/TrainingSettings", "description": run["training"]["description"]}
    run["reward"]["anyOf"] = [{"enum": list(BUILT_IN)}, {"pattern": r"\.py:\w+$", "title": "`FILE.py:Name`"}]
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}


def schema_json() -> str:
    return json.dumps(config_schema(), indent=2) + "\n"


def reference_markdown() -> str:
    schema = config_schema()
    paths: dict[str, str] = {}
    _find_sections(schema, "", schema["$defs"], paths)
    sections = [_section("Top level", schema, paths)]
    sections += [_section(heading, schema["$defs"][name], paths) for name, heading in paths.items()]
    return "\n".join([INTRODUCTION, *sections])


def _find_sections(section: Schema, prefix: str, definitions: Schema, paths: dict[str, str]) -> None:
    """Head each nested group of settings with the first key under which it is written."""
    for key, field in section["properties"].items():
        for name, path in _nested(field, prefix + key):
            if name not in paths:
                kind = definitions[name]["properties"].get("kind")
                paths[name] = f"`{path}`" + (f" of kind `{kind['const']}`" if kind else "")
                _find_sections(definitions[name], f"{path}.", definitions, paths)


def _nested(field: Schema, path: str) -> Iterator[tuple[str, str]]:
    if "$ref" in field:
        yield field["$ref"].rpartition("/")[2], path
    for option in _options(field):
        yield from _nested(option, path)
    for value in field.get("patternProperties", {}).values():
        yield from _nested(value, f"{path}.NAME")


def _options(field: Schema) -> list[Schema]:
    return [*field.get("anyOf", ()), *field.get("oneOf", ())]


def _section(heading: str, section: Schema, paths: dict[str, str]) -> str:
    lines = [f"## {heading}", ""]
    if "description" in section:
        lines += [" ".join(section["description"].split()), ""]
    lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    for key, field in section["properties"].items():
        if key in section.get("required", ()):
            default = "required"
        else:
            default = "" if field.get("default") is None else _literal(field["default"])
        cells = (f"`{key}`", _value(field, paths), default, " ".join(field["description"].split()))
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _literal(value: object) -> str:
    return f"`{json.dumps(value)}`".replace('"', "")


def _value(field: Schema, paths: dict[str, str]) -> str:
    match field:
        case {"$ref": reference}:
            heading = paths[reference.rpartition("/")[2]]
            anchor = heading.replace("`", "").replace(".", "").replace(" ", "-").lower()
            return f"[{heading}](#{anchor})"
        case {"anyOf": _} | {"oneOf": _}:
            return " or ".join(_value(option, paths) for option in _options(field))
        case {"enum": values}:
            return ", ".join(map(_literal, values))
        case {"const": value}:
            return _literal(value)
        case {"type": "array", "items": items}:
            return f"list of {_value(items, paths)}"
        case {"patternProperties": named}:
            return f"for each name, {_value(next(iter(named.values())), paths)}"
        case {"type": "string", "pattern": _}:
            return "name"
        case {"format": "path"}:
            return "path"
        case {"type": kind}:
            bounds = [f"{sign} {field[bound]:g}" for bound, sign in BOUNDS.items() if bound in field]
            return f"{NOUNS.get(kind, kind)} {', '.join(bounds)}".strip()
        case _:
            return str(field["title"])
