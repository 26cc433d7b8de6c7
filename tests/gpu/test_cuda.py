"""Training jobs on one real GPU, with tiny models. vLLM generates where it is installed."""

import subprocess
import sys
from importlib.util import find_spec
from statistics import fmean

import pytest
from safetensors.torch import load_file
from support.answers import LiteralJudge
from support.runs import assert_each_step_once, select, steps_taken, study_with_data, wait_for
from support.server import FakeServer
from support.tiny import tiny_nli, tiny_policy

from forkrl.config.training import TrainingSettings
from forkrl.generation import Sampling, load_engine
from forkrl.stages.train import train
from forkrl.training.checkpoints import last_whole_step
from forkrl.training.options import grpo_options

pytestmark = pytest.mark.gpu

RUN = "fork"
ON_ONE, ON_TWO = (grpo_options(TrainingSettings(gpus=gpus), 0, "") for gpus in (1, 2))
SHARDING = {
    name: value
    for name, value in ON_TWO.items()
    if ON_ONE.get(name) != value and name != "gradient_accumulation_steps"
}
KINDS = {
    "full": {"learning_rate": 0.003},
    "lora": {"learning_rate": 0.02, "lora": {"rank": 8}, "base_dtype": "bfloat16"},
    # One GPU holds every shard, but the wrapping, saving and loading are those of several.
    "fsdp": {"learning_rate": 0.003, "trl": SHARDING},
}


@pytest.fixture
def server():
    with FakeServer() as server:
        server.judge_class = LiteralJudge
        yield server


def gpu_study(folder, grader, kind, **training):
    training = {"gpus": 1, "gradient_checkpointing": True, **KINDS[kind], **training}
    training["trl"] = {"use_vllm": find_spec("vllm") is not None, **training.get("trl", {})}
    policy = tiny_policy(folder / "policy")
    runs = {RUN: {"reward": "fork"}}
    return study_with_data(folder, policy, training=training, graders={"judge": grader}, runs=runs)


def trained_weights(study, step):
    (file,) = study.layout.model(RUN, step).glob("*.safetensors")
    return load_file(file)


@pytest.mark.parametrize("kind", KINDS)
def test_the_reward_rises_across_a_cancelled_job(kind, tmp_path, server):
    grader = {"model": "judge", "base_url": server.url}
    study = gpu_study(tmp_path, grader, kind, steps=30, rollouts=16, micro_batch=16, save_every=100)
    command = [sys.executable, "-m", "forkrl", "stage", "train", tmp_path / "config.yaml", "--run", RUN]
    with subprocess.Popen(command) as job:
        wait_for(lambda: steps_taken(study, RUN) >= 12 or job.poll() is not None)
        job.terminate()
    saved_step = last_whole_step(study.layout.checkpoints(RUN))
    assert job.returncode == 1 and 12 <= saved_step < 27

    train(study, RUN)

    assert_each_step_once(study, RUN, 30)
    rewards = [reward for (reward,) in select(study, RUN, "select reward from {steps} order by step")]
    first, resumed, last = (fmean(rewards[start : start + 3]) for start in (0, saved_step, 27))
    assert resumed > first + 0.15 and last > first + 0.25
    assert {str(tensor.dtype) for tensor in trained_weights(study, 30).values()} == {"torch.float32"}
    published = str(study.layout.model(RUN, 30))
    model, adapter = (study.policy, study.layout.model(RUN, 30)) if kind == "lora" else (published, None)
    with load_engine(model, adapter=adapter, dtype="float32") as engine:
        chat = [{"role": "user", "content": "what is ice ?"}]
        (answers,) = engine.generate([chat], Sampling(1.0, 12, samples=32))
    assert fmean("water" in answer.text for answer in answers) > 0.6


@pytest.mark.parametrize("kind", ["full", "fsdp"])
def test_the_papers_learning_rate_is_not_rounded_away(kind, tmp_path, server):
    grader = {"model": "judge", "base_url": server.url}
    study = gpu_study(tmp_path, grader, kind, steps=2, rollouts=16, learning_rate=4.2e-6, weight_decay=0)
    train(study, RUN)
    before, after = load_file(tmp_path / "policy/model.safetensors"), trained_weights(study, 2)
    assert before.keys() == after.keys()
    moved = (after["lm_head.weight"] - before["lm_head.weight"]).abs()
    assert (moved > 0).float().mean() > 0.95 and moved.max() < 2e-5


def test_an_nli_grader_works_beside_a_gpu_trainer(tmp_path):
    grader = {"kind": "nli", "model": str(tiny_nli(tmp_path / "nli"))}
    study = gpu_study(tmp_path, grader, "lora", steps=2)
    train(study, RUN)
    assert_each_step_once(study, RUN, 2)
    assert select(study, RUN, "select max(failure_rate) from {steps}") == [(0,)]
