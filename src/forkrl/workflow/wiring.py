"""Between Snakemake and a study: loading it, and turning jobs into a rule's directives."""

import fcntl
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.utils import update_config

from forkrl.cli.options import DEFAULT_CONFIG
from forkrl.config.identity import check_unchanged
from forkrl.config.load import load_study, parse_study, read_config
from forkrl.config.study import Study
from forkrl.errors import ForkrlError
from forkrl.store.files import write_text
from forkrl.store.layout import Layout
from forkrl.workflow import targets
from forkrl.workflow.job import Job
from forkrl.workflow.jobs import Jobs

ALL_CORES = 4096


def open_study(workflow: Any) -> Jobs:
    """A config that the user gives replaces the default one. All of it is checked before any job runs."""
    try:
        files = [Path(file) for file in workflow.overwrite_configfiles] or [DEFAULT_CONFIG]
        config: dict[str, Any] = {}
        for part in (*map(read_config, files), workflow.config_settings.config):
            update_config(config, part)
        if not workflow.is_main_process:
            # A cluster job may start days later. It must see the study as it was submitted.
            results = config.get("results", Study.model_fields["results"].default)
            return Jobs(load_study(Layout(Path(results, config["study"])).snapshot))
        study = parse_study(config, str(files[-1]))
        for run in study.all_runs.values():
            check_unchanged(study, run)
        jobs = Jobs(study)
        targets.for_all(jobs)
    except ForkrlError as error:
        sys.exit(f"error: {error}")
    return jobs


def save_snapshot(study: Study) -> None:
    """Jobs read it as they start, so it may not change while another Snakemake is running the study."""
    snapshot, text = study.layout.snapshot, study.model_dump_json(indent=2) + "\n"
    snapshot.parent.mkdir(parents=True, exist_ok=True)
    held_until_exit = os.open(snapshot.with_suffix(".lock"), os.O_CREAT | os.O_RDWR)
    if not snapshot.exists() or snapshot.read_text(encoding="utf-8") != text:
        try:
            fcntl.flock(held_until_exit, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(
                f"error: another Snakemake is running {study.study} with other settings: wait, or stop it"
            )
        write_text(snapshot, text)
    fcntl.flock(held_until_exit, fcntl.LOCK_SH)


def one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names)) or "(?!)"


def markers(jobs: Sequence[Job]) -> list[str]:
    return [str(job.marker) for job in jobs]


class Wiring:
    """Each method takes a method of `Jobs`, which it calls with the rule's wildcards."""

    def __init__(self, workflow: Any, study: Study) -> None:
        self._workflow, self._study = workflow, study

    def inputs(self, make: Callable[..., Job]) -> Callable[[Any], list[str]]:
        def files(job: Job) -> list[str]:
            # Snakemake reruns a job for an input that has yet to be made, even an ancient one.
            after = [earlier for earlier in job.after if earlier.marker.exists() or not job.is_done]
            return [*markers(job.reads), *map(ancient, markers(after))]

        return _of(make, files)

    def threads(self, make: Callable[..., Job]) -> Callable[[Any], int]:
        def cores(job: Job) -> int:
            # On one machine nothing shares out the GPUs, so a job that has any runs alone.
            is_local = self._workflow.is_main_process and self._workflow.local_exec
            if is_local and job.gpus:
                return ALL_CORES
            return self._study.training.cores or (ALL_CORES if is_local else job.cores)

        return _of(make, cores)

    def resources(self, make: Callable[..., Job]) -> dict[str, Any]:
        return {
            "gpu": _of(make, lambda job: job.gpus),
            "mem_mb": _of(make, lambda job: job.memory_mb),
            "runtime": _of(make, lambda job: job.minutes),
            # Otherwise the SLURM plugin asks for one task, with all its cores, for each GPU.
            "tasks_per_gpu": 0,
        }

    def stage(self, name: str, options: str = "") -> str:
        """A stage's command. Its output goes to the terminal and to the log, through a signal too."""
        forkrl = shlex.join([sys.executable, "-m", "forkrl", "stage", name, str(self._study.layout.snapshot)])
        return f"{forkrl} {options} > >(trap '' INT TERM; tee {{log:q}}) 2>&1"

    def marked_stage(self, name: str, options: str = "") -> str:
        """The markers of earlier settings go first, since the stage replaces what they stood for.

        No two markers hold the same text, because Snakemake ignores a newer input with the same checksum.
        """
        unmark, mark = 'rm -f "$(dirname {output:q})"/done-*', 'echo "$(date) $$" > {output:q}'
        return f"{unmark}; {self.stage(name, options)} && {mark}"


def _of(make: Callable[..., Job], read: Callable[[Job], Any]) -> Callable[[Any], Any]:
    return lambda wildcards: read(make(*(value for name, value in wildcards.items() if name != "key")))
