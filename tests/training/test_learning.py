"""Real GRPO steps on a tiny model."""

import json
from statistics import fmean

import pytest
from safetensors.torch import load_file
from support.runs import assert_each_step_once, select, study_with_data

from forkrl.rewards import BUILT_IN, reward_class
from forkrl.stages.prepare import prepare
from forkrl.stages.train import train
from forkrl.training.keeper import Keeper
from forkrl.training.stopping import Stopped

CUSTOM = """
import forkrl

class Wet(forkrl.Reward):
    async def score(self, group, response):
        return forkrl.Score(response.text.count(self.settings.options["word"]) + len(response.text) / 100)
"""


def test_the_reward_rises_also_across_a_resume(tmp_path, policy, grader, monkeypatch):
    training = {"steps": 16, "rollouts": 16, "micro_batch": 32, "save_every": 100, "learning_rate": 0.003}
    study = study_with_data(tmp_path, policy, training=training, runs={"fork": {"reward": "fork"}})
    with monkeypatch.context() as patch, pytest.raises(Stopped, match="saved at step 8 of 16"):
        patch.setattr(Keeper, "cause_to_stop", lambda self, **_: len(self.recorder.steps) == 8 and "enough")
        train(study, "fork")
    train(study, "fork")
    rewards = [reward for (reward,) in select(study, "fork", "select reward from {steps} order by step")]
    first, before, after, last = (fmean(rewards[start : start + 3]) for start in (0, 5, 8, 13))
    assert before > first + 0.1
    assert after > before
    assert last > first + 0.3


@pytest.mark.parametrize("reward", [*BUILT_IN, "custom"])
def test_every_reward_takes_real_steps(reward, tmp_path, policy, grader):
    settings = {"reward": reward}
    if reward == "custom":
        (tmp_path / "mine.py").write_text(CUSTOM)
        settings = {"reward": f"{tmp_path}/mine.py:Wet", "options": {"word": "water"}}
    # With no KL term or decay, only the reward can move an adapter's B matrices away from zero.
    training = {"steps": 2, "rollouts": 8, "lora": {"rank": 2}, "kl": 0, "weight_decay": 0}
    runs = {"standard": {"reward": "standard"}, "run": settings}
    study = study_with_data(tmp_path, policy, training=training, runs=runs)
    needs = reward_class(settings["reward"]).needs
    if "unit_criteria" in needs:
        train(study, "standard")
    for what in ["baselines", "offline", "unit_criteria"] if "unit_criteria" in needs else needs:
        prepare(study, "words", what)

    train(study, "run")

    assert_each_step_once(study, "run", 2)
    adapter = load_file(study.layout.model("run", 2) / "adapter_model.safetensors")
    assert all(weights.any() for name, weights in adapter.items() if "lora_B" in name)
    stored = (
        "select avg(reward) from {rewards} join {responses} using (response_id) group by step order by step"
    )
    logged = select(study, "run", "select reward from {steps} order by step")
    assert [row[0] for row in select(study, "run", stored)] == pytest.approx([row[0] for row in logged])
    assert all(count >= 1 for (count,) in select(study, "run", "select n_precision from {steps}"))
    added = {"universal": [("response",)], "online_rubrics": [("response",)], "online_criteria": [("unit",)]}
    assert select(study, "run", "select distinct level from {added_criteria}") == added.get(reward, [])


@pytest.mark.parametrize(("lora", "file"), [(None, "model"), ({"rank": 2}, "adapter_model")])
def test_trained_weights_are_float32(lora, file, tmp_path, policy, grader):
    training = {"steps": 1, "lora": lora, "base_dtype": "bfloat16", "gradient_checkpointing": True}
    study = study_with_data(tmp_path, policy, training=training)
    train(study, "standard")
    weights = load_file(study.layout.model("standard", 1) / f"{file}.safetensors")
    assert {str(tensor.dtype) for tensor in weights.values()} == {"torch.float32"}


def test_a_run_records_what_decided_it_and_where_its_time_went(tmp_path, policy, grader):
    study = study_with_data(tmp_path, policy, training={"steps": 2})
    train(study, "standard")
    manifest = json.loads(study.layout.manifest("standard").read_text())
    assert (manifest["state"], manifest["grader"]) == ("finished", "judge")
    assert manifest["identity"]["training"]["learning_rate"] == 0.01
    assert manifest["grader_prompts"] and manifest["revisions"]["training_data"]
    (job,) = manifest["jobs"]
    assert {"trl", "torch", "forkrl"} <= job["packages"].keys() and "+" in job["code_version"]
    timed = "select least(generation_seconds, grading_seconds, update_seconds) > 0 from {steps}"
    assert select(study, "standard", timed) == [(True,), (True,)]


def test_seeds_differ(tmp_path, policy, grader):
    study = study_with_data(tmp_path, policy, training={"steps": 1}, seeds=[0, 1])
    texts = []
    for run in study.all_runs:
        train(study, run)
        texts.append(
            {text for (text,) in select(study, run, "select text from {responses}") if len(text) > 9}
        )
    assert texts[0] and not texts[0] & texts[1]


def test_trls_own_sampler_runs_when_the_user_filters_sampling(tmp_path, policy, grader):
    study = study_with_data(tmp_path, policy, training={"steps": 1, "trl": {"top_k": 1}})
    train(study, "standard")
    distinct = "select count(distinct text) from {responses} group by prompt_id"
    assert select(study, "standard", distinct) == [(1,), (1,)]


def test_a_run_that_cannot_learn_says_so_and_is_not_published(tmp_path, policy, grader, capsys):
    training = {"steps": 12, "max_response_tokens": 1, "trl": {"top_k": 1}, "save_every": 100}
    study = study_with_data(tmp_path, policy, training=training)
    with pytest.raises(Stopped, match=r"cannot learn.*same reward.*max_response_tokens"):
        train(study, "standard")
    assert "warning: 100% of recent groups" in capsys.readouterr().err
    assert not study.layout.model("standard", 12).exists()
