import json
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from support.server import FakeServer, on_text
from support.shared import shared_file

from forkrl import limits
from forkrl.scoring import recall
from forkrl.store.outfolder import claim_folder

ANSWER = "Drink water. Rest in the shade. The weather is a common topic."
RUBRIC = [
    {"criterion": "Advises water", "points": 5},
    {"criterion": "Advises rest", "points": 3},
    {"criterion": "Names the shade", "points": 1},
    {"criterion": "Advises alcohol", "points": -4},
]
CHAT = [
    {"role": "user", "content": "I feel hot."},
    {"role": "assistant", "content": "Since when?"},
    {"role": "user", "content": "Since noon. What helps?"},
]


@pytest.fixture
def server():
    with FakeServer() as running:
        yield running


@pytest.fixture
def grade(forkrl, server):
    def run(rows, *options, file="rows.jsonl", **expected):
        Path(file).write_text("".join(json.dumps(row) + "\n" for row in rows))
        server.requests.clear()
        return forkrl(
            "grade", file, "--out", "out", "--base-url", server.url, "--model", "m", *options, **expected
        )

    return run


def rows_of(*responses):
    return [{"prompt": CHAT, "rubrics": RUBRIC, "response": response} for response in responses]


def table(name, folder="out"):
    return pq.read_table(f"{folder}/{name}.parquet").to_pylist()


def assert_recall_follows_from_the_verdicts():
    verdicts = duckdb.sql(
        """select any_value(recall), list(weight), list(met) from 'out/scores.parquet'
        join 'out/responses.parquet' using (response_id)
        join 'out/criterion_grades.parquet' using (response_id)
        join 'out/criteria.parquet' using (prompt_id, criterion) group by response_id"""
    ).fetchall()
    assert [stored for stored, _, _ in verdicts] == pytest.approx([recall(w, met) for _, w, met in verdicts])
    return verdicts


def test_plain_duckdb_finds_the_sentences_that_lost_precision(grade, server):
    done = grade(rows_of(ANSWER, ANSWER, "Sit down. Have a cool drink.", ""))
    scores = table("scores")
    assert [score["status"] for score in scores] == ["ok", "ok", "ok", "empty"]
    assert (scores[3]["recall"], scores[3]["precision"]) == (0, 0)
    assert server.questions.count("coverage") == 2
    assert len(table("usage")) == len(server.requests)
    assert len(assert_recall_follows_from_the_verdicts()) == 3
    lost = duckdb.sql(
        """select any_value(precision), any_value(n_units),
            list(text) filter (not necessary or correctness in ('incorrect', 'uncertain'))
        from 'out/scores.parquet' join 'out/unit_grades.parquet' using (response_id, grader, method)
        join 'out/units.parquet' using (response_id, unit) group by response_id"""
    ).fetchall()
    assert [1 - len(texts or ()) / n for _, n, texts in lost] == pytest.approx([p for p, _, _ in lost])
    assert any(texts for _, _, texts in lost)
    assert "Precision" in done.out
    assert "Drink water." in Path("out/report.html").read_text()


@pytest.mark.parametrize("protocol", ["paper", "fast"])
def test_healthbench_rows_are_graded_once_and_kept_off_the_page(grade, server, protocol):
    rows = pq.read_table(shared_file("data/healthbench_verl.parquet")).to_pylist()
    rows = [{**row, "response": ANSWER} for row in rows if len(row["prompt"]) > 1][:10]
    grade(rows, "--protocol", protocol)
    first = table("scores")
    assert [score["status"] for score in first] == ["ok"] * 10
    assert min(min(weights) for _, weights, _ in assert_recall_follows_from_the_verdicts()) < 0
    assert ("review" in server.questions) == (protocol == "fast")
    is_shown = ANSWER[:12] in Path("out/report.html").read_text()
    assert not is_shown

    grade(rows, "--protocol", protocol)
    assert server.questions == ["probe"]
    assert table("scores") == first
    assert not Path("out/retired").exists()


