"""However a job ends, the next one finishes the run that an unbroken job would have made."""

import asyncio
import os
import signal
import time

import pytest
from safetensors.torch import load_file
from support.runs import assert_each_step_once, select, study_with_data, write_config

from forkrl.config.load import load_study
from forkrl.errors import InputError
from forkrl.grading.failures import GradeFailure, GraderError
from forkrl.grading.verdicts import Usage
from forkrl.stages.train import train
from forkrl.training import checkpoints, saved
from forkrl.training.lock import RunIsHeld, hold_run
from forkrl.training.manifest import read_manifest
from forkrl.training.status import run_status
from forkrl.training.stopping import Stopped
from forkrl.training.trainer import RunTrainer

RUN = "standard"
SETTINGS = {"training": {"steps": 5, "micro_batch": 4}}
ROLLOUTS = "select response_id, text, reward from {responses} join {rewards} using (response_id) order by 1"


class Killed(BaseException):
    """Like SIGKILL, it gets past every handler."""


@pytest.fixture
def study(tmp_path, policy, grader):
    return study_with_data(tmp_path, policy, **SETTINGS)


@pytest.fixture
def assert_resumes(study, tmp_path_factory, policy, unbroken={}):  # noqa: B006
    if not unbroken:
        whole = study_with_data(tmp_path_factory.mktemp("unbroken"), policy, **SETTINGS)
        train(whole, RUN)
        unbroken.update(rollouts=select(whole, RUN, ROLLOUTS), weights=final_weights(whole))

    def check():
        train(study, RUN)
        assert_each_step_once(study, RUN, 5)
        assert select(study, RUN, ROLLOUTS) == unbroken["rollouts"]
        assert all(tensor.equal(unbroken["weights"][name]) for name, tensor in final_weights(study).items())
        assert read_manifest(study.layout, RUN).state == "finished"

    return check


def final_weights(study):
    return load_file(study.layout.model(RUN, 5) / "model.safetensors")


def before(patch, method, step, action):
    """Call `action` before each call of the trainer's `method` at which `step` steps are done."""
    original = getattr(RunTrainer, method)

    def patched(self, *arguments, **options):
        if self.state.global_step == step:
            action()
        return original(self, *arguments, **options)

    patch.setattr(RunTrainer, method, patched)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def kill(*_):
    raise Killed


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


@pytest.mark.parametrize(
    ("method", "saved_step"), [("_generate", 3), ("compute_loss", 3), ("_get_grad_norm", 4)]
)
def test_sigterm_saves_the_last_whole_step(method, saved_step, study, assert_resumes, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(Stopped, match=f"SIGTERM\n.*at step {saved_step} of 5"),
    ):
        before(patch, method, 3, terminate)
        train(study, RUN)
    assert not saved.is_finished(study, RUN)
    assert_each_step_once(study, RUN, saved_step)
    assert_resumes()


def test_sigterm_breaks_off_grading(study, grader, assert_resumes, monkeypatch):
    async def hang(*_, **__):
        terminate()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch, pytest.raises(Stopped, match=r"SIGTERM\n.*at step 1 of 5"):
        before(patch, "_generate", 1, lambda: patch.setattr(grader, "coverage", hang))
        train(study, RUN)
    assert_resumes()


def test_a_job_saves_before_its_wall_time(study, assert_resumes, monkeypatch):
    now = time.time
    with monkeypatch.context() as patch, pytest.raises(Stopped, match=r"wall time\n.*at step 3 of 5"):
        patch.setattr("forkrl.stages.train.job_end_time", lambda: now() + 3600)
        before(patch, "_get_grad_norm", 2, lambda: patch.setattr(time, "time", lambda: now() + 3300))
        train(study, RUN)
    assert_resumes()


