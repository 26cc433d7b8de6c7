import asyncio

import pytest

from forkrl.grading.chain import grade_credit, grade_direct, grade_recall, read_response
from forkrl.grading.failures import GraderError
from forkrl.grading.nli import NliGrader
from forkrl.grading.nli.pairs import PairPool, Relation
from forkrl.task import Criterion, Message, Task

LIGHT, WATER = "Plants need light.", "Plants need water."
REFERENCE = "Plants are green."


class Scripted:
    """A premise entails what it contains. A text with FALSE in it contradicts the reference."""

    def __init__(self, special):
        self.special = special
        self.asked = []

    def relate(self, pairs):
        self.asked += pairs
        return [
            self.special.get(pair)
            or Relation(
                pair.hypothesis.rstrip(".") in pair.premise,
                pair.premise == REFERENCE and "FALSE" in pair.hypothesis,
            )
            for pair in pairs
        ]


def grade(text, method=grade_direct, special=None, weights=(1, 1), **options):
    criteria = tuple(map(Criterion, (LIGHT, WATER), weights, strict=True))
    task = Task("plants", (Message("user", "What do plants need?"),), criteria, REFERENCE)
    model = Scripted(special or {})
    grader = NliGrader("nli", PairPool(lambda: model))

    async def run():
        return await method(grader, task, await read_response(grader, task, text), **options)

    return asyncio.run(run()), model.asked


@pytest.mark.parametrize("method", [grade_credit, grade_direct])
def test_padding_and_a_reworded_repeat_cost_precision(method):
    graded, _ = grade(f"{LIGHT} I hope this helps. Again, {LIGHT} {WATER}", method)
    assert graded.recall == 1
    assert [unit.necessary for unit in graded.units] == [True, False, False, True]
    assert [unit.repeat for unit in graded.units] == [False, False, True, False]
    assert graded.precision == 0.5


def test_a_fact_spread_over_three_units_earns_no_credit_but_its_first_is_directly_necessary():
    text = f"{LIGHT} Yes, {LIGHT} Again, {LIGHT}"
    assert grade(text, grade_credit)[0].precision == 0
    assert grade(text, grade_direct)[0].precision == pytest.approx(1 / 3)


@pytest.mark.parametrize("method", [grade_credit, grade_direct])
def test_a_unit_that_contradicts_the_reference_keeps_its_recall_but_not_its_precision(method):
    graded, _ = grade(f"Plants need light and FALSE things. {WATER}", method)
    assert (graded.recall, graded.precision) == (1, 0.5)
    assert REFERENCE in graded.units[0].reason


def test_a_false_heading_spoils_every_unit_under_it_and_no_other():
    hidden = {(REFERENCE, f"FALSE claim {fact}"): Relation(0, 0.1) for fact in (LIGHT, WATER)}
    graded, _ = grade(f"# FALSE claim\n\n{LIGHT} {WATER}\n\n# More\n\nThey grow.", special=hidden)
    assert [unit.correctness for unit in graded.units] == ["incorrect", "incorrect", "correct"]


def test_contradicting_a_criterion_counts_only_when_the_unit_speaks_of_it():
    special = {(text, WATER): Relation(0, 0.99) for text in (LIGHT, "Water kills them.")}
    graded, _ = grade(f"{LIGHT} Water kills them.", special=special)
    assert [unit.correctness for unit in graded.units] == ["correct", "incorrect"]


@pytest.mark.parametrize(
    ("text", "entails", "met"),
    [
        ("Plants need many things.", 0.8, False),
        ("Plants need watering.", 0.8, True),
        ("Plants need watering.", 0.4, False),
        ("They must drink.", 0.95, True),
    ],
)
@pytest.mark.parametrize("method", [grade_recall, grade_credit])
def test_a_unit_without_the_criterions_own_words_must_surely_entail_it(method, text, entails, met):
    graded, _ = grade(text, method, {(text, WATER): Relation(entails, 0)})
    assert graded.criteria[1].met is met


def test_one_fact_does_not_vouch_for_a_run_on_sentence():
    padding = ", ".join(["and many other nice things besides"] * 6)
    graded, _ = grade(f"Plants need light, {padding}.")
    assert [unit.correctness for unit in graded.units] == ["uncertain"]
    assert (graded.recall, graded.precision) == (0.5, 0)


def test_meeting_a_negative_criterion_loses_recall_and_makes_no_unit_necessary():
    graded, _ = grade(f"{LIGHT} {WATER}", weights=(1, -1))
    assert (graded.recall, graded.precision) == (0.5, 0.5)


def test_recall_alone_asks_less_and_gives_the_same_verdicts():
    text = f"Hello there. {LIGHT} It is so. {WATER}"
    (quick, few), (full, many) = grade(text, grade_recall), grade(text, grade_recall, attribute=True)
    assert [verdict.met for verdict in quick.criteria] == [verdict.met for verdict in full.criteria]
    assert (len(few), len(many)) == (2, 8)


def test_unit_criteria_are_refused():
    with pytest.raises(GraderError, match="use a chat grader"):
        grade(LIGHT, unit_criteria=["It is short."])
