import csv
import io
import json
import re
from pathlib import Path

import duckdb
import pytest
from pytest import approx
from support.results import last_evaluation, stored
from support.store import synthetic_store, write
from typer.testing import CliRunner

import forkrl.cli.results
import forkrl.cli.sql  # noqa: F401
from forkrl.cli import app
from forkrl.errors import InputError
from forkrl.store.schemas import FORMAT_VERSION, SCHEMAS
from forkrl.store.views import connect

DOCS = (Path(__file__).parents[2] / "docs/tables.md").read_text(encoding="utf-8")
*QUERIES, PLAIN = re.findall(r"```sql\n(.*?)```", DOCS, re.DOTALL)
TEXT = '=cmd|"x", [bold]y[/bold] :smile:\n\x1b[2J 漢字'


def forkrl_(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def sql(tmp_path):
    write(tmp_path, "responses", response_id="r", text=TEXT, step=-1)
    return lambda *arguments, **options: forkrl_("sql", "--results", tmp_path, *arguments, **options)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return synthetic_store(tmp_path_factory.mktemp("project") / "results", study="demo", failure_rate=0.1)


@pytest.fixture(scope="module")
def views(demo):
    with connect(demo.layout.root) as connection:
        yield connection


def test_json_is_exact_and_valid(sql):
    query = "select text, step, step, 'nan'::double as x, [1.5] as y, date '2020-01-02' as z from responses"
    expected = {"text": TEXT, "step": -1, "step_": -1, "x": None, "y": [1.5], "z": "2020-01-02"}
    assert json.loads(sql(query, "--format", "json").stdout) == [expected]
    assert json.loads(sql("from scores", "--format", "json").stdout) == []


def test_csv_has_every_row_and_no_formula(sql):
    output = sql("-", "--format", "csv", input="select text, step, run from responses, range(3000)").stdout
    assert list(csv.reader(io.StringIO(output))) == [
        ["text", "step", "run"],
        *[[f"'{TEXT}", "-1", ""]] * 3000,
    ]


def test_a_table_shows_text_as_text_and_says_when_it_is_cut(sql):
    shown = sql("select text, 2 / 3 from responses, range(5)", "--max-rows", 2)
    assert shown.stdout.count("[bold]y[/bold] :smile:") == shown.stdout.count("0.667") == 2
    assert "\x1b" not in shown.stdout and r"\x1b[2J" in shown.stdout
    assert "first 2 rows" in shown.stderr


def test_with_no_query_it_lists_the_views_even_outside_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listed = {row["view"]: row["columns"] for row in json.loads(forkrl_("sql", "--format", "json").stdout)}
    assert listed.keys() == {*SCHEMAS, "graded", "evaluated", "comparisons", "summary"}
    assert listed["units"] == ", ".join(SCHEMAS["units"].names)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("from sumary", 'Did you mean "summary"'),
        ("selec 1", "syntax error"),
        ("-- nothing", "query is empty"),
    ],
)
def test_a_bad_query_gets_a_message(sql, query, message):
    with pytest.raises(InputError, match=message):
        sql("--", query)


def test_the_default_is_the_study_of_the_default_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="give --results"):
        forkrl_("sql", "select 1")
    Path("config").mkdir()
    Path("config/config.yaml").write_text("study: mine")
    with pytest.raises(InputError, match="no folder at results/mine"):
        forkrl_("sql", "select 1")
    Path("results/mine").mkdir(parents=True)
    with pytest.raises(InputError, match="no tables yet"):
        forkrl_("sql", "select 1")
    write(Path("results/mine"), "runs", run="only-run")
    assert "only-run" in forkrl_("sql", "from runs").stdout


def test_the_stages_write_only_what_is_named(demo):
    forkrl_("stage", "result", demo.layout.snapshot, "--name", "table_cost", "--name", "table_selection")
    assert {file.stem for file in demo.layout.tables.iterdir()} == {"cost", "selection"}
    forkrl_("stage", "summary", demo.layout.snapshot, "--run", "fork")
    assert demo.layout.summary("fork").read_text().startswith("## Run fork")


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_each_query_in_the_docs_finds_rows(views, query):
    rows = views.execute(query).fetchall()
    assert rows and all(any(value is not None for value in column) for column in zip(*rows, strict=True))


def test_plain_duckdb_lists_the_sentences_that_lost_precision(demo, monkeypatch):
    monkeypatch.chdir(demo.results.parent)
    lost = [row[0] for row in duckdb.connect().execute(PLAIN).fetchall()]
    scores = [row for row in stored(last_evaluation(demo, "fork"), "scores") if row["method"] == "direct"]
    for score in (score for score in scores if score["status"] == "ok"):
        assert lost.count(score["response_id"]) == approx(score["n_units"] * (1 - score["precision"]))
    assert lost


def test_the_docs_list_every_column(views):
    assert len(QUERIES) >= 12 and f"format version {FORMAT_VERSION}" in DOCS
    for table, schema in SCHEMAS.items():
        (line,) = re.findall(rf"^\| `{table}` \|.*", DOCS, re.MULTILINE)
        assert re.findall(r"`(\w+)`", line.split("|")[3]) == schema.names, f"update {table} in docs/tables.md"
