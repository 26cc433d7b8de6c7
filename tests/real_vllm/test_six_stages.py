"""Real RubricHub rows and a real vLLM server. So small a grader judges poorly: this shows the path only."""

import json
import os
import shlex

import psutil
import pytest
from support.shared import shared_file
from support.studies import job_counts, save_config, snakemake

from forkrl.config.load import load_study
from forkrl.store.views import connect

pytestmark = pytest.mark.vllm

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def test_rubrichub_goes_through_all_six_stages(tmp_path):
    rows = shared_file("data/RuRL/rurbichub_v1_Medical.parquet")
    command = shlex.split(os.environ.get("FORKRL_VLLM", "")) or [str(shared_file("tools/vllm-cpu"))]
    config = {
        "study": "vllm",
        "results": str(tmp_path / "results"),
        "policy": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "data": {"medical": {"source": "rubrichub_medical", "path": str(rows), "train": 8, "test": 2}},
        "graders": {
            "chat": {"model": MODEL, "protocol": "fast", "context_tokens": 8192},
            "nli": {"kind": "nli", "model": "cross-encoder/nli-MiniLM2-L6-H768"},
        },
        "selection": {"candidates": ["chat"], "references": ["nli"], "responses": 8},
        "training": {
            "steps": 1, "prompts_per_step": 1, "rollouts": 4, "max_response_tokens": 96, "kl": 0,
            "lora": {"rank": 4}, "log_sample": 2,
        },
        "runs": {"fork": {"reward": "fork"}},
        "evaluation": {"graders": ["chat"], "viewer_prompts": 1},
        "vllm": {"command": command},
    }  # fmt: skip
    path = save_config(tmp_path, config)
    stages = job_counts(snakemake(path, "all"))
    assert {"data", "select", "train", "rollout", "evaluate", "table_medical"} <= stages.keys()

    layout = load_study(path).layout
    assert json.loads(layout.manifest("fork").read_text())["grader"] == "chat"
    store = connect(layout.root)
    summary = "select run, n_failed, recall is not null from summary where grader = 'chat' order by run"
    assert store.sql(summary).fetchall() == [("base", 0, True), ("fork", 0, True)]
    answered = store.sql("select distinct stage from usage where outcome = 'ok' and output_tokens > 0")
    assert {"selection", "train", "evaluation"} <= {stage for (stage,) in answered.fetchall()}
    assert store.sql("select count(*) from preferences where status = 'ok'").fetchall() == [(8,)]
    commands = (" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
    assert not [line for line in commands if f"--served-model-name {MODEL}" in line]
