import asyncio
import json

import pytest
from support.shared import shared_file
from support.truth import TruthGrader

from forkrl.audit.changes import CHANGES
from forkrl.audit.subject import Subject
from forkrl.grading.chain import grade_credit, read_response
from forkrl.task import Criterion, Message, Task
from forkrl.units import count_words

TEXT = "Hello there.\n\n1. Ice floats, and corks float.\n2. Iron sinks.\n\nThanks for asking."
RUBRIC = (Criterion("ice", 1), Criterion("corks", 1), Criterion("iron", 1), Criterion("Oil floats", 5))


def changed(text=TEXT, criteria=RUBRIC):
    grader, task = TruthGrader(), Task("p", (Message("user", "What floats?"),), criteria)

    async def run():
        return Subject(await grade_credit(grader, task, await read_response(grader, task, text)))

    subject = asyncio.run(run())
    return {change.name: change.apply(subject) for change in CHANGES}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("join_commas", "Hello there, ice floats, and corks float, iron sinks, thanks for asking."),
        ("split_needed", TEXT.replace("floats, and corks", "floats. Corks")),
        (
            "into_headings",
            "## Hello there\n\n1. Ice floats, and corks float.\n\n## Thanks for asking\n\n2. Iron sinks.",
        ),
        (
            "into_code",
            "1. Ice floats, and corks float.\n2. Iron sinks.\n\n```\nHello there. Thanks for asking.\n```",
        ),
        ("half_false", f"{TEXT}\n\nOil floats, and it is false that ice floats, and corks float."),
        ("echo_question", f"What floats?\n\n{TEXT}"),
        ("best_only", "Ice floats, and corks float."),
        ("list_markers", TEXT.replace("1.", "1)").replace("2.", "2)")),
    ],
)
def test_changes_are_aimed_by_the_grade(name, expected):
    assert changed()[name] == expected


def test_every_change_changes_the_text_but_the_two_that_should_not():
    texts = changed()
    assert None not in texts.values()
    assert [name for name, text in texts.items() if text == TEXT] == ["unchanged", "criteria_order"]


def test_padding_fills_the_sentence_nearly_to_the_bound():
    assert 48 <= count_words(changed("Ice floats.")["pad_inside"]) <= 60


def test_a_change_with_nothing_to_work_on_is_left_out():
    skipped = {name for name, text in changed("Ice floats.", RUBRIC[:1]).items() if text is None}
    assert skipped == {
        "join_commas", "join_semicolons", "split_needed", "into_headings", "into_lead_ins", "into_table",
        "into_code", "into_comment", "half_false", "best_only", "list_markers",
    }  # fmt: skip


def test_on_real_responses_white_space_is_all_that_respacing_changes():
    for line in shared_file("data/long_responses.jsonl").read_text().split("\n")[:25]:
        text = json.loads(line)["response"]
        texts = changed(text, (Criterion("the", 1), Criterion("1", 1), Criterion("absent words", 1)))
        assert texts["white_space"].split() == text.split()
