"""One study through `snakemake --profile slurm all`, on a real SLURM, while its training jobs are cut short.

The GPUs are stand-ins: SLURM hands them out, but TRL is told to use the CPU, and a test server plays vLLM.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from support.runs import assert_each_step_once, processes_naming, steps_taken, wait_for, write_config
from support.shared import ROOT
from support.studies import STAND_IN_VLLM
from support.tiny import tiny_policy

from forkrl.config.load import load_study
from forkrl.training.manifest import read_manifest
from forkrl.training.saved import is_finished
from forkrl.workflow.jobs import Jobs

pytestmark = pytest.mark.slurm

STEPS = 40
WITHOUT_CUDA = {"use_cpu": True, "use_vllm": False, "bf16": False, "fsdp": False}
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--profile", "slurm"]
# This cluster has no accounting database for sacct to ask, and its jobs are short.
POLLING = ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=2", "--latency-wait=5"]


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def state_of(job):
    return slurm("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")


def make_study(folder):
    def run(name, training):
        (folder / name).touch()
        reward = f"{Path(__file__).with_name('gated.py')}:Gated"
        return {"reward": reward, "options": {"gate": str(folder / name)}, "training": training}

    (folder / "judge").mkdir()
    shutil.copytree(ROOT / "slurm", folder / "slurm")
    note_devices = f'echo "$SLURM_JOB_ID $CUDA_VISIBLE_DEVICES" >> {shlex.quote(str(folder / "graders"))}'
    return write_config(
        folder,
        tiny_policy(folder / "policy"),
        training={"steps": STEPS, "save_every": 1000, "cores": 1},
        graders={"judge": {"model": str(folder / "judge")}},
        vllm={"command": ["sh", "-c", f'{note_devices}; exec "$@"', "sh", *STAND_IN_VLLM]},
        runs={
            "cancelled": run("cancelled", {}),
            "timed": run("timed", {"minutes": 1}),
            # Its evaluation would need a real vLLM on a real GPU, so only its training is asked for.
            "gpus": {"in_all": False}
            | run("gpus", {"gpus": 2, "grader_gpus": 2, "save_every": 2, "trl": WITHOUT_CUDA}),
        },
        evaluation={"graders": ["judge"], "removal_responses": 0},
    )


def jobs_of(study, run):
    manifest = read_manifest(study.layout, run)
    return manifest.jobs if manifest else []


def training_job(study, run, attempt):
    """Wait until the run's job of that number has taken three steps of its own."""
    job = wait_for(lambda: jobs_of(study, run)[attempt:], 300)[0]
    wait_for(lambda: steps_taken(study, run) >= job.from_step + 3, 300)
    return job.slurm_job


def cut_short(study, folder, run):
    """Give the states in which the jobs that were cut short ended, and then let the run finish."""
    if run == "timed":
        jobs = wait_for(lambda: [job.slurm_job for job in jobs_of(study, run) if job.to_step], 400)
    elif run == "cancelled":
        slurm("scancel", first := training_job(study, run, 0))
        jobs = [first, training_job(study, run, 1)]
        # The limit shrinks behind the job's back, so this time it is SLURM that ends it.
        slurm("scontrol", "update", f"JobId={jobs[1]}", "EndTime=now+2")
    else:
        jobs = [training_job(study, run, 0)]
        (stage,) = processes_naming(f"{study.layout.snapshot}\0--run\0{run}")
        os.kill(stage, signal.SIGKILL)
    wait_for(lambda: state_of(jobs[-1]) not in ("RUNNING", "COMPLETING"))
    assert not is_finished(study, run)
    (folder / run).unlink()
    return [state_of(job) for job in jobs]


