"""Training one run, from wherever it last stopped."""

import os
import sys
from typing import NoReturn

from forkrl.config.identity import check_unchanged
from forkrl.config.study import Run, Study
from forkrl.errors import ForkrlError
from forkrl.grading.settings import ChatGraderSettings
from forkrl.models import local_model
from forkrl.stages.graders import serve_grader, training_grader
from forkrl.stages.runs import record_run
from forkrl.training.devices import split_devices
from forkrl.training.job import Job
from forkrl.training.launch import launch
from forkrl.training.lock import hold_run
from forkrl.training.manifest import Manifest, read_manifest, write_manifest
from forkrl.training.provenance import begin_job
from forkrl.training.saved import is_finished, recover
from forkrl.training.stopping import Stopped, in_slurm_job, job_end_time, on_termination
from forkrl.training.worker import load_fit

# A job that is submitted again can start while the cancelled one is still saving.
SLURM_LOCK_PATIENCE_SECONDS = 300


def train(study: Study, name: str) -> None:
    """Raise unless the run ends whole."""
    run, layout = study.run(name), study.layout
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    with hold_run(layout, name, SLURM_LOCK_PATIENCE_SECONDS if in_slurm_job() else 2):
        check_unchanged(study, run)
        saved_step = run.training.steps if is_finished(study, name) else recover(study, run)
        if is_finished(study, name):
            # The job that finished it may have been killed before it could say so.
            if (manifest := read_manifest(layout, name)) and manifest.state != "finished":
                _end_job(study, manifest, saved_step, None)
            return
        manifest = begin_job(study, run, training_grader(study), saved_step)
        write_manifest(layout, manifest)
        record_run(study, name)
        stopped = None
        try:
            with on_termination(_stop_now):
                _train_with_grader(study, run, manifest.grader)
        except Exception as error:
            stopped = error
        saved_step = recover(study, run)
        _end_job(study, manifest, saved_step, stopped)
        if not is_finished(study, name):
            raise _explained(run, saved_step, stopped)


def _train_with_grader(study: Study, run: Run, grader: str) -> None:
    settings, training = study.graders[grader], run.training
    is_served = isinstance(settings, ChatGraderSettings) and settings.is_served
    devices = split_devices(training, grader_is_served=is_served)
    policy, end_time = local_model(study, study.policy, study.policy_revision), job_end_time()
    log = study.layout.log(f"train/{run.name}")
    with serve_grader(study, grader, log=log, devices=devices.grader or None) as server:
        for retries_left in reversed(range(study.vllm.restarts + 1)):
            job = Job(
                study=study,
                run=run.name,
                grader=grader,
                grader_urls=server.urls if server else None,
                policy=policy,
                saved_step=recover(study, run),
                end_time=end_time,
            )
            try:
                if server or training.gpus or training.processes > 1:
                    return launch(job, devices.trainer, server.check if server else lambda: None)
                return load_fit()(job)
            except Stopped as stopped:
                if not (server and stopped.outage):
                    raise
                server.wait_ready()
                if not retries_left:
                    raise
                print(f"{stopped}\nThe grader answers again, so training goes on.", file=sys.stderr)


def _stop_now(cause: str) -> NoReturn:
    raise Stopped(cause)


def _end_job(study: Study, manifest: Manifest, saved_step: int, error: Exception | None) -> None:
    finished = is_finished(study, manifest.run)
    manifest.state = "finished" if finished else "stopped"
    manifest.jobs[-1].to_step = saved_step
    manifest.jobs[-1].error = Stopped.by(error).cause if error and not finished else None
    write_manifest(study.layout, manifest)


def _explained(run: Run, saved_step: int, error: Exception | None) -> Exception:
    if error and not isinstance(error, ForkrlError):
        return error
    progress = f"is saved at step {saved_step} of {run.training.steps}" if saved_step else "has saved no step"
    cause = error or "the trainer ended early"
    return Stopped(f"{cause}\nRun {run.name} {progress}. The same command goes on from there.")
