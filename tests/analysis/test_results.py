import shutil

import numpy as np
import pytest
from pytest import approx
from support.results import csv_row, csv_rows, last_evaluation, rendered, rewrite, stored
from support.store import CONFIG, synthetic_store

from forkrl.analysis.catalogue import results
from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.report.plots.pareto import front
from forkrl.report.results import build
from forkrl.stages.summary import write_summary
from forkrl.store.views import connect

MEDICAL = {"data": {"medical": {"source": "rubrichub_medical"}}}


def reconfigured(study, **changes):
    return Study.model_validate({**study.model_dump(), **changes})


def lines(plot, panel):
    return {line.get_label(): line.get_xydata() for line in plot.figure.axes[panel].lines}


def test_a_small_study_writes_every_file_with_its_note(tmp_path):
    note = r"Costs $5, or $\nonsense{6}$."
    study = synthetic_store(tmp_path, note=note)
    files = [file for result in build(study) for file in result.files]
    assert sorted(files) == sorted([*study.layout.tables.iterdir(), *study.layout.figures.iterdir()])
    starts = {".pdf": b"%PDF", ".png": b"\x89PNG", ".md": b"## ", ".tex": b"% Needs", ".csv": b""}
    assert all(file.read_bytes().startswith(starts[file.suffix]) for file in files)
    assert all(r"Costs \$5" in file.read_text() for file in files if file.suffix in (".md", ".tex"))


def test_the_summary_view_and_the_tables_give_the_same_intervals(tmp_path):
    study = synthetic_store(tmp_path, **MEDICAL, failure_rate=0.15)
    table = rendered(study, "table_medical")["table_medical"]
    with connect(study.layout.root) as connection:
        summary = connection.sql("from summary where grader = 'reference'").to_arrow_table().to_pylist()
    assert [row["reward"] for row in summary] == ["base", "fork", "standard"]
    for row in summary:
        for measure in ("recall", "precision", "f1", "win_rate", "n_chars"):
            for column in (measure, f"{measure}_low", f"{measure}_high"):
                assert csv_row(table, run=row["run"])[column] == approx(row[column])


def test_only_what_the_config_names_is_shown(study):
    fewer = reconfigured(study, runs={"fork": {"reward": "fork"}}, seeds=[0], **MEDICAL)
    shown = rendered(fewer, "table_medical", "table_cost", "table_failures")
    assert {(row["run"], row["grader"]) for row in csv_rows(shown["table_medical"])} == {
        ("base", "reference"),
        ("fork", "reference"),
    }
    assert {row["run"] for row in csv_rows(shown["table_cost"])} == {"fork", None}
    assert sum(row["n_responses"] for row in csv_rows(shown["table_failures"], stage="train")) == 64
    assert sum(row["n_responses"] for row in csv_rows(shown["table_failures"], stage="evaluation")) == 140


@pytest.mark.parametrize("name", ["table_aggregation", "table_failures", "table_cost", "table_agreement"])
def test_a_result_is_the_same_alone_as_among_others(study, tables, name):
    assert rendered(study, name)[name].markdown() == tables[name].markdown()


def test_the_length_penalty_is_marked_as_ours(tables):
    table = tables["table_medical"]
    assert "| short (ours) |" in table.markdown() and "short (ours) &" in table.latex()
    assert csv_row(table, split="test", run="short")["origin"] == "ours"


def test_each_run_is_compared_with_the_standard_run_on_its_own_data(tmp_path):
    data = {name: {"path": name, "also_test_on": ["c"] * (name != "c")} for name in "abc"}
    runs = {
        f"{reward}_{on}": {"reward": reward, "data": on} for on in "ab" for reward in ("standard", "fork")
    }
    table = rendered(synthetic_store(tmp_path, data=data, runs=runs), "table_c")["table_c"]
    compared = {
        row["run"]: [on for on in "ab" if row[f"f1_vs_standard_{on}"] is not None] for row in csv_rows(table)
    }
    assert compared == {
        "base": ["a", "b"],
        "standard_a": [],
        "fork_a": ["a"],
        "standard_b": [],
        "fork_b": ["b"],
    }


def test_a_grader_that_cannot_compare_gets_no_win_rate(tmp_path):
    graders = {name: {"kind": "nli", "model": name} for name in CONFIG["graders"]}
    study = synthetic_store(tmp_path, **MEDICAL, graders=graders)
    assert not {"table_judges", "table_quality", "table_presence"} & {
        result.name for result in results(study)
    }
    shown = rendered(study, "table_medical", "figure_pareto")
    assert shown["table_medical"].blocks()[0].header == [
        "Policy",
        "Recall",
        "Precision",
        "F1",
        "Characters",
        "Failed",
    ]
    fork = csv_row(shown["table_medical"], run="fork")
    assert lines(shown["figure_pareto"], 0)["fork"][0] == approx(
        [fork["recall"] * 100, fork["precision"] * 100]
    )


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_when_every_grade_fails_no_table_has_a_score(tmp_path):
    study = synthetic_store(tmp_path, failure_rate=2, compare_with_paper=True)
    shown = rendered(study)
    fork = shown["table_healthbench"].blocks()[0].rows[2]
    assert [cell.replace("\N{EN DASH}", "-") for cell in fork[:6]] == ["fork", *"---", *["- (12 failed)"] * 2]
    assert fork[-1] == "12"
    assert all("nan" not in table.csv() for name, table in shown.items() if name.startswith("table"))
    assert "no grade or only ties: base, standard, fork" in shown["figure_pareto"].notes[-1]
    assert "not measured" in [text.get_text() for text in shown["figure_checkpoints"].figure.axes[0].texts]
    with connect(study.layout.root) as connection:
        found = connection.sql(
            "select distinct recall, f1_low, win_rate, win_rate_low, n_failed from summary"
        )
        assert found.fetchall() == [(None, None, None, None, 12)]


