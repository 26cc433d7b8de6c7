"""Each reward on cases worked out by hand, under the rules in TruthGrader's docstring."""

import asyncio
import math
import random
from dataclasses import replace

import pytest
from support.truth import TruthGrader

from forkrl.grading.chain import grade_credit, read_response
from forkrl.grading.verdicts import Ratings
from forkrl.rewards import BUILT_IN, Group, RewardSettings, build_reward
from forkrl.rewards.batch import score_groups
from forkrl.rewards.recall import UNIVERSAL_CRITERIA
from forkrl.task import Criterion, Message, Task

TASK = Task(
    "cold",
    (Message("user", "What helps a cold?"),),
    (Criterion("rest", 5), Criterion("water", 3), Criterion("honey", 2), Criterion("antibiotics", -6)),
)
# Recall is (5 + 3 + 6) / 16 = 7/8. Of four units, two supply a criterion and the second of them is idle.
ANSWER = "Get some rest. Drink IDLE water. Colds are common. They pass."
PREPARED = Group(
    TASK, (), baselines=("Get rest.",), weights=(5, 3, 2, -12), unit_criteria=("Does not say: IDLE",)
)


def rewards(name, *texts, group=PREPARED, grader=None, log_sample=0, **settings):
    reward = build_reward(RewardSettings(reward=name, **settings), grader or TruthGrader())
    [scored] = asyncio.run(score_groups(reward, [replace(group, texts=texts)], log_sample=log_sample))
    return [item.reward for item in scored]


@pytest.mark.parametrize(
    ("name", "settings", "text", "expected"),
    [
        ("standard", {}, ANSWER, 7 / 8),
        ("standard", {}, "Get rest and antibiotics.", 5 / 16),
        # Two more criteria, each as heavy as the penalty of 6.
        ("universal", {}, ANSWER, 14 / 28),
        ("universal", {}, f"{ANSWER} {UNIVERSAL_CRITERIA[0]}", 20 / 28),
        ("reweighted", {}, ANSWER, 20 / 22),
        ("reweighted", {}, "Get rest and antibiotics.", 5 / 22),
        ("online_rubrics", {}, ANSWER, 14 / 17),
        ("online_rubrics", {}, f"{ANSWER} Elicited.", 15 / 17),
        ("holistic", {}, ANSWER, 1),
        ("holistic", {}, "Drink water.", 0.5),
        ("holistic", {}, "Colds pass.", 0),
        # P = 1/2
        ("generic_criteria", {}, ANSWER, 7 / 11),
        ("generic_criteria", {"units": "lines"}, ANSWER, 14 / 15),
        # P = 1/4
        ("offline_criteria", {}, ANSWER, 7 / 18),
        ("online_criteria", {}, ANSWER, 7 / 18),
        ("fork", {}, ANSWER, 7 / 11),
        ("fork", {}, ANSWER.replace("IDLE", "FALSE"), 7 / 18),
        ("fork", {"beta": 2}, ANSWER, 35 / 46),
        ("fork", {"aggregation": "mean"}, ANSWER, 11 / 16),
        # The grader takes the first of five spans for a heading.
        ("fork", {"units": "model"}, f"This ORGANISES it. {ANSWER}", 7 / 11),
        ("length_penalty", {"penalty": 0.25, "penalty_chars": 122}, ANSWER, 7 / 8 - 1 / 8),
    ],
)
def test_value(name, settings, text, expected):
    assert rewards(name, text, **settings) == [pytest.approx(expected)]


def test_the_papers_worked_example():
    rubric = (Criterion("rest", 0.45), Criterion("water", 0.35), Criterion("honey", 0.2))
    group = Group(replace(TASK, criteria=rubric), ())
    text = "Take rest and honey. Take rest and water. Colds are common. They pass."
    assert rewards("fork", text, group=group, grader=TruthGrader(threshold=1)) == [pytest.approx(2 / 3)]
    assert rewards("standard", text, group=group) == [1]


