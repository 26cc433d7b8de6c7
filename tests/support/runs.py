"""Studies that train in seconds, and checks on what a run leaves behind."""

import json
import time
from pathlib import Path

import duckdb
import yaml

from forkrl.config.load import load_study
from forkrl.stages.data import prepare_data
from forkrl.training.history import read_steps

TOPICS = ["water", "rest", "sleep", "salt", "sugar", "heat", "ice", "light"]
TRAINING = {
    "grader": "judge", "steps": 4, "prompts_per_step": 2, "rollouts": 4, "micro_batch": 8,
    "max_response_tokens": 12, "learning_rate": 0.01, "warmup": 0, "save_every": 2, "log_sample": 2,
    "base_dtype": "float32", "gradient_checkpointing": False,
}  # fmt: skip


def write_config(folder, policy, *, training=(), **settings):
    """Every rubric asks for the words "water" and "salt"."""
    rubrics = [{"criterion": "water", "points": 2}, {"criterion": "salt", "points": 1}]
    rows = [{"prompt": f"what is {topic} ?", "rubrics": rubrics} for topic in TOPICS]
    (folder / "prompts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    config = {
        "study": "tiny",
        "results": str(folder / "results"),
        "policy": str(policy),
        "data": {"words": {"path": str(folder / "prompts.jsonl"), "test": 2}},
        "graders": {"judge": {"model": "judge", "base_url": "http://127.0.0.1:9/v1"}},
        "training": {**TRAINING, **dict(training)},
        "runs": {"standard": {"reward": "standard"}},
        "evaluation": {"graders": ["judge"]},
        **settings,
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


def study_with_data(folder, policy, **settings):
    study = load_study(write_config(folder, policy, **settings))
    prepare_data(study, "words")
    return study


def select(study, run, query):
    """`{table}` in the query stands for that table's files in the run's training folder."""

    class Globs(dict):
        def __missing__(self, table):
            return f"read_parquet('{study.layout.training(run)}/**/{table}.parquet') as {table}"

    return duckdb.sql(query.format_map(Globs())).fetchall()


def assert_each_step_once(study, run, steps):
    training = study.run(run).training
    size, expected = training.prompts_per_step * training.rollouts, range(1, steps + 1)
    assert select(study, run, "select step from {steps} order by 1") == [(step,) for step in expected]
    counted = "select step, count(*), count(distinct response_id) from {responses} %s group by 1 order by 1"
    for join in ("", "join {rewards} using (response_id)"):
        assert select(study, run, counted % join) == [(step, size, size) for step in expected]
    keys = {
        "rewards": "response_id", "units": "response_id, unit", "scores": "response_id, method",
        "criterion_grades": "response_id, criterion", "unit_grades": "response_id, unit, method",
    }  # fmt: skip
    for table, key in keys.items():
        assert not select(study, run, f"select {key} from {{{table}}} group by all having count(*) > 1")
        assert not select(study, run, f"from {{{table}}} anti join {{responses}} using (response_id)")


def processes_naming(text):
    """The ids of live processes with `text` in their command line."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if str(text).encode() in command.read_bytes():
                found.append(int(command.parent.name))
        except OSError:
            continue
    return found


def wait_for(condition, seconds=180):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.05)
    return value


def steps_taken(study, run):
    return len(read_steps(study.layout.training(run)))
