"""Small studies on tiny models, and Snakemake run on them as a user would."""

import json
import re
import subprocess
import sys

import yaml
from support.shared import ROOT
from support.tiny import WORDS, tiny_nli, tiny_policy

TOPICS = WORDS[15:27]
STAND_IN_VLLM = [sys.executable, str(ROOT / "tests/support/server.py")]


def write_prompts(path):
    rows = [
        {
            "prompt": f"what helps {topic} ?",
            "rubrics": [
                {"criterion": word, "points": n + 1} for n, word in enumerate((TOPICS * 2)[i : i + 3])
            ],
            "split": "train" if i < 8 else "test",
        }
        for i, topic in enumerate(TOPICS)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def study_config(folder, **overrides):
    """A valid config, with no model made yet. A section given in `overrides` is merged one level deep."""
    config = {
        "study": "small",
        "results": str(folder / "results"),
        "policy": str(folder / "policy"),
        "data": {"words": {"path": write_prompts(folder / "prompts.jsonl")}},
        "graders": {"nli": {"kind": "nli", "model": str(folder / "nli")}},
        "training": {
            "grader": "nli", "steps": 2, "prompts_per_step": 2, "rollouts": 4, "max_response_tokens": 16,
            "learning_rate": 1e-2, "base_dtype": "float32", "gradient_checkpointing": False, "cores": 1,
        },
        "runs": {"standard": {"reward": "standard"}, "fork": {"reward": "fork"}},
        "evaluation": {"graders": ["nli"], "removal_responses": 2},
    }  # fmt: skip
    for key, value in overrides.items():
        config[key] = {**config[key], **value} if key in ("training", "evaluation", "graders") else value
    return config


def small_study(folder, **overrides):
    if not (folder / "policy").exists():
        tiny_policy(folder / "policy")
        tiny_nli(folder / "nli")
    return save_config(folder, study_config(folder, **overrides))


def save_config(folder, config):
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return path


def snakemake(config, *arguments, check=True):
    """Run the workflow in the config's folder, and give back all that it printed."""
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--configfile", config]
    done = subprocess.run(
        [*command, "--cores", "2", *map(str, arguments)],
        cwd=config.parent, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
    )  # fmt: skip
    assert (done.returncode == 0) == check, done.stdout[-6000:]
    return done.stdout


def job_counts(output):
    table = output.partition("Job stats:")[2].partition("\ntotal")[0]
    return {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)}
