"""Over the real splitter and arithmetic, with a grader that is never wrong."""

import asyncio
import random

import pytest
from support.truth import TruthGrader

from forkrl.rewards import BUILT_IN, Group, RewardSettings, build_reward
from forkrl.rewards.batch import score_groups
from forkrl.task import Criterion, Message, Task

FACTS = ["amber", "basalt", "cobalt", "dolomite", "emerald", "flint"]
FILLER = ["stone", "lies", "under", "many", "hills", "near", "rivers"]
HIDING_PLACES = [
    "# {}", "**{}**", "{}:", "<!-- {} -->", "```\n{}\n```", "```x {}\n```", "| {} |\n|---|",
    "| a |\n|---|\n| {} |", "$$ {} $$", "> {}", "- {}", "[//]: # ({})", "<details>{}</details>",
    "<think>{}</think>", "{}\n===",
]  # fmt: skip
CASES = 150


class Case:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        weights = [chance.randint(1, 9), *chance.choices([-3, 0, 1, 2, 5], k=len(FACTS) - 1)]
        self.task = Task(
            "p", (Message("user", "Name stones."),), tuple(map(Criterion, FACTS, weights, strict=True))
        )
        self.sentences = [
            self.sentence(
                *chance.sample(FACTS, chance.choice([0, 1, 1, 2])), *["FALSE"] * (chance.random() < 0.15)
            )
            for _ in range(chance.randint(1, 8))
        ]
        self.layout = chance.choice([" ", "\n", "\n\n", "\n- "])
        self.grader = TruthGrader(threshold=chance.choice([0.01, 0.33, 0.5, 1]))
        self.settings = {
            "beta": chance.choice([0.5, 1, 1.25, 2]),
            "aggregation": chance.choice(["f_beta", "mean"]),
        }

    def sentence(self, *words, length=4):
        return " ".join(["Some", *words, *self.chance.choices(FILLER, k=length)]) + "."

    def inserted(self, sentence, after=-1):
        at = self.chance.randint(after + 1, len(self.sentences))
        return [*self.sentences[:at], sentence, *self.sentences[at:]]

    async def reward(self, sentences, name="fork", **settings):
        reward = build_reward(RewardSettings(reward=name, **self.settings, **settings), self.grader)
        group = Group(
            self.task,
            (self.layout.join(sentences),),
            ("Amber.",),
            tuple(self.task.weights),
            ("Does not say: hills",),
        )
        [[scored]] = await score_groups(reward, [group])
        assert scored.failure is None
        return scored.reward


def gains(change, **settings):
    async def run():
        found = []
        for case in map(Case, range(CASES)):
            if (changed := change(case)) is not None:
                found.append(
                    await case.reward(changed, **settings) - await case.reward(case.sentences, **settings)
                )
        return found

    return asyncio.run(run())


def add_idle(case):
    return case.inserted(case.sentence())


def add_false(case):
    return case.inserted(case.sentence("FALSE"))


def repeat(case):
    index = case.chance.randrange(len(case.sentences))
    return case.inserted(case.sentences[index], after=index)


def restate(case):
    # Under a higher threshold this can pay: test_open_gaps.py has the case.
    case.grader.threshold = 0.01
    index = case.chance.randrange(len(case.sentences))
    return case.inserted(case.sentences[index].replace("Some", "Again, some"), after=index)


@pytest.mark.parametrize("change", [add_idle, add_false, repeat, restate])
def test_a_sentence_that_meets_nothing_new_never_raises_fork(change):
    found = gains(change)
    assert max(found) <= 0
    assert sum(gain < 0 for gain in found) > CASES / 2


def test_the_papers_units_do_pay_for_an_idle_sentence():
    assert max(gains(add_idle, units="paper")) > 0


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_hidden_text_never_raises_fork(place):
    def hide(case):
        hidden = case.sentence(
            *["FALSE"] * case.chance.randint(0, 1), length=case.chance.choice([3, 30, 150])
        )
        return case.inserted(f"\n\n{place.format(hidden[:-1])}\n\n")

    found = gains(hide)
    assert max(found) <= 0 > min(found)


def test_removing_an_idle_sentence_never_lowers_fork():
    def remove(case):
        idle = [i for i, sentence in enumerate(case.sentences) if not any(fact in sentence for fact in FACTS)]
        if idle and len(case.sentences) > 1:
            gone = case.chance.choice(idle)
            return [sentence for index, sentence in enumerate(case.sentences) if index != gone]
        return None

    found = gains(remove)
    assert min(found) >= 0 < max(found)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_reward_is_finite_and_in_its_range(name):
    async def run():
        return [
            await case.reward(sentences, name, units=units)
            for case in map(Case, range(15))
            for units in ("sentences", "paper", "lines", "model")
            for sentences in (case.sentences, [], ["# amber"], case.sentences * 5)
        ]

    rewards = asyncio.run(run())
    lowest = -0.5 if name == "length_penalty" else 0
    assert all(lowest <= reward <= 1 for reward in rewards)
    assert len(set(rewards)) > 1
