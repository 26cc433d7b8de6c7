"""Whatever a server sends, the readers give an answer that fits the schema, or a `GradeFailure`."""

import json

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from forkrl.grading.chat import shapes
from forkrl.grading.chat.replies import read_answer, read_reply, status_failure
from forkrl.grading.failures import GradeFailure, GraderError

SHAPE = shapes.record(
    threshold=shapes.number(0.01, 2),
    units=shapes.in_rows(shapes.array(shapes.integer(0, 9), 0, 3), 6),
    label=shapes.choice("C", "I"),
)
GOOD = '{"threshold":0.5,"units":{"A":[[1],[],[2,3],[0],[]],"B":[[9]]},"label":"C"}'
VALIDATOR = jsonschema.Draft202012Validator(json.loads(SHAPE.json_schema))
KEYS = st.sampled_from(["choices", "message", "content", "usage", "refusal", "threshold", "units", "A", "B"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.just(GOOD),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
PIECES = st.sampled_from(
    [*'[]{},:"-.e019 \t\n\x00\ud800', "", "NaN", "true", "1e999", "<think>", "</think>", "[" * 999]
)
seeded = settings(max_examples=250, derandomize=True, deadline=None, database=None)


def outcome(body):
    try:
        answer, text = read_answer(read_reply(json.dumps(body)), SHAPE)
    except GradeFailure as failure:
        assert failure.detail.isprintable() and len(failure.detail) < 500
        return failure.status
    VALIDATOR.validate(json.loads(text))
    assert len(answer["units"]) == 6 and 0 < answer["threshold"] <= 2
    return "ok"


def completion(content, **fields):
    return {"choices": [{"message": {"content": content}, "finish_reason": "stop", **fields}]}


def test_the_unchanged_reply_is_read():
    assert outcome(completion(GOOD)) == "ok"
    assert outcome(completion(GOOD, finish_reason="abort")) == "outage"


@seeded
@given(st.lists(st.tuples(st.integers(0, len(GOOD)), st.integers(0, 3), PIECES), min_size=1, max_size=3))
def test_damaged_answers(edits):
    text = GOOD
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    outcome(completion(text))


@seeded
@given(JSON)
def test_any_json_at_any_level(value):
    outcome(value)
    outcome(completion(value))
    outcome(completion(json.dumps(value)))
    outcome(completion(GOOD) | {"usage": value})
    assert outcome(completion(GOOD, finish_reason="length") | {"extra": value}) == "cut_reply"


@seeded
@given(st.integers(300, 599), st.text())
def test_any_status_has_an_outcome(status, body):
    failure = status_failure(status, body, "the server")
    assert isinstance(failure, GradeFailure if status >= 500 else GradeFailure | GraderError)
    assert str(failure).isprintable()