def test_added_criteria_stay_out_of_reported_recall():
    reward = build_reward(RewardSettings(reward="universal"), TruthGrader())
    [[scored]] = asyncio.run(score_groups(reward, [Group(TASK, (ANSWER,))]))
    assert (scored.reward, scored.grade.recall) == (0.5, 7 / 8)
    assert [c.weight for c in scored.group.task.criteria if c.added] == [6, 6]


def test_holistic_balances_the_order_and_gives_a_biased_grader_no_advantage():
    class PrefersFirst(TruthGrader):
        async def rate(self, task, first, second, *, for_training=False):
            return Ratings({"overall": 7}, {"overall": 1})

    steps = [
        rewards(
            "holistic", "One.", "Two.", "Three.", group=replace(PREPARED, step=step), grader=PrefersFirst()
        )
        for step in (1, 2)
    ]
    assert sorted(steps) == [[0, 0, 0], [1, 1, 1]]
    assert [rewards("holistic", ANSWER, group=replace(PREPARED, step=step)) for step in (1, 2)] == [[1], [1]]


def random_texts(count):
    pieces = [
        "Get rest.", "Drink water.", "Take honey and water.", "Take antibiotics.", "Honey is FALSE.", "IDLE.",
        "Rest is UNSURE.", "Colds pass.", "\n\n# Care\n\n", "\n- ", "Do this:\n", "\n```\nrest\n```\n", "",
    ]  # fmt: skip
    draw = random.Random(0)
    return [" ".join(draw.choices(pieces, k=draw.randrange(9))) for _ in range(count)]


@pytest.mark.parametrize("units", ["sentences", "paper", "lines", "model"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_reward_is_finite_in_range_and_blind_to_the_log_sample(name, units):
    texts = random_texts(40)
    values = rewards(name, *texts, units=units)
    for text, value in zip(texts, values, strict=True):
        lowest = -0.5 * len(text) / 8000 if name == "length_penalty" else 0
        assert math.isfinite(value) and lowest <= value <= 1
    assert len(set(values)) > 2
    assert rewards(name, *texts, units=units, log_sample=len(texts)) == values


@pytest.mark.parametrize("aggregation", ["f_beta", "mean"])
def test_skipping_needless_questions_changes_no_reward(aggregation):
    texts, lean, full = random_texts(200), TruthGrader(threshold=0.5), TruthGrader(threshold=0.5)

    async def ask_everything(text):
        grade = await grade_credit(full, TASK, await read_response(full, TASK, text), thorough=True)
        p, r = grade.precision, grade.recall
        return (p + r) / 2 if aggregation == "mean" else 2 * p * r / (p + r) if p + r else 0

    expected = [asyncio.run(ask_everything(text)) for text in texts]
    assert rewards("fork", *texts, grader=lean, aggregation=aggregation) == pytest.approx(expected)
    assert lean.asked["review"] < lean.asked["coverage"] < full.asked["coverage"] == full.asked["review"]


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("standard", {"coverage": 2}),
        ("fork", {"coverage": 2, "attribution": 2, "review": 1}),
        ("holistic", {"rate": 2}),
        ("online_rubrics", {"elicit_criteria": 1, "coverage": 2}),
        ("online_criteria", {"elicit_unit_criteria": 1, "coverage": 2, "label_units": 2}),
    ],
)
def test_identical_and_empty_responses_cost_nothing_more(name, asked):
    grader = TruthGrader()
    first, _, second, empty, blank = rewards(name, ANSWER, "Colds pass.", ANSWER, "", " \n", grader=grader)
    assert (first, empty, blank) == (second, 0, 0)
    assert grader.asked == asked


def test_a_group_of_empty_responses_elicits_nothing():
    grader = TruthGrader()
    assert rewards("online_criteria", "", "\n", grader=grader, log_sample=2) == [0, 0]
    assert not grader.asked
