import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from forkrl.config.load import read_config
from forkrl.config.reference import REGENERATE, config_schema, reference_markdown, schema_json

ROOT = Path(__file__).parents[2]
CONFIG = {
    "study": "mine",
    "policy": "policy",
    "data": {"mine": {"path": "prompts.csv"}},
    "graders": {"chat": {"model": "chat"}, "nli": {"kind": "nli", "model": "nli"}},
    "runs": {"fork": {"reward": "fork", "training": {"steps": 3}}, "own": {"reward": "own.py:Own"}},
    "evaluation": {"graders": ["chat"]},
}


@pytest.mark.parametrize(
    ("path", "generate"), [("config/schema.json", schema_json), ("docs/config.md", reference_markdown)]
)
def test_the_generated_files_are_current(path, generate):
    assert (ROOT / path).read_text(encoding="utf-8") == generate(), f"run: {REGENERATE}"


def test_the_schema_accepts_the_shipped_configs():
    Draft202012Validator.check_schema(config_schema())
    for config in (CONFIG, *map(read_config, ROOT.glob("config/*.yaml"))):
        Draft202012Validator(config_schema()).validate(config)


@pytest.mark.parametrize(
    "mistake",
    [
        {"sedes": [1]},
        {"runs": {"fork": {"reward": "frok"}}},
        {"runs": {"fork": {"reward": "fork", "training": {"stesp": 3}}}},
        {"runs": {"two words": {"reward": "fork"}}},
        {"graders": {"nli": {"kind": "nli", "model": "nli", "protocol": "fast"}}},
    ],
)
def test_the_schema_flags_a_mistake(mistake):
    assert not Draft202012Validator(config_schema()).is_valid(CONFIG | mistake)


def test_the_reference_has_a_row_for_every_key_and_no_broken_link():
    schema, page = config_schema(), reference_markdown()
    keys = [key for section in (schema, *schema["$defs"].values()) for key in section["properties"]]
    assert sorted(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == sorted(keys)
    headings = re.findall(r"^## (.+)", page, re.MULTILINE)
    anchors = {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}
    assert set(re.findall(r"\]\(#(.+?)\)", page)) == anchors - {"top-level"}