@pytest.mark.parametrize("point", ["_get_grad_norm", "_save_rng_state"])
def test_a_kill_between_or_during_checkpoints(point, study, assert_resumes, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        before(patch, point, 3 if point == "_get_grad_norm" else 4, kill)
        train(study, RUN)
    assert select(study, RUN, "select max(step) from {responses}") == [(2,)]
    status = run_status(study, study.run(RUN))
    assert (status.state, status.step) == ("stopped", 2) and "killed" in status.last_error
    assert_resumes()
    assert read_manifest(study.layout, RUN).jobs[-1].from_step == 2


def test_a_checkpoint_cut_short_after_sealing_is_passed_over(study, assert_resumes, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        before(patch, "_generate", 4, terminate)
        train(study, RUN)
    os.truncate(study.layout.checkpoints(RUN) / "checkpoint-4" / "optimizer.pt", 100)
    assert_resumes()
    assert read_manifest(study.layout, RUN).jobs[-1].from_step == 2


def test_a_kill_while_publishing_the_last_weights(study, assert_resumes, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(checkpoints, "_sync", lambda folder: folder.name.endswith("partial") and kill())
        train(study, RUN)
    assert not saved.is_finished(study, RUN)
    assert_resumes()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (
            GradeFailure("outage", "connection refused"),
            "in step 4, .* above the limit of 5%.*connection refused",
        ),
        (GraderError("the key was revoked"), "the key was revoked"),
        (ZeroDivisionError("a bug"), "ZeroDivisionError: a bug"),
    ],
)
def test_failed_grading_saves_and_stops_with_the_cause(
    error, message, study, grader, assert_resumes, monkeypatch
):
    async def fail(*_, **__):
        grader.usage.append(Usage("judge", "judge", "coverage", 7, 0, 0, 0.1, "outage"))
        raise error

    with monkeypatch.context() as patch, pytest.raises(Stopped, match=f"{message}\n.*at step 3 of 5"):
        before(patch, "_generate", 3, lambda: patch.setattr(grader, "coverage", fail))
        train(study, RUN)
    assert str(error.args[-1]) in run_status(study, study.run(RUN)).last_error
    assert_resumes()
    assert select(study, RUN, "select distinct step, input_tokens from {usage}") == [(None, 7)]


def test_a_gradient_that_is_not_a_number_is_never_applied(study, assert_resumes, monkeypatch):
    loss = RunTrainer.compute_loss

    def diverge(self, *arguments, **options):
        return loss(self, *arguments, **options) * (float("nan") if self.state.global_step == 3 else 1)

    with monkeypatch.context() as patch, pytest.raises(Stopped, match="not a finite number"):
        patch.setattr(RunTrainer, "compute_loss", diverge)
        train(study, RUN)
    assert_resumes()


def test_old_checkpoints_go_and_evaluated_weights_stay(tmp_path, policy, grader):
    training = {"steps": 7, "keep_checkpoints": 2}
    study = study_with_data(
        tmp_path, policy, training=training, evaluation={"graders": ["judge"], "curve_every": 3}
    )
    train(study, RUN)
    assert names_in(study.layout.checkpoints(RUN)) == ["checkpoint-6", "checkpoint-7"]
    assert names_in(study.layout.model(RUN, 7).parent) == ["step-3", "step-6", "step-7"]
    files = names_in(study.layout.model(RUN, 3))
    assert {"model.safetensors", "config.json", "tokenizer.json"} <= set(
        files
    ) and "optimizer.pt" not in files


def test_a_finished_run_is_never_trained_again_or_changed(study, tmp_path, policy, grader):
    train(study, RUN)
    files = {path: path.stat().st_mtime_ns for path in study.layout.run(RUN).rglob("*")}
    grader.asked.clear()
    train(study, RUN)
    changed = load_study(write_config(tmp_path, policy, training={"steps": 5, "learning_rate": 0.5}))
    with pytest.raises(InputError, match=r"(?s)learning_rate: 0.01 -> 0.5.*forkrl retire"):
        train(changed, RUN)
    assert not grader.asked
    assert files == {path: path.stat().st_mtime_ns for path in study.layout.run(RUN).rglob("*")}


def test_a_run_that_saved_nothing_may_have_its_settings_fixed(tmp_path, policy, grader):
    wrong = study_with_data(tmp_path, policy, training={"trl": {"no_such_option": 1}})
    with pytest.raises(Stopped, match=r"no_such_option.*\n.*saved no step"):
        train(wrong, RUN)
    assert "no_such_option" in run_status(wrong, wrong.run(RUN)).last_error
    train(fixed := load_study(write_config(tmp_path, policy, training={"steps": 1})), RUN)
    assert saved.is_finished(fixed, RUN)


def test_one_job_at_a_time_holds_a_run(study):
    with hold_run(study.layout, RUN), pytest.raises(RunIsHeld, match="another job"):
        train(study, RUN)
    assert not study.layout.run(RUN).exists()
