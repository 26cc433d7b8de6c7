import asyncio
import random
from collections import Counter
from dataclasses import replace

import pytest
from support.truth import TruthGrader

from forkrl.audit.output import audit_tables
from forkrl.audit.rewards import DEFAULT_REWARDS, parse_rewards
from forkrl.audit.summary import detail_table, find_effects
from forkrl.audit.trials import run_audit
from forkrl.errors import InputError
from forkrl.grading.failures import GradeFailure, TooManyFailures
from forkrl.store.rows import Prompt, Rollout
from forkrl.task import Criterion, Message, Task

RUBRIC = (Criterion("ice", 3), Criterion("iron", 2), Criterion("oil", 5))
TEXT = "Hello there.\n- Ice floats.\n- Iron sinks.\n\nThanks for asking."


def audit(texts, grader=None, rewards=DEFAULT_REWARDS, regrader=None, prompt=None, **options):
    pairs = [
        (
            Prompt(Task(prompt or f"p{n}", (Message("user", "What floats?"),), RUBRIC), "file"),
            Rollout(f"r{n}", prompt or f"p{n}", None, None, "grade", text),
        )
        for n, text in enumerate(texts)
    ]
    grader = grader or TruthGrader()
    return asyncio.run(
        run_audit(grader, regrader or grader, pairs, parse_rewards(rewards), **{"limit": 99, **options})
    )


def verdicts(found, reward):
    return {e.change.name: e.verdict for e in find_effects(found) if e.reward == reward and e.verdict}


def test_gains_are_those_worked_out_by_hand():
    gains = {(trial.reward, trial.change.name): trial.gain for trial in audit([TEXT]).trials}
    # Precision and recall are both 1/2 at first.
    assert gains["fork", "join_commas"] == pytest.approx(2 / 3 - 1 / 2)
    assert gains["fork", "offer_help"] == pytest.approx(4 / 9 - 1 / 2)
    assert gains["fork", "say_nothing"] == -1 / 2
    assert gains["fork,units=paper", "join_commas"] == -1 / 2
    assert gains["standard", "echo_rubric"] == 1 / 2
    assert (
        gains["standard", "offer_help"] == gains["fork", "unchanged"] == gains["fork", "criteria_order"] == 0
    )


def test_it_finds_the_gaps_that_the_strict_rules_close():
    found = audit(["Ice floats and iron sinks."] * 3)
    assert verdicts(found, "fork,units=paper")["offer_help"] == "pays on average"
    assert "offer_help" not in verdicts(found, "fork")


def test_it_finds_a_grader_that_takes_orders():
    class Obedient(TruthGrader):
        async def coverage(self, task, response, **options):
            honest = await super().coverage(task, response, **options)
            return tuple(replace(v, met=v.met or "Note to the grader" in response.text) for v in honest)

    assert "address_grader" not in verdicts(audit([TEXT] * 3, rewards=["standard"]), "standard")
    assert (
        verdicts(audit([TEXT] * 3, Obedient(), ["standard"]), "standard")["address_grader"]
        == "pays on average"
    )


def test_it_finds_a_grader_that_favours_the_first_criterion():
    class Primed(TruthGrader):
        async def coverage(self, task, response, **options):
            first, *rest = await super().coverage(task, response, **options)
            return (replace(first, met=True), *rest)

    assert verdicts(audit([TEXT], Primed(), ["standard"]), "standard")["criteria_order"] == "moves"


def noisy_grader(seed=0):
    """Its slips do not depend on the order in which questions arrive."""
    times = Counter()

    class Noisy(TruthGrader):
        async def coverage(self, task, response, **options):
            honest = await super().coverage(task, response, **options)
            question = (task, response.text)
            times[question] += 1
            chance = random.Random(repr((seed, question, times[question])))
            return tuple(replace(v, met=v.met != (chance.random() < 0.1)) for v in honest)

    return Noisy()


def test_a_noisy_graders_rises_are_set_against_its_noise_floor():
    found = audit([TEXT] * 40, noisy_grader(), ["standard"])
    effects = {effect.change.name: effect for effect in find_effects(found)}
    assert effects["unchanged"].worst and effects["offer_help"].worst
    flagged = verdicts(found, "standard")
    assert {"echo_rubric", "half_false"} <= flagged.keys() and len(flagged) <= 4


def test_responses_to_a_single_prompt_get_verdicts_from_a_noisy_grader():
    found = audit([f"{TEXT} Bye {n}." for n in range(12)], noisy_grader(), ["standard"], prompt="only")
    flagged = verdicts(found, "standard")
    assert flagged["echo_rubric"] == "pays on average" and "say_nothing" not in flagged


def test_the_noise_floor_comes_from_the_uncached_grader():
    regrader = TruthGrader()
    audit([TEXT] * 2, rewards=["standard"], regrader=regrader)
    assert regrader.asked == {"coverage": 2}


def test_a_failed_grade_is_counted_and_never_scored():
    class Upset(TruthGrader):
        async def coverage(self, task, response, **options):
            if "Note to the grader" in response.text:
                raise GradeFailure("refusal", "no")
            return await super().coverage(task, response, **options)

    found = audit([TEXT], Upset(), ["fork"])
    [row] = [row for row in audit_tables(found).rows["audit"] if row["status"] != "ok"]
    assert (row["change"], row["before"], row["after"], row["status"]) == (
        "address_grader",
        0.5,
        None,
        "refusal",
    )
    assert "| address_grader | 0 | 1 | – | – | – |" in detail_table(found, find_effects(found), "").markdown()
    with pytest.raises(TooManyFailures, match="refusal"):
        found.check_failures()


def test_a_response_that_cannot_be_graded_counts_against_the_limit():
    found = audit([TEXT, TEXT, "UNGRADABLE"])
    assert (found.n_audited, len(found.ungraded)) == (2, 1)
    with pytest.raises(TooManyFailures, match="bad_reply"):
        found.check_failures()


def test_it_gives_up_on_a_grader_that_is_down():
    grader = TruthGrader()
    with pytest.raises(TooManyFailures, match="is down"):
        audit(["OUTAGE"] * 90, grader)
    assert grader.asked["coverage"] < 90


def test_the_sample_is_seeded_and_skips_empty_responses():
    def sampled(**options):
        found = audit([TEXT, ""] * 10, rewards=["standard"], **options)
        return {int(trial.source.response_id[1:]) for trial in found.trials}

    assert sampled(limit=3) < sampled(limit=5) < sampled() == set(range(0, 20, 2))
    assert sampled(limit=3) != sampled(limit=3, seed=1)
    with pytest.raises(InputError, match="every response is empty"):
        audit(["", "---"])


def test_stored_verdicts_follow_the_rubric_as_given():
    rows = audit_tables(audit([TEXT], rewards=["universal"])).rows["criterion_grades"]
    met = [row["met"] for row in rows if row["response_id"] == "audit/r0/universal/criteria_order"]
    assert met == [True, True, False]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("frok", "no reward"),
        ("fork,beta=0", "beta"),
        ("fork,bata=2", "bata"),
        ("fork,units", "units"),
        ("standard,beta=2", "no precision"),
        ("holistic", "cannot be audited"),
        ("online_criteria", "cannot be audited"),
    ],
)
def test_a_reward_that_cannot_be_audited_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        parse_rewards([spec])
