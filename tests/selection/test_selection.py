import json

import numpy as np
import pytest
from scipy.stats import pearsonr
from support.studies import study_config

from forkrl.config.load import parse_study
from forkrl.errors import ForkrlError
from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import CriterionVerdict, Grade, Response, UnitVerdict
from forkrl.selection import agreement
from forkrl.stages.selection import select
from forkrl.store.files import read_rows
from forkrl.store.rows import GRADE_TABLES, Prompt, Rollout, Tables
from forkrl.task import Criterion, Message, Task
from forkrl.units import split_units

RESPONSES, CRITERIA, UNITS = 40, 5, 3
TEXT = "Rest helps. Water helps. Salt helps."
RESPONSE = Response(TEXT, tuple(split_units(TEXT)))
TASK = Task("p", (Message("user", "What helps?"),), tuple(Criterion(f"c{n}", 1.0) for n in range(CRITERIA)))
SHAPES = {
    "coverage": (RESPONSES, CRITERIA),
    "attribution": (RESPONSES, CRITERIA, UNITS),
    "necessity": (RESPONSES, UNITS),
    "correctness": (RESPONSES, UNITS),
}


def verdicts(seed, error_rate):
    truth, noise = np.random.default_rng(0), np.random.default_rng(seed)
    return {
        k: (truth.random(shape) < 0.6) ^ (noise.random(shape) < error_rate) for k, shape in SHAPES.items()
    }


def grades(table):
    return [
        Grade(
            TASK,
            RESPONSE,
            tuple(
                CriterionVerdict(bool(m), tuple(np.flatnonzero(u).tolist()) if m else None)
                for m, u in zip(met, units, strict=True)
            ),
            "credit",
            tuple(
                UnitVerdict(bool(n), "correct" if c else "incorrect")
                for n, c in zip(necessary, correct, strict=True)
            ),
        )
        for met, units, necessary, correct in zip(*table.values(), strict=True)
    ]


REFERENCES = {f"ref{n}": verdicts(n, 0.1) for n in (1, 2, 3)}


def by_scipy(candidate):
    votes = {kind: np.array([table[kind] for table in REFERENCES.values()]) for kind in SHAPES}
    majority = {kind: votes[kind].sum(axis=0) >= 2 for kind in SHAPES}
    voting = votes["coverage"][..., None]
    lead = 2 * (votes["attribution"] & voting).sum(axis=0) - voting.sum(axis=0)
    majority["attribution"] = lead > 0
    compared = {kind: np.ones(shape, bool) for kind, shape in SHAPES.items()}
    compared["attribution"] = (majority["coverage"] & candidate["coverage"])[..., None] & (lead != 0)
    r = {
        k: pearsonr(candidate[k][rows] * 1.0, majority[k][rows] * 1.0).statistic
        for k, rows in compared.items()
    }
    return {**r, "mean": np.mean(list(r.values()))}


def run_selection(folder, candidates):
    outcomes = {**candidates, **{name: grades(table) for name, table in REFERENCES.items()}}
    config = study_config(
        folder,
        graders={name: {"model": name} for name in outcomes},
        selection={"candidates": list(candidates), "references": list(REFERENCES)},
        training={"grader": None},
    )
    study = parse_study(config)
    prompts, responses = Tables(), Tables()
    prompts.add_prompt(Prompt(TASK, "words", "train"))
    prompts.write(study.layout.data("words"))
    rollouts = [Rollout.named("base", "selection", 0, "p", n, TEXT, "stop") for n in range(RESPONSES)]
    for rollout in rollouts:
        responses.add_rollout(rollout, RESPONSE.units)
    responses.write(study.layout.sampled)
    for name, graded in outcomes.items():
        tables = Tables(*GRADE_TABLES)
        for rollout, outcome in zip(rollouts, graded, strict=True):
            tables.add_grades(rollout, name, {"credit": outcome})
        tables.write(study.layout.judged(name))
    select(study)
    return json.loads(study.layout.selected.read_text())["grader"], read_rows(
        study.layout.selection, "selection"
    )


def test_the_correlations_and_the_winner_are_scipys(tmp_path):
    tables = {"poor": verdicts(4, 0.4), "good": verdicts(5, 0.1), "fair": verdicts(6, 0.25)}
    winner, rows = run_selection(tmp_path, {name: grades(table) for name, table in tables.items()})
    expected = {name: by_scipy(table) for name, table in tables.items()}
    assert winner == max(expected, key=lambda name: expected[name]["mean"]) == "good"
    assert len(rows) == 15
    for row in rows:
        assert row["r"] == pytest.approx(expected[row["grader"]][row["judgment"]])
        assert row["r_low"] < row["r"] < row["r_high"]
        assert row["selected"] == (row["grader"] == "good")


def constant():
    return grades({**verdicts(5, 0), "correctness": np.ones(SHAPES["correctness"], bool)})


def test_a_constant_or_failing_candidate_cannot_win(tmp_path):
    failing = [*[GradeFailure("bad_reply", "no JSON")] * 3, *grades(verdicts(5, 0))[3:]]
    candidates = {"constant": constant(), "failing": failing, "poor": grades(verdicts(4, 0.4))}
    assert run_selection(tmp_path, candidates)[0] == "poor"


def test_selection_fails_when_no_candidate_has_an_r(tmp_path):
    with pytest.raises(ForkrlError, match=r"(?s)no candidate can be selected.*no r for: correctness"):
        run_selection(tmp_path, {"constant": constant()})


def test_a_judgment_that_the_references_never_vary_on_is_left_out_of_the_mean():
    *kinds, mean = agreement(grades(verdicts(6, 0.25)), [constant()])
    assert kinds[3].r is None
    assert mean.r == pytest.approx(np.mean([kind.r for kind in kinds[:3]]))


def test_a_failed_reference_sides_with_no_one():
    first, second = grades(REFERENCES["ref1"]), grades(REFERENCES["ref2"])
    coverage = agreement(first, [first, second, [GradeFailure("outage", "down")] * RESPONSES])[0]
    assert coverage.n == (REFERENCES["ref1"]["coverage"] == REFERENCES["ref2"]["coverage"]).sum()