def test_an_official_mean_below_zero_is_clipped_and_an_empty_response_satisfies_nothing(tmp_path):
    study = synthetic_store(tmp_path, failure_rate=0)
    scores = [-1.0] * 9 + [1.0] * 3
    rewrite(
        last_evaluation(study, "fork", "healthbench"),
        "official_scores",
        lambda rows: [row | {"score": score} for row, score in zip(rows, scores, strict=True)],
    )
    empty = {"recall": 0, "precision": 0, "f1": 0, "n_chars": 0, "status": "empty"}
    rewrite(last_evaluation(study, "fork"), "scores", lambda rows: [row | empty for row in rows])
    rewrite(last_evaluation(study, "fork"), "criterion_grades", lambda rows: [])
    shown = rendered(study, "table_healthbench", "table_presence")
    row = csv_row(shown["table_healthbench"], run="fork")
    assert (row["official_score"], row["official_score_low"]) == (0, 0)
    row = csv_row(shown["table_presence"], run="fork")
    assert (row["presence"], row["absence"], row["absence_failed"]) == (0, 0, 0)


def test_a_difference_leaves_out_a_prompt_that_either_side_failed_on(tmp_path):
    study = synthetic_store(tmp_path, **MEDICAL, failure_rate=0)
    for run, first, rest in (("standard", 1.0, 0.2), ("fork", None, 0.5)):
        rewrite(
            last_evaluation(study, run),
            "scores",
            lambda rows, first=first, rest=rest: [
                rows[0] | {"recall": first},
                *(r | {"recall": rest} for r in rows[1:]),
            ],
        )
    row = csv_row(rendered(study, "table_medical")["table_medical"], run="fork")
    assert (row["recall"], row["recall_vs_standard"], row["recall_vs_standard_low"]) == approx(
        (0.5, 0.3, 0.3)
    )


@pytest.mark.parametrize("change", [lambda rows: rows[1:], lambda rows: [rows[0], *rows], lambda rows: []])
def test_an_evaluation_that_does_not_cover_the_prompts_is_refused(tmp_path, change):
    study = synthetic_store(tmp_path, **MEDICAL)
    rewrite(last_evaluation(study, "fork"), "scores", change)
    with pytest.raises(InputError, match=r"run fork at step 4 has \d+ grades on medical, 12 test prompts"):
        build(study, "table_medical")
    assert not study.layout.tables.exists()


def test_a_runs_summary_needs_no_other_run(tmp_path):
    study = synthetic_store(tmp_path, seeds=[0, 1])
    shutil.rmtree(study.layout.run("standard"))
    (last_evaluation(study, "fork") / "scores.parquet").write_text("half written")
    write_summary(study, "fork-seed1")
    text = study.layout.summary("fork-seed1").read_text()
    scores = [
        row for row in stored(last_evaluation(study, "fork-seed1"), "scores") if row["method"] == "direct"
    ]
    recall = np.mean([row["recall"] for row in scores if row["status"] == "ok"])
    assert f"| fork-seed1 | {recall * 100:.1f} [" in text
    assert "healthbench" in text and "| base |" in text and study.note in text


def test_figures_draw_the_stored_numbers(study, tables):
    shown = rendered(study, "figure_training", "figure_checkpoints", "figure_pareto", "figure_removal")
    runs = ("fork", "fork-seed1")
    recalls = [[row["recall"] for row in stored(study.layout.training(run), "steps")] for run in runs]
    assert lines(shown["figure_training"], 1)["fork"][:, 1] == approx(np.mean(recalls, axis=0) * 100)

    def on_the_curve(runs, step):
        rows = [
            row for run in runs for row in stored(study.layout.evaluation(run, "medical", "large"), "scores")
        ]
        rows = [r for r in rows if f"/{step}/medical-test" in r["response_id"] and r["method"] == "direct"]
        return step, 100 * np.mean([row["precision"] for row in rows if row["status"] == "ok"])

    expected = [on_the_curve(["base"], 0), on_the_curve(runs, 2), on_the_curve(runs, 4)]
    assert lines(shown["figure_checkpoints"], 1)["fork"] == approx(np.array(expected))
    for panel, name in enumerate(("table_medical", "table_control")):
        row = csv_row(tables[name], split="test", run="fork")
        assert lines(shown["figure_pareto"], panel)["fork"][0] == approx(
            [row["recall"] * 100, row["win_rate"] * 100]
        )
    row = csv_row(tables["table_removal"], removed=0.4)
    assert lines(shown["figure_removal"], 0)["By credit"][4] == approx([40, row["credit"] * 100])


def test_the_pareto_front():
    assert front([(3, 1), (1, 3), (2, 2), (2, 1), (1, 1), (2, 2)]) == [(1, 3), (2, 2), (3, 1)]
