import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support.studies import save_config, study_config
from support.tiny import tiny_policy

from forkrl.store.rows import read_prompts

CHAT = {"model": "m", "base_url": "http://127.0.0.1:1/v1"}


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return str(tiny_policy(tmp_path_factory.mktemp("policy")))


def saved(name, prompts):
    rows = ({"id": n, "prompt": prompt, "rubrics": ["water"]} for n, prompt in enumerate(prompts))
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


@pytest.fixture
def prepare(forkrl, tmp_path, policy):
    def run(dataset="own", fails=False, **overrides):
        own = {"own": {"path": saved("own.jsonl", [f"why {n}" for n in range(30)])}}
        config = study_config(tmp_path, **{"policy": policy, "data": own, **overrides})
        done = forkrl("stage", "data", save_config(tmp_path, config), "--dataset", dataset, fails=fails)
        return done.err if fails else read_prompts(tmp_path / "results/small/data" / dataset)

    return run


def test_length_is_counted_by_the_policys_tokenizer_with_its_template(prepare, tmp_path):
    # The template adds five tokens, and each of these words and marks is one.
    data = {"own": {"path": saved("long.jsonl", ["a b c", "a,b,c", "x", "y"]), "test": 1, "seed": 1}}
    prompts = prepare(data=data, training={"max_prompt_tokens": 8})
    assert {p.task.messages[0].content for p in prompts} == {"a b c", "x", "y"}
    drops = pq.read_table(tmp_path / "results/small/data/own/drops.parquet").to_pylist()
    assert drops == [{"dataset": "own", "reason": "prompt over 8 tokens", "count": 1}]


def test_train_is_the_same_whatever_is_graded_run_or_evaluated(prepare):
    before = prepare()
    other = {"path": saved("other.jsonl", [f"why {n}" for n in range(40)]), "train": 0}
    changes = {
        "data": {"own": {"path": "own.jsonl", "also_test_on": ["other"]}, "other": other},
        "graders": {"chat": CHAT},
        "runs": {"fork": {"reward": "fork", "training": {"max_response_tokens": 500}}},
        "evaluation": {"graders": ["chat"], "prompts": 2, "curve_prompts": 1},
    }
    after = prepare(**changes)
    trained = [prompt for prompt in after if prompt.split == "train"]
    assert trained == [prompt for prompt in before if prompt.split == "train"]
    assert (len(trained), sum(p.in_table for p in after), sum(p.in_curve for p in after)) == (27, 2, 1)

    tested = prepare("other", **changes)
    assert len(tested) == 40 - 27
    assert not {p.task.messages for p in tested} & {p.task.messages for p in trained}
    assert not {p.task.prompt_id for p in tested} & {p.task.prompt_id for p in after}


def test_a_context_too_small_for_the_longest_response_is_an_error(prepare, tmp_path):
    graders = {"chat": {**CHAT, "context_tokens": 4096}}
    prepare(graders=graders, training={"max_response_tokens": 4000})
    error = prepare(graders=graders, training={"grader": "chat", "max_response_tokens": 4000}, fails=True)
    assert "graders.chat.context_tokens is 4,096, too small for 30 of the prompts" in error


def test_a_study_with_nothing_to_train_or_evaluate_on_is_told_so(prepare):
    assert "27 prompt over 1 tokens" in prepare(training={"max_prompt_tokens": 1}, fails=True)
    assert "no prompt to evaluate on: set `dev`" in prepare(evaluation={"splits": ["dev"]}, fails=True)
