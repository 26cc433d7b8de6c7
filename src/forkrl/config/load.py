"""Reading a config, with errors that name the key and the fix."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from forkrl.config.checks import problems_in
from forkrl.config.study import Study
from forkrl.config.training import TrainingSettings
from forkrl.errors import InputError


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        # PyYAML keeps the last of two equal keys, which would drop a run without a word.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-6 as text, and options that pass to TRL are not typed here.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"there is no config at {path}")
    try:
        with path.open("rb") as file:
            config = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold keys and values, such as `study: my-study`")
    return config


def load_study(path: Path) -> Study:
    return parse_study(read_config(path), str(path))


def parse_study(config: Mapping[str, Any], source: str = "the config") -> Study:
    try:
        study = Study.model_validate(config)
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()]
    else:
        problems = _bad_overrides(study) or problems_in(study)
    if problems:
        raise InputError("\n  ".join([f"{source} cannot be used:", *problems]))
    return study


def _bad_overrides(study: Study) -> list[str]:
    problems = []
    for name, run in study.runs.items():
        try:
            TrainingSettings.model_validate({**study.training.model_dump(), **run.training})
        except ValidationError as error:
            problems += [_describe(problem, "runs", name, "training") for problem in error.errors()]
    return problems


def _describe(problem: ErrorDetails, *prefix: str) -> str:
    path = [*prefix, *map(str, problem["loc"])]
    if path[0] == "graders" and len(path) > 3:
        del path[2]  # the union's tag, which the user never wrote
    where = ".".join(part for part in path if part != "[key]")
    match problem["type"]:
        case "extra_forbidden":
            return f"{where}: unknown key. {_suggest(path[-1])}"
        case "missing":
            return f"{where}: this key is required"
        case "string_pattern_mismatch":
            return f"{where}: a name has up to 64 letters, digits, `_`, `.` and `-`, and no sign comes first"
        case _:
            return f"{where}: {problem['msg'].removeprefix('Value error, ')}"


def _suggest(key: str) -> str:
    schema = Study.model_json_schema()
    homes: dict[str, list[str]] = {}
    for section in (schema, *schema["$defs"].values()):
        for known in section.get("properties", ()):
            homes.setdefault(known, []).append(section["title"].removesuffix("Settings").lower())
    if key in homes:
        return f"It belongs among the {' or '.join(homes[key])} settings."
    close = get_close_matches(key, homes, n=1)
    return f"Did you mean `{close[0]}`?" if close else "`forkrl schema` lists the keys."
