import shutil

import pytest
from support.shared import ROOT
from support.studies import job_counts, snakemake

from forkrl.analysis.catalogue import result
from forkrl.config.load import load_study
from forkrl.rewards import BUILT_IN
from forkrl.workflow.job import with_earlier
from forkrl.workflow.jobs import Jobs
from forkrl.workflow.targets import for_all, for_result, for_summary

STUDY = load_study(ROOT / "config/paper.yaml")


@pytest.fixture
def paper(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return tmp_path / shutil.copy(ROOT / "config/paper.yaml", "paper.yaml")


def trained(needed):
    return {job.folder.name for job in with_earlier(needed) if job.stage == "train"}


def test_a_dry_run_lists_every_job_and_writes_nothing(paper):
    counts = job_counts(snakemake(paper, "-n", "all"))
    assert {run.reward for run in STUDY.runs.values()} == set(BUILT_IN)
    assert (counts["train"], counts["judge"], counts["judge_hosted"]) == (len(STUDY.runs), 5, 3)
    assert not (paper.parent / "results").exists()


def test_each_target_says_what_it_gives(paper):
    printed = snakemake(paper, "--list-target-rules").splitlines()
    lines = [line for line in printed if not line.startswith("Using workflow specific profile")]
    assert all(line.endswith(".)") for line in lines)
    assert {"table_medical", "table_aggregation", "figure_pareto"} < {line.split()[0] for line in lines}


def test_a_target_trains_only_the_runs_that_it_needs(paper):
    jobs = Jobs(STUDY)
    aggregation = for_result(jobs, result(STUDY, "table_aggregation"))
    assert trained(aggregation) == {"fork", "fork_mean", "fork_b1.25", "fork_b2"}
    assert trained(for_summary(jobs, "holistic")) == {"holistic"}
    assert trained(for_summary(jobs, "offline_criteria")) == {"offline_criteria", "standard"}
    assert (jobs.train("fork").gpus, jobs.evaluate("fork", "medical", "reference").gpus) == (8, 0)


def test_the_control_grades_only_the_data_sets_that_it_is_shown_on(paper):
    controls = [job for job in for_all(Jobs(STUDY)) if job.stage == "control"]
    assert {job.folder.parent.name for job in controls} == {"medical", "science"}
