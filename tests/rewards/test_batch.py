import asyncio
from dataclasses import replace

import pytest
from support.truth import TruthGrader

import forkrl
from forkrl import limits
from forkrl.grading.failures import GradeFailure, GraderError, TooManyFailures
from forkrl.grading.verdicts import Usage
from forkrl.rewards import Group, RewardSettings, build_reward
from forkrl.rewards.batch import score_groups
from forkrl.rewards.metrics import StepMetrics

TASK = forkrl.make_task("What helps a cold?", ["rest", "water", "honey", "steam"])
ONE, TWO = "Get rest.", "Get rest. Drink water. Colds pass. They do."


def score(name, *groups, grader=None, group=None, **options):
    reward = build_reward(RewardSettings(reward=name), grader or TruthGrader())
    groups = [replace(group or Group(TASK, ()), texts=tuple(texts)) for texts in groups]
    return asyncio.run(score_groups(reward, groups, **options))


def summary(group):
    return [(scored.reward, scored.status) for scored in group]


def test_the_failure_rules():
    huge = "x" * (limits.MAX_RESPONSE_CHARS + 1)
    mixed, other, lost = score(
        "standard",
        [TWO, ONE, "UNGRADABLE", "OUTAGE", huge],
        [TWO, "", "UNGRADABLE"],
        ["UNGRADABLE", "OUTAGE"],
    )
    assert summary(mixed) == [
        (0.5, "ok"), (0.25, "ok"), (0.25, "bad_reply"), (None, "outage"), (0.25, "over_limit")
    ]  # fmt: skip
    assert summary(other) == [(0.5, "ok"), (0, "empty"), (0, "bad_reply")]
    assert summary(lost) == [(None, "bad_reply"), (None, "outage")]
    assert mixed[2].grade is None and mixed[2].outcomes == {None: mixed[2].failure}


def test_a_failed_elicitation_gives_no_reward_in_place_of_another_reward():
    class WritesNothing(TruthGrader):
        async def elicit_unit_criteria(self, *arguments):
            return ()

    grader = WritesNothing()
    assert summary(score("online_criteria", [ONE, TWO], grader=grader)[0]) == [(None, "bad_reply")] * 2
    assert not grader.asked


@pytest.mark.parametrize("name", ["holistic", "online_rubrics", "reweighted", "offline_criteria"])
def test_a_reward_refuses_a_prompt_that_was_not_prepared(name):
    with pytest.raises(forkrl.InputError, match="needs a column"):
        score(name, [ONE])


class Hangs(TruthGrader):
    cancelled = 0

    async def review(self, task, response, verdicts, credits, *, thorough=False):
        if "HANG" in response.text or thorough:
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled += 1
        return await super().review(task, response, verdicts, credits)


def test_the_deadline_fails_only_what_is_still_open():
    grader = Hangs()
    [group] = score("fork", [ONE, "Get rest. HANG.", TWO], grader=grader, deadline=0.3, log_sample=3)
    assert summary(group) == [(0.4, "ok"), (0.4, "timeout"), (0.5, "ok")]
    assert grader.cancelled == 2


def test_no_response_waits_for_another():
    class Relay(TruthGrader):
        reviewed = asyncio.Event()

        async def coverage(self, task, response, **options):
            if response.text == TWO:
                await self.reviewed.wait()
            return await super().coverage(task, response)

        async def review(self, *arguments, **options):
            self.reviewed.set()
            return await super().review(*arguments, **options)

    assert summary(score("fork", [TWO, ONE], grader=Relay(), deadline=20)[0]) == [(0.5, "ok"), (0.4, "ok")]


def test_a_grader_that_cannot_work_stops_everything_at_once():
    class WrongKey(Hangs):
        async def coverage(self, task, response, **options):
            if response.text == ONE:
                raise GraderError("wrong key")
            return await super().coverage(task, response)

    grader = WrongKey()
    with pytest.raises(GraderError, match="wrong key"):
        score("fork", ["Get rest. HANG."], [ONE], grader=grader)
    assert grader.cancelled == 1


@pytest.mark.parametrize("name", ["standard", "fork", "generic_criteria"])
@pytest.mark.parametrize("trouble", ["fails", "disagrees"])
def test_the_log_sample_never_changes_a_reward(name, trouble):
    class Fickle(TruthGrader):
        async def review(self, *arguments, thorough=False):
            if thorough and trouble == "fails":
                raise GradeFailure("bad_reply", "no")
            review = await super().review(*arguments, thorough=thorough)
            return replace(review, threshold=9) if thorough else review

    [sampled] = score(name, [ONE, TWO], grader=Fickle(), log_sample=2)
    assert summary(sampled) == summary(score(name, [ONE, TWO])[0])
    if name == "fork":
        assert [scored.outcomes["credit"].f1 for scored in sampled] == [s.reward for s in sampled]


@pytest.mark.parametrize(
    ("name", "methods"),
    [("standard", ["credit"]), ("fork", ["credit"]), ("holistic", ["credit"]),
     ("generic_criteria", ["direct", "credit"])],
)  # fmt: skip
def test_the_log_sample_gets_the_whole_chain_and_no_second_coverage(name, methods):
    grader, texts = TruthGrader(), [f"{TWO} Take {n} FALSE pills." for n in range(6)]
    [group] = score(name, texts, grader=grader, group=Group(TASK, (), baselines=(ONE,)), log_sample=2)
    sample = [scored for scored in group if scored.sampled]
    assert len(sample) == 2 and grader.asked["coverage"] == (2 if name == "holistic" else 6)
    for scored in sample:
        assert list(scored.outcomes) == methods
        assert [unit.correctness for unit in scored.outcomes["credit"].units] == ["correct"] * 4 + [
            "incorrect"
        ]


def test_a_steps_figures_add_across_ranks_and_leave_failures_out_of_scores():
    first, second = score("fork", [ONE, TWO, "UNGRADABLE"], ["", ""])
    usage = [Usage("g", "m", "q", 100, 75, 5, 1.0, "ok"), Usage("g", "m", "q", 900, None, 5, 1.0, "ok")]
    added = StepMetrics.of([first], [True, False, False], usage) + StepMetrics.of([second], [False, False])
    assert added.figures() == pytest.approx(
        {
            "reward": 0.9 / 4, "recall": 0.75 / 4, "precision": 1.5 / 4, "n_precision": 4, "n_chars": 62 / 5,
            "words_per_unit": 11 / 6, "failure_rate": 0.2, "cut_rate": 0.2, "flat_group_rate": 0.5,
            "cache_hit_rate": 0.75, "failed_n_chars": 10,
        }
    )  # fmt: skip
    added.check(0.2)
    with pytest.raises(TooManyFailures, match=r"1 of 5 grades failed \(1 bad_reply\)"):
        added.check()


def test_empty_responses_do_not_skew_a_figure_that_only_the_sample_measures():
    groups = score("holistic", [TWO, "", "", ""], group=Group(TASK, (), baselines=(ONE,)))
    figures = StepMetrics.of(groups).figures()
    assert (figures["recall"], figures["precision"], figures["reward"]) == (None, None, 0.25)
