"""Every question that a chat grader answers, asked about one small task."""

import asyncio

from forkrl.grading import chain
from forkrl.grading.verdicts import CriterionVerdict, Response
from forkrl.task import Criterion, Message, Task
from forkrl.units import split_spans, split_units

TASK = Task(
    "burn",
    (Message("user", "How do I treat a small burn?"),),
    (
        Criterion("Says to cool the burn under running water.", 3),
        Criterion("Says to cover the burn loosely.", 2),
        Criterion("Says when to see a doctor.", 2),
        Criterion("Says to take off rings near the burn.", 1),
        Criterion("Mentions a painkiller.", 1),
        Criterion("Recommends putting ice on the burn.", -2),
    ),
    reference="Cool a burn with running water for twenty minutes.",
)
TEXT = (
    "## First aid\n\nHold the burn under cool water. Take off any rings. Cover it with cling film.\n\n"
    "- Paracetamol eases the pain.\n- See a doctor if it blisters.\n\nI hope this helps!"
)
OTHER = "Put butter on it."
KINDS = ["presence"] * 5 + ["absence"]


def response_of(text):
    return Response(text, tuple(split_units(text)))


RESPONSE = response_of(TEXT)
MET = [CriterionVerdict(index < 2, reason="It says so.") for index in range(6)]
ATTRIBUTED = [CriterionVerdict(True, (0,)), CriterionVerdict(True, (1, 2)), *MET[2:]]
CREDITS = [1, 0.5, 0.5, 0, 0, 0]

QUESTIONS = {
    "probe": lambda grader: grader.probe(),
    "coverage": lambda grader: grader.coverage(TASK, RESPONSE, attribute=True),
    "attribution": lambda grader: grader.attribution(TASK, RESPONSE, MET),
    "review": lambda grader: grader.review(TASK, RESPONSE, ATTRIBUTED, CREDITS, thorough=True),
    "label_units": lambda grader: grader.label_units(TASK, RESPONSE),
    "label_units_by_criteria": lambda grader: grader.label_units(TASK, RESPONSE, ["It is a step to take."]),
    "rate": lambda grader: grader.rate(TASK, TEXT, OTHER),
    "rate_for_training": lambda grader: grader.rate(TASK, TEXT, OTHER, for_training=True),
    "prefer": lambda grader: grader.prefer(TASK, TEXT, OTHER),
    "type_criteria": lambda grader: grader.type_criteria(TASK),
    "reweight": lambda grader: grader.reweight(TASK, KINDS),
    "elicit_criteria": lambda grader: grader.elicit_criteria(TASK, [TEXT], [OTHER]),
    "elicit_unit_criteria": lambda grader: grader.elicit_unit_criteria(TASK, [TEXT], [OTHER]),
    "choose_units": lambda grader: grader.choose_units(TASK, split_spans(TEXT)),
    "coverage_one_by_one": lambda grader: grader.coverage_one_by_one(TASK, TEXT),
    "coverage_levels": lambda grader: grader.coverage_levels(TASK, TEXT),
}


def credit(grader, text=TEXT, task=TASK, thorough=False):
    return chain.grade_credit(grader, task, response_of(text), thorough=thorough)


def cover(grader, text=TEXT, task=TASK):
    return asyncio.run(grader.coverage(task, response_of(text)))
