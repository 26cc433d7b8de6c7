import json
from collections import Counter

import pytest
from support.shared import shared_file

from forkrl.calibration.people import read_preferred_pairs, read_rated_answers
from forkrl.errors import InputError

CLAIM = {"text": "Rest helps.", "correctness": "Probably correct", "informativeness": "Uninformative"}
PAIR = {"input": "Why?", "output_1": "One.", "output_2": "Two.", "label": 2}


def save(tmp_path, *rows):
    path = tmp_path / "labels.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_expertqa_is_read_whole():
    answers = read_rated_answers(shared_file("data/expertqa_val.jsonl"))
    assert len(answers) == 217
    assert Counter(label for a in answers for label in a.correct) == {True: 1034, False: 67, None: 136}
    assert Counter(label for a in answers for label in a.informative) == {True: 1035, False: 197, None: 5}
    assert all(a.response.text[u.start : u.end] == u.text for a in answers for u in a.response.units)


def test_llmbar_is_read_whole():
    path = shared_file("data/llmbar_natural.json")
    preferred = [row[f"output_{row['label']}"] for row in json.loads(path.read_text())]
    assert [pair.preferred for pair in read_preferred_pairs(path)] == preferred


def test_answers_nested_by_system_read_as_flat_ones(tmp_path):
    claim = {
        "claim_string": "Rest helps.",
        "correctness": " probably CORRECT",
        "informativeness": "Uninformative",
    }
    nested = {"question": "Why?", "answers": {"system": {"answer_string": "Rest helps.", "claims": [claim]}}}
    first, second = read_rated_answers(save(tmp_path, nested, {"question": "Why?", "claims": [CLAIM]}))
    assert first == second and (first.correct, first.informative) == ((True,), (False,))


@pytest.mark.parametrize(
    ("read", "row", "message"),
    [
        (read_preferred_pairs, PAIR | {"label": 0}, "line 1: `label` is '0': write 1 or 2"),
        (read_preferred_pairs, PAIR | {"label": True}, "write 1 or 2"),
        (read_preferred_pairs, PAIR | {"output_2": None}, "no `output_2`"),
        (read_preferred_pairs, {"question": "Why?", "claims": [CLAIM]}, "no `input`"),
        (read_rated_answers, PAIR, "no `question`"),
        (read_rated_answers, {"question": "Why?", "claims": ["Rest."]}, "a claim must be an object"),
        (read_rated_answers, {"question": "Why?", "claims": [{"text": "Rest."}]}, "needs `correctness`"),
        (read_rated_answers, {"question": "?", "claims": [CLAIM | {"correctness": 4}]}, "definitely correct"),
        (read_rated_answers, {"question": "Why?", "claims": []}, "no labelled rows"),
    ],
)
def test_a_label_is_never_guessed(tmp_path, read, row, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, row))
