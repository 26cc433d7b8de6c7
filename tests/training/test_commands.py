"""`forkrl status` and `forkrl retire`."""

import json
import sys

import pytest
from support.runs import study_with_data

from forkrl.cli import main
from forkrl.stages.train import train
from forkrl.store.files import write_text
from forkrl.store.views import connect
from forkrl.training.keeper import Keeper
from forkrl.training.lock import hold_run
from forkrl.training.stopping import Stopped


@pytest.fixture
def forkrl(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["forkrl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run


@pytest.fixture
def study(tmp_path, policy, grader):
    runs = {name: {"reward": "fork"} for name in ("done", "halted", "waiting")}
    study = study_with_data(tmp_path, policy, training={"steps": 2}, runs=runs)
    write_text(study.layout.snapshot, study.model_dump_json())
    train(study, "done")
    return study


def test_status_shows_each_run(study, forkrl, monkeypatch):
    with pytest.raises(Stopped):
        monkeypatch.setattr(Keeper, "cause_to_stop", lambda self, **_: self.recorder.steps and "odd \x1b[2J")
        train(study, "halted")
    done, halted, waiting = json.loads(forkrl("status", "--json"))
    assert [(run["state"], run["step"]) for run in (done, halted, waiting)] == [
        ("finished", 2), ("stopped", 1), ("not started", 0)
    ]  # fmt: skip
    stored = "select recall, precision, n_chars, failure_rate from steps where run = 'done' and step = 2"
    shown = tuple(done[name] for name in ("recall", "precision", "n_chars", "failure_rate"))
    assert [shown] == connect(study.layout.root).sql(stored).fetchall()
    assert halted["seconds_left"] > 0 and done["seconds_left"] is None and waiting["recall"] is None
    with hold_run(study.layout, "halted"):
        lines = forkrl("status", "config.yaml").splitlines()
    assert lines[3].split()[:3] == ["halted", "training", "1/2"]
    assert lines[-1] == r"halted: last error: odd \x1b[2J"


def test_a_retired_run_is_kept_whole_and_can_be_trained_again(study, forkrl):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents(study.layout.run("done"))
    with hold_run(study.layout, "done"):
        assert "another job" in forkrl("retire", "done")
    assert "holds no run" in forkrl("retire", "..", "config.yaml")
    assert "Moved" in forkrl("retire", "done")
    assert [contents(folder) for folder in study.layout.retired.iterdir()] == [before]
    train(study, "done")
    assert connect(study.layout.root).sql("select count(*) from steps").fetchall() == [(2,)]


def test_retire_does_not_guess_between_studies(forkrl, tmp_path):
    for name in ("demo", "paper"):
        (tmp_path / "results" / name / "runs" / "fork").mkdir(parents=True)
    assert "results/demo and results/paper" in forkrl("retire", "fork")
    assert len(list(tmp_path.glob("results/*/runs/fork"))) == 2
