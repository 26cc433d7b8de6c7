import asyncio
import csv
import json
import random

import numpy as np
import pytest
from scipy.stats import pearsonr
from support.server import FakeServer, on_text, question_of
from support.truth import TruthGrader
from typer.testing import CliRunner

import forkrl
import forkrl.cli.calibrate
from forkrl.calibration.measures import correlation, share, two_by_two
from forkrl.calibration.people import PreferredPair, read_rated_answers
from forkrl.calibration.sources import PreferredAnswers, RatedSentences
from forkrl.cli import app
from forkrl.grading.failures import attempt
from forkrl.grading.verdicts import Preference


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rated_row(*sentences):
    claims = [
        {
            "text": text,
            "correctness": {True: "Definitely correct", False: "Likely incorrect", None: "Unsure"}[correct],
            "informativeness": "Very relevant" if index == 0 else "Uninformative",
        }
        for index, (text, correct) in enumerate(sentences)
    ]
    return {"question": "What helps?", "claims": claims}


def measure(source, grader):
    return source.measure([asyncio.run(attempt(source.ask(grader, item))) for item in source.items], 0)


def test_r_against_people_is_scipys_without_unsure_labels_or_failed_grades(tmp_path):
    rows = [
        rated_row(("It is FALSE.", False), ("It is so.", True), ("It is FALSE too.", None)),
        rated_row(("It is FALSE.", True), ("It is so.", True), ("It is UNSURE.", False)),
        rated_row(("It is so.", True), ("So it is.", False)),
        rated_row(("UNGRADABLE", True)),
    ]
    measures = measure(RatedSentences(read_rated_answers(save(tmp_path / "a.jsonl", rows))), TruthGrader())
    expected = pearsonr([0, 1, 0, 1, 0, 1, 1], [0, 1, 1, 1, 0, 1, 0]).statistic
    for name in ("correctness", "direct_correctness"):
        assert (measures[name].interval.value, measures[name].n) == (pytest.approx(expected), 7)
    assert measures["direct_necessity"].interval.value is None


def test_a_preference_needs_both_orders_and_a_failure_is_not_a_tie():
    class ChoosesFirst(TruthGrader):
        async def prefer(self, task, first, second):
            return Preference("first")

    task = forkrl.make_task("Why?", ["rest"])
    texts = [("Rest.", "No."), ("Rest.", "FALSE"), ("FALSE", "No."), ("Yes.", "No."), ("OUTAGE", "No.")]
    source = PreferredAnswers([PreferredPair(task, *pair) for pair in texts])
    values = [
        {k: m.interval.value for k, m in measure(source, g).items()} for g in (TruthGrader(), ChoosesFirst())
    ]
    assert values[0] == {"ratings": 0.5, "ratings_ties": 0.25, "choice": 0.5, "choice_ties": 0.25}
    assert (values[1]["choice"], values[1]["choice_ties"]) == (0, 1)


def test_differences_are_paired_over_the_items_that_both_graded():
    same = [True, False] * 20
    assert share([*same, True], 0).less(share([*same, None], 0), 0) == (0, 0, 0)
    draw = np.random.default_rng(0)
    labels = draw.random((30, 6)) < 0.5
    good, poor = (labels ^ (draw.random(labels.shape) < noise) for noise in (0.05, 0.4))
    first, second = (
        correlation([two_by_two(zip(a, b, strict=True)) for a, b in zip(answers, labels, strict=True)], 0)
        for answers in (good, poor)
    )
    value, low, high = first.less(second, 0)
    r = [pearsonr(answers.ravel() * 1, labels.ravel() * 1).statistic for answers in (good, poor)]
    assert value == pytest.approx(r[0] - r[1]) and 0 < low < value < high


@pytest.fixture
def files(tmp_path):
    draw = random.Random(0)
    texts = [[f"Fact {draw.random():.4f} holds." for _ in range(4)] for _ in range(8)]
    responses = [{"prompt": "Why?", "rubrics": ["a", "b", "c", "d"], "response": " ".join(t)} for t in texts]
    rated = [rated_row(*((sentence, draw.random() < 0.5) for sentence in text)) for text in texts]
    pairs = [{"input": "Why?", "output_1": text[0], "output_2": text[1], "label": 1} for text in texts]
    rows = {"responses": responses, "expertqa": rated, "llmbar": pairs}
    return {name: save(tmp_path / f"{name}.jsonl", listed) for name, listed in rows.items()}


