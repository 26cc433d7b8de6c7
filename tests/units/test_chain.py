import asyncio
from dataclasses import replace

import pytest
from support.truth import TruthGrader

from forkrl import limits
from forkrl.grading.chain import grade_credit, grade_direct, read_response
from forkrl.grading.failures import GradeFailure
from forkrl.task import Criterion, Message, Task

RUBRIC = (Criterion("ice", 0.45), Criterion("iron", 0.35), Criterion("wood", 0.2))


def grade(text, grader=None, *, criteria=RUBRIC, splitter="sentences", method=grade_credit, **options):
    grader, task = grader or TruthGrader(), Task("p", (Message("user", "What floats?"),), criteria)

    async def run():
        return await method(grader, task, await read_response(grader, task, text, splitter), **options)

    return asyncio.run(run())


def test_the_worked_example():
    found = grade("Ice and wood. Ice and iron. Hello. Goodbye.", TruthGrader(threshold=1))
    assert [unit.credit for unit in found.units] == [1.5, 1.5, 0, 0]
    assert (found.precision, found.recall, found.f1) == (0.5, 1, pytest.approx(2 / 3))


@pytest.mark.parametrize("unit", ["Iron FALSE.", "Iron UNSURE.", "\n# FALSE\nIron."])
def test_a_necessary_unit_must_also_pass(unit):
    found = grade(f"Ice floats. {unit}")
    assert [unit.necessary for unit in found.units] == [True, True]
    assert found.precision == 0.5


def test_an_idle_sentence_unlocks_credit_only_under_the_papers_rule():
    bare, padded = "Ice, iron and wood.", "Ice, iron and wood. Hello."
    assert [grade(text, splitter="paper").precision for text in (bare, padded)] == [0, 0.5]
    assert [grade(text).precision for text in (bare, padded)] == [1, 0.5]


class MissesRepeats(TruthGrader):
    async def review(self, *arguments, **options):
        return replace(await super().review(*arguments, **options), repeats=frozenset())

    async def label_units(self, *arguments):
        return tuple(replace(unit, necessary=True) for unit in await super().label_units(*arguments))


@pytest.mark.parametrize("method", [grade_credit, grade_direct])
def test_copies_are_marked_even_if_the_grader_misses_them(method):
    text = "Ice floats. ICE floats! Iron sinks."
    found = grade(text, MissesRepeats(), method=method)
    assert [(unit.necessary, unit.repeat) for unit in found.units] == [
        (True, False),
        (False, True),
        (True, False),
    ]
    assert grade(text, MissesRepeats(), method=method, splitter="paper").precision == 1


def test_copies_do_not_thin_the_first_ones_credit():
    assert [unit.credit for unit in grade("Ice floats. " * 3).units] == [1, 0, 0]


def test_negative_added_and_whole_response_criteria_give_no_credit():
    class Generous(TruthGrader):
        async def attribution(self, task, response, verdicts):
            return tuple(replace(v, units=(0,), whole=index == 0) for index, v in enumerate(verdicts))

    criteria = (
        Criterion("ice", 1),
        Criterion("ice", -1),
        Criterion("ice", 0),
        Criterion("ice", 1, added=True),
    )
    assert grade("Ice.", Generous(), criteria=criteria).units[0].credit == 0
    assert grade("Ice.", Generous(), criteria=(*criteria, Criterion("ice", 1))).units[0].credit == 1


@pytest.mark.parametrize("method", [grade_credit, grade_direct])
def test_an_empty_response_scores_zero_with_no_question(method):
    grader = TruthGrader()
    found = grade(" \n---", grader, criteria=(Criterion("rude", -1),), method=method)
    assert (found.recall, found.precision, found.f1, grader.asked) == (0, 0, 0, {})


def test_nothing_is_reviewed_when_no_unit_has_credit():
    grader = TruthGrader()
    assert grade("Hello.", grader).precision == 0
    assert "review" not in grader.asked
    assert grade("Hello.", grader, thorough=True).units[0].correctness == "correct"


def test_a_missing_label_is_a_failure_not_a_score():
    class Forgetful(TruthGrader):
        async def review(self, *arguments, **options):
            return replace(await super().review(*arguments, **options), labels={})

    with pytest.raises(GradeFailure, match="bad_reply"):
        grade("Ice floats.", Forgetful())


@pytest.mark.parametrize("splitter", ["sentences", "paper", "lines", "model"])
@pytest.mark.parametrize(
    "text", ["a" * (limits.MAX_RESPONSE_CHARS + 1), "Ice.\n" * (limits.MAX_UNITS + 1)], ids=len
)
def test_a_response_over_a_limit_is_refused_before_any_question(text, splitter):
    grader = TruthGrader()
    with pytest.raises(GradeFailure, match="over_limit"):
        grade(text, grader, splitter=splitter)
    assert not grader.asked


def test_the_model_splitter_asks_the_grader():
    found = grade("This ORGANISES. Ice floats.\n# Iron sinks\nWood too.", splitter="model")
    assert [unit.text for unit in found.response.units] == ["Ice floats.", "Iron sinks", "Wood too."]
    assert found.precision == 1
