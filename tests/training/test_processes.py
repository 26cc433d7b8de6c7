"""Training in processes of its own, through the real chat grader."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from safetensors.torch import load_file
from support.runs import (
    assert_each_step_once,
    processes_naming,
    select,
    steps_taken,
    study_with_data,
    wait_for,
)
from support.server import FakeServer
from support.studies import STAND_IN_VLLM

from forkrl.stages.train import train
from forkrl.training.checkpoints import last_whole_step
from forkrl.training.lock import is_held

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_two_processes_give_each_response_the_reward_of_one(tmp_path, policy):
    runs = {"one": {"reward": "fork"}, "two": {"reward": "fork", "training": {"processes": 2}}}
    with FakeServer() as server:
        graders = {"judge": {"model": "judge", "base_url": server.url}}
        # Adam would blow a rounding error in a gradient near zero up to a whole step.
        training = {"steps": 2, "rollouts": 6, "trl": {"optim": "sgd"}, "learning_rate": 0.1}
        study = study_with_data(tmp_path, policy, training=training, graders=graders, runs=runs)
        for run in runs:
            train(study, run)
    rows = (
        "select response_id[4:], text, reward from {responses} join {rewards} using (response_id) order by 1"
    )
    one, two = (select(study, run, rows) for run in runs)
    assert one == two and len({reward for *_, reward in one}) > 2
    assert_each_step_once(study, "two", 2)
    one, two = (select(study, run, "select reward, recall, precision, n_chars from {steps}") for run in runs)
    assert [pytest.approx(step) for step in one] == two
    one, two = (load_file(study.layout.model(run, 2) / "model.safetensors") for run in runs)
    assert all(one[name].allclose(two[name], atol=1e-5) for name in one)
    assert not one["lm_head.weight"].allclose(
        load_file(policy / "model.safetensors")["lm_head.weight"], atol=1e-4
    )


@contextmanager
def served_job(folder, policy):
    """An endless run. The job, its trainer and its grader all name `folder` in their command lines."""
    (folder / "judge").mkdir()
    study = study_with_data(
        folder,
        policy,
        training={"steps": 5000, "save_every": 5000},
        graders={"judge": {"model": str(folder / "judge"), "retries": 0}},
        vllm={"command": STAND_IN_VLLM, "restarts": 1},
    )
    command = [sys.executable, "-m", "forkrl", "stage", "train", folder / "config.yaml", "--run", "standard"]
    with (folder / "job.log").open("w") as log:
        job = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, "TMPDIR": str(folder)})
    try:
        wait_for(lambda: processes_naming(folder / "forkrl-") or job.poll() is not None)
        assert job.poll() is None, (folder / "job.log").read_text()
        yield study, job
    finally:
        job.kill()
        job.wait()


def kill_grader(folder):
    for process in processes_naming(folder / "judge"):
        os.kill(process, signal.SIGKILL)


def test_a_dead_grader_is_restarted_and_then_stops_the_job(tmp_path, policy):
    with served_job(tmp_path, policy) as (study, job):
        wait_for(lambda: steps_taken(study, "standard"))
        kill_grader(tmp_path)
        saved_step = wait_for(lambda: last_whole_step(study.layout.checkpoints("standard")))
        wait_for(lambda: steps_taken(study, "standard") > saved_step)
        kill_grader(tmp_path)
        assert job.wait(120) == 1
    assert "vLLM server stopped after 1 restarts" in (tmp_path / "job.log").read_text()
    steps = last_whole_step(study.layout.checkpoints("standard"))
    assert steps > saved_step
    assert_each_step_once(study, "standard", steps)
    assert select(study, "standard", "select max(failure_rate), max(cache_hit_rate) > 0 from {steps}") == [
        (0, True)
    ]
    assert not processes_naming(tmp_path)


def test_nothing_outlives_a_job_that_is_killed_outright(tmp_path, policy):
    with served_job(tmp_path, policy) as (study, job):
        assert len(processes_naming(tmp_path)) >= 3
        job.kill()
        wait_for(lambda: not processes_naming(tmp_path), 30)
    assert not is_held(study.layout, "standard")
