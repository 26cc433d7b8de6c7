import json
import math
import random

import pytest
from support.shared import shared_file

from forkrl.scoring import credits, f_beta, healthbench_score, precision, reaches, recall, researchqa_score


def test_the_worked_example():
    earned = credits([{0, 1}, {1}, {0}], n_units=4)
    assert earned == [1.5, 1.5, 0, 0]
    p = precision([reaches(credit, 1) for credit in earned], [True] * 4)
    r = recall([0.45, 0.35, 0.20], [True] * 3)
    assert (p, r, f_beta(p, r)) == (0.5, 1, pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("met", "expected"), [([1, 0, 0], 1), ([1, 1, 1], 0.6), ([0, 0, 1], 0.4), ([0, 1, 0], 0)]
)
def test_a_negative_criterion_earns_its_weight_when_unmet(met, expected):
    assert recall([6, -4, 0], list(map(bool, met))) == expected


@pytest.mark.parametrize("weights", [[], [0, 0], [1, math.nan], [1, math.inf]])
def test_recall_refuses_weights_that_give_no_share(weights):
    with pytest.raises(ValueError, match="finite"):
        recall(weights, [True] * len(weights))


def test_verdicts_must_match_their_items():
    with pytest.raises(ValueError, match="shorter"):
        recall([1, 1], [True])
    with pytest.raises(ValueError, match="not all among"):
        credits([{-1}], 2)


def test_only_the_papers_rule_skips_a_criterion_matched_to_every_unit():
    assert credits([[0, 1, 1], [], [0]], 2) == [1.5, 0.5]
    assert credits([[0, 1, 1], [], [0]], 2, skip_blanket=True) == [1, 0]


def test_credit_is_compared_at_two_decimals():
    assert reaches(1 / 3, 0.33) and reaches(2 / 3, 0.67) and reaches(sum([0.1] * 10), 1)
    assert not reaches(1 / 3, 0.34) and not reaches(0, 0.001)


def test_beta_above_one_favours_recall():
    assert f_beta(0.5, 1, 2) == pytest.approx(5 / 6)
    assert f_beta(1, 0.5, 2) == pytest.approx(5 / 9)
    assert f_beta(0, 0) == f_beta(0, 1) == precision([], []) == 0


@pytest.mark.parametrize("beta", [0, -1, math.nan, math.inf])
def test_beta_must_be_a_positive_number(beta):
    with pytest.raises(ValueError, match="beta"):
        f_beta(1, 1, beta)


def test_f_beta_lies_between_precision_and_recall():
    chance = random.Random(0)
    for _ in range(2000):
        p, r = chance.random(), chance.random()
        assert min(p, r) - 1e-12 <= f_beta(p, r, 10 ** chance.uniform(-300, 300)) <= max(p, r) + 1e-12


def test_official_scores():
    assert healthbench_score([5, 3, -8], [True, False, True]) == -3 / 8
    assert researchqa_score([1, 3, 5, 5]) == 0.625
    with pytest.raises(ValueError, match="positive points"):
        healthbench_score([-1], [False])


def test_healthbench_scores_are_the_official_harness():
    runs = map(json.loads, shared_file("data/healthbench_scores.jsonl").read_text().splitlines())
    examples = [example for run in runs for example in run["examples"]]
    assert len(examples) == 40
    for example in examples:
        assert healthbench_score(example["points"], example["met"]) == pytest.approx(example["score"])