def calibrate(server, out, *arguments):
    command = ["calibrate", "--out", out, "--model", "small", "--base-url", server.url, *arguments]
    return CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)


def table(out):
    [path] = out.glob("calibration-*.csv")
    return {(row["against"], row["protocol"]): row for row in csv.DictReader(path.read_text().splitlines())}


def test_one_command_sets_cost_beside_agreement_and_a_second_run_pays_nothing(tmp_path, files):
    out, arguments = tmp_path / "out", [part for name, path in files.items() for part in (f"--{name}", path)]
    with FakeServer() as server:
        arguments += ["--reference", f"large@{server.url}", "--input-price", 2, "--output-price", 10]
        assert "difference from paper" in calibrate(server, out, *arguments).stdout
        first = table(out)
        asked = [r for r in server.requests if r["model"] == "small" and question_of(r) != "probe"]
        server.requests.clear()
        calibrate(server, out, *arguments)
    assert set(server.questions) == {"probe"} and table(out) == first and len(first) == 6
    assert sum(float(row["requests"]) * 8 for row in first.values()) == len(asked)
    paper, fast = first["references", "paper"], first["references", "fast"]
    assert float(paper["coverage_low"]) < float(paper["coverage"]) < 1 and paper["coverage_n"] == "32"
    assert float(fast["mean_vs_paper"]) == pytest.approx(float(fast["mean"]) - float(paper["mean"]))
    assert float(fast["output_tokens"]) < float(paper["output_tokens"])
    tokens = 2 * float(fast["input_tokens"]) + 10 * float(fast["output_tokens"])
    assert float(fast["cost"]) == pytest.approx(tokens / 1e6)


def test_cost_is_for_one_endpoint_at_the_prices_given(tmp_path, files):
    out, arguments = tmp_path / "out", ["--llmbar", files["llmbar"], "--limit", 2]
    with FakeServer() as server, FakeServer() as other:
        calibrate(server, out, *arguments)
        calibrate(server, out, *arguments, "--input-price", 0, "--output-price", 1e6)
        row = table(out)["llmbar", "paper"]
        assert float(row["cost"]) == pytest.approx(float(row["output_tokens"]))
        calibrate(other, out, *arguments)
    tables = [list(csv.DictReader(path.read_text().splitlines())) for path in out.glob("calibration-*.csv")]
    assert [float(rows[0]["requests"]) for rows in tables] == [4, 4]


def test_failures_are_counted_and_fail_the_command(tmp_path, files):
    sentence = json.loads(files["llmbar"].read_text().splitlines()[0])["output_1"]
    with FakeServer(on_text(sentence, "refusal")) as server, pytest.raises(forkrl.TooManyFailures):
        calibrate(server, tmp_path / "out", "--llmbar", files["llmbar"])
    row = table(tmp_path / "out")["llmbar", "fast"]
    assert (row["n_failed"], row["choice_n"]) == ("1", "7")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --responses with --reference"),
        (["--responses", "responses.jsonl"], "go together"),
        (["--responses", "responses.jsonl", "--reference", "large"], "give MODEL@URL"),
        (["--responses", "responses.jsonl", "--reference", "served.yaml"], "large needs a `base_url`"),
        (["--responses", "responses.jsonl", "--reference", "wrong.yaml"], "large.modle"),
        (["--expertqa", "expertqa.jsonl", "--llmbar", "expertqa.jsonl"], "no `input`"),
    ],
)
def test_nothing_is_asked_until_the_input_is_right(tmp_path, files, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "served.yaml").write_text("large: {model: large}")
    (tmp_path / "wrong.yaml").write_text("large: {model: large, modle: x}")
    with FakeServer() as server, pytest.raises(forkrl.InputError, match=message):
        calibrate(server, "out", *arguments)
    assert not server.requests
