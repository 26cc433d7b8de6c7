"""What a run's settings turn into. No model is loaded."""

from collections import Counter
from pathlib import Path

import pytest
from pydantic import ValidationError

from forkrl.config.study import Run, RunSettings
from forkrl.config.training import TrainingSettings
from forkrl.errors import InputError
from forkrl.training.devices import Devices, split_devices
from forkrl.training.options import grpo_options
from forkrl.training.schedule import schedule
from forkrl.training.stopping import WallClock

PAPER = TrainingSettings(gpus=4, grader_gpus=4)


def run_with(seed=0, **training):
    return Run("run", "run", seed, "data", RunSettings(reward="fork"), TrainingSettings(**training))


def test_the_papers_steps_are_three_epochs_of_its_prompts():
    order = schedule(range(12_519), run_with())
    epochs = [order[start : start + 97 * 128] for start in range(0, len(order), 97 * 128)]
    assert [len(set(epoch)) for epoch in epochs] == [97 * 128] * 3
    assert epochs[0] != epochs[1] and order != schedule(range(12_519), run_with(seed=1))


def test_no_step_holds_a_prompt_twice():
    order = schedule(range(5), run_with(steps=50, prompts_per_step=3))
    assert all(len(set(order[start : start + 3])) == 3 for start in range(0, 150, 3))
    assert len(Counter(order)) == 5
    with pytest.raises(InputError, match="2 training prompts"):
        schedule(range(2), run_with(prompts_per_step=3))


def test_trl_accepts_the_papers_options_and_makes_one_update_a_batch(tmp_path):
    from trl import GRPOConfig

    options = grpo_options(PAPER, 0, tmp_path)
    assert options["model_init_kwargs"]["dtype"] == "float32"
    config = GRPOConfig(**options | {"use_cpu": True, "bf16": False})
    assert config.generation_batch_size * PAPER.gpus == 128 * 16
    assert config.steps_per_generation == config.gradient_accumulation_steps
    assert (config.get_warmup_steps(291), config.fsdp_plugin_args["fsdp_version"]) == (15, 2)


def test_a_users_loading_option_keeps_ours(tmp_path):
    training = TrainingSettings(trl={"model_init_kwargs": {"attn_implementation": "eager"}})
    loading = grpo_options(training, 0, tmp_path)["model_init_kwargs"]
    assert loading["attn_implementation"] == "eager"
    assert (loading["dtype"], loading["use_kernels"]) == ("float32", False)


def test_a_micro_batch_that_does_not_divide_the_batch_shrinks():
    options = grpo_options(TrainingSettings(prompts_per_step=3, rollouts=2, micro_batch=4), 0, Path())
    assert (options["per_device_train_batch_size"], options["gradient_accumulation_steps"]) == (3, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"gpus": 3}, "multiple of gpus"), ({"trl": {"num_iterations": 2}}, "may not set num_iterations")],
)
def test_settings_that_would_break_a_step_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        TrainingSettings(**settings)


def test_the_trainer_and_the_grader_get_separate_gpus(monkeypatch):
    training = TrainingSettings(gpus=2, grader_gpus=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,GPU-a,7")
    assert split_devices(training, grader_is_served=True) == Devices(["4", "5"], ["GPU-a", "7"])
    assert split_devices(training, grader_is_served=False) == Devices(["4", "5"], [])
    with pytest.raises(InputError, match=r"8 GPUs.*gives this job 4"):
        split_devices(PAPER, grader_is_served=True)


def test_no_step_begins_that_would_leave_no_time_to_save(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 0)
    clock = WallClock.until(1000)
    clock.time_step(800)
    assert not clock.is_up(before_step=True)
    clock.time_save(150)
    assert clock.is_up(before_step=True) and not clock.is_up(before_step=False)
