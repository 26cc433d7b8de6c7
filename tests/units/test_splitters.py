import pytest

from forkrl.errors import InputError
from forkrl.units import final_answer, first_copies, keep_spans, opens_thinking, split_spans, split_units


def pairs(units):
    return [(unit.context, unit.text) for unit in units]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ice floats. Why? Air!", ["Ice floats.", "Why?", "Air!"]),
        ("1. It is type 2. Take vitamin D. Rest.", ["1. It is type 2. Take vitamin D. Rest."]),
        ("Ask Dr. Oh.", ["Ask Dr.", "Oh."]),
        ("A wrapped\r\nline", ["A wrapped", "line"]),
        ("```\na = 1\nb = 2\n```\n---", ["a = 1", "b = 2"]),
        ("冰会浮。铁会沉！", ["冰会浮。", "铁会沉！"]),
        ("word " * 200 + "end", ["word " * 200 + "end"]),
        ("**Bold**\n# Iron floats\nIron floats:", ["**Bold**"]),
    ],
)
def test_paper_follows_the_authors_rule(text, expected):
    assert [unit.text for unit in split_units(text, "paper")] == expected


def test_paper_puts_no_bound_on_context():
    heading = "# " + "word " * 50 + "end"
    assert pairs(split_units(f"{heading}\nIce floats. So do:\n- corks", "paper")) == [
        (heading, "Ice floats."),
        ("So do:", "- corks"),
    ]


def test_lines_gives_each_non_empty_line():
    assert pairs(split_units("# Sea\r\n\n  One. Two. \n- three", "lines")) == [
        ("", "# Sea"),
        ("", "One. Two."),
        ("", "- three"),
    ]


def test_a_grader_chooses_among_all_spans():
    text = "# Iron sinks\nHere is more. Ice floats."
    spans = split_spans(text)
    assert [span.text for span in spans] == ["Iron sinks", "Here is more.", "Ice floats."]
    assert pairs(keep_spans(text, spans, [True, False, True])) == [
        ("", "Iron sinks"),
        ("Here is more.", "Ice floats."),
    ]


def test_a_grader_cannot_hide_more_than_the_bound():
    text = "This one has six words here. " * 6
    spans = split_spans(text)
    assert len(keep_spans(text, spans, [False] * 5 + [True])) == 3
    assert keep_spans(text, spans, [False] * 6) == spans


@pytest.mark.parametrize(("splitter", "message"), [("model", "need a grader"), ("words", "no splitter")])
def test_a_splitter_that_cannot_run_is_refused(splitter, message):
    with pytest.raises(InputError, match=message):
        split_units("Ice floats.", splitter)


def test_copies_are_found_through_case_spacing_and_emphasis():
    text = "Ice melts. Tin bends.\n# Again\n- ICE  melts\n- **Tin** bends!\n- Ice me\u00adlts.\n- Ice."
    assert first_copies(split_units(text)) == [0, 1, 0, 1, 0, 5]


def test_signs_and_operators_tell_units_apart():
    lines = ["x < 2", "x > 2", "x = -2", "x = 2", "x = 2!", "x = 2*3", "x = 23", "x = 2.3"]
    assert first_copies(split_units("\n".join(lines), "lines")) == list(range(len(lines)))


@pytest.mark.parametrize(
    ("text", "opened", "answer"),
    [
        ("Ice floats.", False, "Ice floats."),
        ("\n<think>Hm.</think>\n\nIce floats.", False, "Ice floats."),
        ("<think>Ice floats.", False, ""),
        ("Hm.</think>Ice floats.", True, "Ice floats."),
        ("Ice floats.", True, ""),
        ("Ice floats. <think>Iron too.</think>", False, "Ice floats. <think>Iron too.</think>"),
        ("<think>a</think>b</think>c", False, "b</think>c"),
    ],
)
def test_only_leading_thinking_is_dropped(text, opened, answer):
    assert final_answer(text, opened=opened) == answer


def test_a_template_opens_thinking_only_at_its_end():
    assert opens_thinking("<|assistant|>\n<think>\n")
    assert not opens_thinking("<|assistant|>\n<think>\n\n</think>\n\n")
    assert not opens_thinking("<|user|>What is <think>?<|assistant|>")
