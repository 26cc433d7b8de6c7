"""One real run of the whole workflow on tiny models, and what later changes to it rerun."""

import json
import shutil
import subprocess
import sys

import duckdb
import pytest
import yaml
from support.studies import STAND_IN_VLLM, job_counts, save_config, small_study, snakemake

from forkrl.analysis.catalogue import DESCRIPTIONS, results
from forkrl.config.load import load_study

RUNS = {
    "standard": {"reward": "standard"},
    "fork": {"reward": "fork"},
    "fork_b2": {"reward": "fork", "beta": 2},
    "fork_lines": {"reward": "fork", "units": "lines"},
}
CHEAP = ("table_", "figure_", "summary", "report", "all")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a study")
    served = {"model": str(folder / "policy")}
    config = small_study(
        folder,
        graders={
            "paper": served,
            "fast": {**served, "protocol": "fast"},
            "reference": {"model": str(folder / "nli")},
        },
        selection={"candidates": ["paper", "fast"], "references": ["reference"], "responses": 16},
        training={"grader": None},
        runs=RUNS,
        evaluation={"graders": ["reference"], "curve_every": 2},
        vllm={"command": STAND_IN_VLLM},
    )
    snakemake(config, "all")
    return config


@pytest.fixture
def config(finished, tmp_path):
    """The finished study, put back as it was after each test."""
    shutil.copytree(finished.parent, tmp_path / "kept")
    yield finished
    shutil.rmtree(finished.parent)
    shutil.copytree(tmp_path / "kept", finished.parent)


def change(config, edit):
    settings = yaml.safe_load(config.read_text())
    edit(settings)
    save_config(config.parent, settings)


def costly_jobs(config, *arguments):
    counts = job_counts(snakemake(config, *arguments))
    return {name: count for name, count in counts.items() if not name.startswith(CHEAP)}


def weights(layout):
    return {path: path.stat().st_mtime_ns for path in layout.root.glob("runs/*/models/**/*.safetensors")}


def test_every_table_and_figure_is_built_and_a_second_run_does_nothing(finished):
    study = load_study(finished)
    built = results(study)
    assert {result.name for result in built} == {"table_words", *DESCRIPTIONS} - {"table_published"}
    assert all(file.stat().st_size for result in built for file in result.files)
    assert all(run in (study.layout.tables / "words.md").read_text() for run in ("base", "standard", "fork"))
    assert "Nothing to be done" in snakemake(finished, "all")


def test_every_run_trains_with_the_winner(finished):
    layout = load_study(finished).layout
    graders = {json.loads(layout.manifest(run).read_text())["grader"] for run in RUNS}
    assert graders == {json.loads(layout.selected.read_text())["grader"]}


def test_plain_duckdb_lists_the_sentences_that_lost_precision(finished):
    root = load_study(finished).layout.root
    rows = duckdb.execute(
        """
        select s.precision, s.n_units,
               list(u.text) filter (not (g.necessary and g.correctness in ('correct', 'no_claim'))) as lost
        from read_parquet($root || '/**/scores.parquet') s
        join read_parquet($root || '/**/unit_grades.parquet') g using (response_id, grader, method)
        join read_parquet($root || '/**/units.parquet') u using (response_id, unit)
        group by s.response_id, s.grader, s.method, s.precision, s.n_units
        """,
        {"root": str(root)},
    ).fetchall()
    assert any(lost for *_, lost in rows)
    assert all(precision == pytest.approx(1 - len(lost or ()) / units) for precision, units, lost in rows)


def test_a_removed_evaluation_reruns_only_itself_and_the_tables(config):
    layout = load_study(config).layout
    before = layout.summary("fork").read_text()
    shutil.rmtree(layout.evaluation("fork", "words", "reference"))
    assert costly_jobs(config, "-n", "all") == {"evaluate": 1}
    assert costly_jobs(config, layout.summary("fork")) == {"evaluate": 1}
    assert layout.summary("fork").read_text() == before


def test_a_new_beta_trains_one_run_and_a_new_grader_none(config):
    change(config, lambda settings: settings["evaluation"]["graders"].append("second"))
    change(config, lambda settings: settings["graders"].update(second={"model": settings["policy"]}))
    assert costly_jobs(config, "-n", "all") == {"data": 1, "evaluate": len(RUNS) + 1}
    change(config, lambda settings: settings["runs"].update(fork_b3={"reward": "fork", "beta": 3}))
    assert costly_jobs(config, "-n", "all")["train"] == 1


def test_a_finished_model_survives_lost_metadata_and_changed_settings(config):
    layout = load_study(config).layout
    before = weights(layout)
    shutil.rmtree(config.parent / ".snakemake")
    assert "Nothing to be done" in snakemake(config, "all")
    change(config, lambda settings: settings["training"].update(learning_rate=0.5))
    refusal = snakemake(config, "--forceall", "all", check=False)
    assert "training.learning_rate: 0.01 -> 0.5" in refusal
    assert "forkrl retire" in refusal
    assert weights(layout) == before != {}


def test_one_ablation_is_trained_again_on_request_and_no_other_run_is_touched(config):
    layout = load_study(config).layout

    def others():
        files = (path for path in layout.root.glob("runs/**/*") if path.is_file())
        return {path: path.stat().st_mtime_ns for path in files if "fork_b2" not in path.parts}

    before = others()
    subprocess.run([sys.executable, "-m", "forkrl", "retire", "fork_b2", config], check=True)
    assert costly_jobs(config, layout.summary("fork_b2")) == {"train": 1, "rollout": 1, "evaluate": 1}
    assert others() == before
    assert list(layout.retired.glob("**/*.safetensors"))
