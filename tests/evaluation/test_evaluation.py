import asyncio

import pytest
from support.studies import study_config
from support.truth import TruthGrader

from forkrl.config.load import parse_study
from forkrl.evaluation import Findings, Item, evaluate
from forkrl.grading.failures import TooManyFailures
from forkrl.stages import evaluate as stage
from forkrl.stages import graders
from forkrl.stages.removal import trace
from forkrl.store.files import read_rows
from forkrl.store.rows import Prompt, Rollout, Tables
from forkrl.task import Criterion, Message, Task


def task(prompt_id="p"):
    criteria = (Criterion("rest", 3.0), Criterion("water", 1.0), Criterion("whisky", -4.0))
    return Task(prompt_id, (Message("user", "What helps?"),), criteria)


def answer(text, run="fork", step=2, prompt_id="p"):
    return Rollout.named(run, "evaluation", step, prompt_id, 0, text, "stop")


def measure(text, **options):
    findings = Findings(Tables())
    asyncio.run(evaluate(TruthGrader(), Item(task(), answer(text), **options), findings))
    return findings.tables.rows


def test_both_methods_share_one_coverage():
    rows = measure("Get rest. Nice day. Drink water, FALSE.", with_credit=True)
    assert [(row["method"], row["recall"], row["precision"]) for row in rows["scores"]] == [
        ("direct", 1, 1 / 3),
        ("credit", 1, 1 / 3),
    ]
    assert [row["units"] for row in rows["criterion_grades"]] == [(0,), (2,), None]


def test_the_winner_is_the_same_side_whichever_is_shown_first():
    rows = measure("Rest and water.", base=answer("Hello.", "base"), judges=("ratings", "choice"))[
        "preferences"
    ]
    assert sorted((row["judge"], row["shown_first"], row["winner"]) for row in rows) == [
        (judge, first, "policy") for judge in ("choice", "ratings") for first in ("base", "policy")
    ]
    rated = [row for row in rows if row["judge"] == "ratings"]
    assert [(row["ratings"]["overall"], row["base_ratings"]["overall"]) for row in rated] == [(6, 4)] * 2


@pytest.mark.parametrize(("benchmark", "score"), [("healthbench", (3 - 4) / 4), ("researchqa", 2 / 3)])
def test_official_scores(benchmark, score):
    [row] = measure("Rest with whisky.", benchmark=benchmark)["official_scores"]
    assert row["score"] == pytest.approx(score)


def test_a_judge_that_is_down_gives_no_tie_and_no_score():
    rows = measure("OUTAGE.", base=answer("Hi.", "base"), judges=("choice",), benchmark="healthbench")
    found = [*rows["scores"], *rows["preferences"], *rows["official_scores"]]
    assert [row["status"] for row in found] == ["outage"] * 4
    assert not any(row.get(column) is not None for row in found for column in ("recall", "winner", "score"))


def test_recall_holds_until_the_needed_units_are_removed():
    idle = [
        f"Filler number {word}." for word in ["one", "two", "three", "four", "five", "six", "seven", "eight"]
    ]
    findings = Findings(Tables())
    asyncio.run(
        trace(TruthGrader(), task(), answer(" ".join(["Get rest.", *idle, "Drink water."])), findings)
    )
    rows = findings.tables.rows["removals"]
    curves = {
        name: [row["recall"] for row in rows if row["ranking"] == name] for name in ("credit", "direct")
    }
    for curve in curves.values():
        assert curve[:9] == [1] * 9
        assert curve[9] in (7 / 8, 5 / 8)
        assert curve[10] == 0


def stored_study(folder, text, **evaluation):
    study = parse_study(study_config(folder, evaluation=evaluation))
    prompts = Tables()
    for prompt_id, in_table in (("table", True), ("curve", False)):
        prompts.add_prompt(Prompt(task(prompt_id), "words", "test", in_table, in_curve=True))
    prompts.write(study.layout.data("words"))
    for step in (1, 2):
        responses = Tables()
        for prompt_id in ("table", "curve"):
            responses.add_rollout(answer(text, "fork", step, prompt_id), ())
        responses.write(study.layout.rollouts("fork", "words") / f"step-{step}")
    return study


@pytest.fixture
def grader(monkeypatch):
    truth = TruthGrader("nli")
    monkeypatch.setattr(graders, "build_grader", lambda *names, **options: truth)
    return truth


def test_no_response_is_graded_twice_and_finished_work_is_kept(tmp_path, grader):
    study = stored_study(tmp_path, "Get rest.", curve_every=1, viewer_prompts=0)
    for _ in range(2):
        asyncio.run(stage.evaluate(study, "fork", "words", "nli"))
        asyncio.run(stage.control(study, "fork", "words"))
    folders = study.layout.evaluation("fork", "words", "nli").iterdir()
    ids = [row["response_id"] for folder in folders for row in read_rows(folder, "scores")]
    assert len(ids) == len(set(ids)) == grader.asked["coverage"] == 4


def test_too_many_failures_stop_the_stage_and_leave_it_unfinished(tmp_path, grader):
    study = stored_study(tmp_path, "OUTAGE.")
    for _ in range(2):
        with pytest.raises(TooManyFailures, match="1 of 1 grades failed"):
            asyncio.run(stage.evaluate(study, "fork", "words", "nli"))