def test_both_methods_share_one_coverage(grade, server):
    grade(rows_of(ANSWER), "--method", "both", "--no-cache")
    assert sorted(score["method"] for score in table("scores")) == ["credit", "direct"]
    assert server.questions.count("coverage") == 1
    assert not Path("out/cache").exists()


def test_failures_are_null_fail_the_command_and_alone_are_paid_for_again(grade, server):
    rows = rows_of(ANSWER, "Poison.", "x " * limits.MAX_RESPONSE_CHARS)
    server.fault = on_text("Poison", "refusal")
    assert "2 of 3 grades failed" in grade(rows, fails=True).err
    outcomes = [(score["status"], score["recall"] is None) for score in table("scores")]
    assert outcomes == [("ok", False), ("refusal", True), ("over_limit", True)]

    server.fault = None
    grade(rows[:2])
    assert not any("Drink water" in json.dumps(request) for request in server.requests)
    assert [score["status"] for score in table("scores")] == ["ok", "ok"]


def test_a_long_outage_ends_the_command_and_keeps_the_earlier_tables(grade, server):
    grade(rows_of(ANSWER))
    earlier = table("scores")
    server.fault = on_text("Answer number", "503")
    done = grade(rows_of(*(f"Answer number {n}." for n in range(400))), "--retries", 0, fails=True)
    assert "the grader is down" in done.err
    assert len(server.requests) < 300
    assert table("scores") == earlier


def test_other_results_never_replace_earlier_ones(grade):
    grade(rows_of(ANSWER))
    earlier = table("scores")
    assert "out/retired/1" in grade(rows_of("Sit down.", "Stand up.")).err
    assert table("scores", "out/retired/1") == earlier
    assert len(table("scores")) == 2


@pytest.mark.parametrize("name", ["scores.parquet", "report.html", "study.json", "grade.json"])
def test_a_folder_with_anothers_files_is_left_alone(grade, server, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert "was not written by `forkrl grade`" in grade(rows_of(ANSWER), fails=True).err
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [(name, "mine")]
    assert not server.requests


def test_a_folder_has_one_writer(grade):
    with claim_folder(Path("out"), "grade", Path("rows.jsonl")):
        assert "another command is writing" in grade(rows_of(ANSWER), fails=True).err


def test_a_bad_row_stops_the_command_before_anything_is_sent_or_written(grade, server):
    assert "rows.jsonl, line 2" in grade([*rows_of(ANSWER), {"prompt": "Why?"}], fails=True).err
    assert not server.requests
    assert not Path("out").exists()


def test_a_wrong_key_stops_at_the_probe_and_is_written_nowhere(grade, server, monkeypatch):
    server.key = "the-right-secret"
    monkeypatch.setenv("GRADER_KEY", "the-wrong-secret")
    done = grade(rows_of(ANSWER), "--api-key-env", "GRADER_KEY", fails=True)
    assert (server.questions, "401" in done.err, "secret" in done.err) == (["probe"], True, False)
    monkeypatch.setenv("GRADER_KEY", server.key)
    grade(rows_of(ANSWER), "--api-key-env", "GRADER_KEY")
    assert not [path for path in Path("out").rglob("*") if path.is_file() and b"secret" in path.read_bytes()]


def test_the_spending_cap_stops_the_work(grade):
    prices = ("--input-price", 1000, "--output-price", 1000, "--spending-cap", 20)
    assert "cap" in grade(rows_of(*(f"Answer {n}." for n in range(40))), *prices, fails=True).err
    assert 0 < sum(request["cost"] or 0 for request in table("usage")) <= 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--concurrency", 0], "--concurrency"),
        (["--temperature", "warm"], "--temperature"),
        (["--extra-body", "{"], "--extra-body"),
        (["--input-price", -1, "--output-price", 1], "--input-price"),
        (["--spending-cap", 5], "--input-price"),
        (["--nli"], "its only grader flag"),
    ],
)
def test_a_bad_flag_is_named(grade, options, message):
    assert message in grade(rows_of(ANSWER), *options, fails=True).err
