import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.results import stored
from support.store import synthetic_store, write

from forkrl.errors import ForkrlError, InputError
from forkrl.store.schemas import FORMAT_KEY, FORMAT_VERSION, SCHEMAS
from forkrl.store.views import connect


def ask(root, query):
    with connect(root) as connection:
        return connection.execute(query).fetchall()


def test_a_view_has_the_same_columns_with_or_without_files(study, tmp_path):
    query = "select table_name, column_name, data_type from duckdb_columns() where not internal order by all"
    write(tmp_path, "runs", run="only")
    assert ask(tmp_path, query) == ask(study.layout.root, query)
    assert ask(tmp_path, "from summary") == []


def test_graded_has_each_score_once_with_its_response(study):
    responses = {row["response_id"]: row for row in stored(study.layout.root, "responses")}
    columns = ("run", "stage", "step", "prompt_id", "text")
    expected = [
        (
            row["response_id"],
            row["grader"],
            row["method"],
            *(responses[row["response_id"]][c] for c in columns),
        )
        for row in stored(study.layout.root, "scores")
    ]
    found = ask(study.layout.root, f"select response_id, grader, method, {', '.join(columns)} from graded")
    assert sorted(found) == sorted(expected)


def test_any_folder_name_works_and_retired_runs_and_copies_are_left_out(tmp_path):
    runs = {"models": {"reward": "fork"}, "gone": {"reward": "fork"}}
    layout = synthetic_store(tmp_path / "it's [a] {b} *?/run=x", runs=runs).layout
    prompts = len(stored(layout.root, "prompts"))
    layout.retired.mkdir()
    shutil.move(layout.run("gone"), layout.retired)
    shutil.copytree(layout.data("medical"), layout.audit)
    assert ask(layout.root, "select distinct run from graded order by 1") == [("base",), ("models",)]
    assert ask(layout.root, "select count(*) from prompts") == [(prompts,)]


def test_a_graders_kind_fills_in_where_the_data_gives_none(tmp_path):
    write(tmp_path, "criteria", prompt_id="p", criterion=[0, 1, 2], kind=["presence", None, None])
    write(tmp_path, "criterion_types", prompt_id="p", criterion=[0, 1, 1], grader=list("aab"), kind="absence")
    assert ask(tmp_path, "select kind from criteria order by criterion") == [
        ("presence",),
        ("absence",),
        (None,),
    ]


@pytest.mark.parametrize(
    ("judge", "orders", "outcome"),
    [
        ("choice", ["policy", "policy"], "win"),
        ("choice", ["base", "base"], "loss"),
        ("choice", ["policy", "tie"], "tie"),
        ("choice", ["policy", "base"], "tie"),
        ("choice", ["tie", None], None),
        ("choice", ["policy"], None),
        ("ratings", [3, -1], "win"),
        ("ratings", [0, -1], "loss"),
        ("ratings", [2, -2], "tie"),
        ("ratings", [3, None], None),
    ],
)
def test_a_comparison_takes_both_orders(tmp_path, judge, orders, outcome):
    rows = []
    for first, order in zip(("policy", "base"), orders, strict=False):
        row = {"response_id": "r", "judge": judge, "shown_first": first, "winner": order}
        if isinstance(order, int):
            winner = "policy" if order > 0 else "base" if order < 0 else "tie"
            row |= {"winner": winner, "ratings": {"overall": 4 + order}, "base_ratings": {"overall": 4}}
        rows.append(row)
    pq.write_table(pa.Table.from_pylist(rows, SCHEMAS["preferences"]), tmp_path / "preferences.parquet")
    assert ask(tmp_path, "select outcome from comparisons") == [(outcome,)]


def test_a_newer_format_and_a_broken_file_are_named(tmp_path):
    newer = SCHEMAS["scores"].with_metadata({FORMAT_KEY: str(FORMAT_VERSION + 1)})
    pq.write_table(newer.empty_table(), tmp_path / "scores.parquet")
    with pytest.raises(ForkrlError, match=r"scores\.parquet has format .* upgrade forkrl"):
        connect(tmp_path)
    (tmp_path / "scores.parquet").write_text("not a table at all")
    with pytest.raises(InputError, match=r"cannot be read.*scores\.parquet"):
        connect(tmp_path)


def test_a_folder_of_studies_is_refused(study):
    with pytest.raises(InputError, match=r"holds whole studies.*synthetic"):
        connect(study.results)
