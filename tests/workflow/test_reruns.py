"""What Snakemake runs again, seen on the real rules with every stage's work left out."""

import shutil

import pytest
from support.shared import ROOT
from support.studies import job_counts, save_config, snakemake, study_config

SNAKEFILE = f"""
from forkrl.workflow.wiring import Wiring
Wiring.stage = lambda *_: "touch {{output:q}}"
include: {str(ROOT / "Snakefile")!r}
"""


@pytest.fixture
def run(tmp_path):
    for model in ("policy", "nli"):
        (tmp_path / model).mkdir()
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    options = ["--snakefile", "Snakefile", "--workflow-profile", ROOT / "profiles/default"]

    def run(*arguments, **overrides):
        config = save_config(tmp_path, study_config(tmp_path, **overrides))
        return job_counts(snakemake(config, *options, *arguments))

    run("all")
    return run


def test_what_rests_on_a_retrained_run_is_rebuilt_by_a_later_command(run, tmp_path):
    standard = tmp_path / "results/small/runs/standard"
    shutil.rmtree(standard)
    run(standard / "summary.md")
    assert {"table_words", "removal"} <= run("all").keys()
    assert not run("-n", "all")


def test_a_new_evaluating_grader_starts_no_job_of_the_policy(run, tmp_path):
    second = {"kind": "nli", "model": str(tmp_path / "policy")}
    counts = run("-n", "all", graders={"second": second}, evaluation={"graders": ["nli", "second"]})
    assert counts["evaluate"] == 3
    assert not {"train", "rollout", "control", "removal"} & counts.keys()


def test_a_changed_setting_is_seen_without_snakemakes_metadata(run, tmp_path):
    shutil.rmtree(tmp_path / ".snakemake")
    counts = run("-n", "all", evaluation={"prompts": 3})
    assert (counts["rollout"], counts["table_words"], counts.get("train")) == (3, 1, None)