@pytest.fixture(scope="module")
def ran(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    study = load_study(config := make_study(folder))
    command = [*SNAKEMAKE, *POLLING, "--configfile", config, "--", "all", Jobs(study).train("gpus").marker]
    with (folder / "snakemake.log").open("w") as log, ThreadPoolExecutor() as pool:
        workflow = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            cuts = {run: pool.submit(cut_short, study, folder, run) for run in study.all_runs}
            assert workflow.wait(900) == 0, (folder / "snakemake.log").read_text()[-6000:]
        finally:
            workflow.send_signal(signal.SIGINT)
    states = {run: cut.result() for run, cut in cuts.items()}
    jobs = {run: jobs_of(study, run) for run in study.all_runs}
    return SimpleNamespace(
        folder=folder, study=study, config=config, command=command, states=states, jobs=jobs
    )


def test_the_study_ends_in_a_report(ran):
    assert ran.study.layout.report.exists()
    assert "timed" in ran.study.layout.summary("timed").read_text()


@pytest.mark.parametrize("run", ["cancelled", "timed", "gpus"])
def test_each_run_resumed_and_holds_each_step_once(run, ran):
    assert is_finished(ran.study, run) and ran.jobs[run][-1].from_step > 0
    assert_each_step_once(ran.study, run, STEPS)


def test_a_job_saves_when_slurm_cancels_it_or_times_it_out(ran):
    assert ran.states["cancelled"] == ["CANCELLED", "TIMEOUT"]
    first, second, third = ran.jobs["cancelled"]
    assert "SIGTERM" in first.error and "SIGTERM" in second.error
    assert 3 <= first.to_step == second.from_step < second.to_step == third.from_step


def test_a_job_saves_before_its_wall_time(ran):
    first, second = next(pair for pair in pairwise(ran.jobs["timed"]) if pair[0].to_step)
    assert "wall time" in first.error and first.to_step == second.from_step


def test_a_job_with_several_gpus_runs_once_and_splits_them(ran):
    def devices(notes):
        lines = (line.partition(" ") for line in (ran.folder / notes).read_text().splitlines())
        return [listed for job, _, listed in lines if job == last.slurm_job]

    killed, last = ran.jobs["gpus"]
    assert killed.to_step is None
    trainers, graders = devices("gpus.trainers"), devices("graders")
    assert len(trainers) == len(graders) == 2 and trainers[0] == trainers[1]
    assert len({*trainers[0].split(","), *graders}) == 4


def test_no_grader_is_left(ran):
    assert (ran.folder / "graders").read_text() and not processes_naming(ran.folder)


def test_the_cluster_listens_on_loopback_only(cluster):
    sockets = [line.split()[3] for line in slurm("ss", "-ltnH").splitlines()]
    slurms = [address for address in sockets if address.endswith((":6817", ":6818"))]
    assert len(slurms) == 2 and all(address.startswith("127.") for address in slurms)


def test_a_finished_model_survives_a_lost_snakemake_folder_and_a_changed_setting(ran):
    def snapshot():
        files = {path: path.stat().st_mtime_ns for path in ran.study.layout.root.glob("runs/*/models/*/*")}
        return files, slurm("squeue", "--noheader", "--states=all", "--format=%i", "--sort=i")

    before = snapshot()
    shutil.rmtree(ran.folder / ".snakemake")
    subprocess.run(ran.command, cwd=ran.folder, check=True)
    config = yaml.safe_load(ran.config.read_text())
    config["training"]["learning_rate"] = 0.5
    ran.config.write_text(yaml.safe_dump(config))
    refused = subprocess.run(ran.command, cwd=ran.folder, capture_output=True, text=True)
    assert refused.returncode and "learning_rate: 0.01 -> 0.5" in refused.stderr
    assert before[0] and snapshot() == before


def test_the_profile_selects_the_papers_study(cluster, tmp_path):
    for name in ("slurm", "config"):
        shutil.copytree(ROOT / name, tmp_path / name)
    planned = subprocess.run([*SNAKEMAKE, "--dry-run", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert planned.returncode == 0, planned.stderr
    assert "results/paper/runs/fork/" in planned.stdout and "gpu=8" in planned.stdout
