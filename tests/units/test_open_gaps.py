"""What still pays under the paper's definitions, even with a perfect grader. docs/method.md cites these."""

import asyncio

import pytest
from support.truth import TruthGrader

from forkrl.grading.chain import grade_credit, read_response
from forkrl.task import Criterion, Message, Task


def f1(text, facts=("ice", "iron"), threshold=0.01):
    grader = TruthGrader(threshold=threshold)
    task = Task("p", (Message("user", "What floats?"),), tuple(Criterion(fact, 1) for fact in facts))

    async def run():
        return (await grade_credit(grader, task, await read_response(grader, task, text))).f1

    return asyncio.run(run())


def test_padding_inside_a_needed_sentence_is_free_only_up_to_the_bound():
    assert f1("Ice and iron" + " so" * 57) == f1("Ice and iron") == 1
    assert f1("Ice and iron" + " so" * 58) == pytest.approx(2 / 3)
    assert f1("Ice and iron. Hello. Goodbye.") < f1("Ice and iron. Hello, goodbye.")


def test_an_idle_heading_is_free_only_up_to_the_bound():
    assert f1("#" + " so" * 20 + "\nIce and iron") == 1
    assert f1("#" + " so" * 21 + "\nIce and iron") == pytest.approx(2 / 3)


def test_a_false_sentence_pays_if_it_meets_a_new_criterion():
    facts = [f"fact {n:02}" for n in range(31)]
    # Ten criteria in ten sentences, among nineteen: near the precision and recall that the paper reports.
    text = " ".join([*(f"{fact}." for fact in facts[:10]), *(f"Idle {n}." for n in range(9))])
    scores = [f1(text + added, facts) for added in ("", " Fact 30 FALSE.", " Fact 30.")]
    assert scores == pytest.approx([0.400, 0.415, 0.431], abs=5e-4)


def test_more_sentences_for_the_same_facts_dilute_the_idle_ones():
    assert f1("Ice and iron. Hello.") < f1("Ice. Iron. Hello.") == f1("Ice. Ice and iron. Hello.")


def test_thinning_a_false_units_credit_can_free_its_repeat():
    text = "Ice FALSE. Iron FALSE. Ice and iron."
    assert f1(text, threshold=0.5) == 0 < f1(f"{text} Ice again.", threshold=0.5)
