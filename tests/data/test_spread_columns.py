import pytest

from forkrl.datasets import read_responses
from forkrl.errors import InputError


def read(tmp_path, text, suffix="csv"):
    (tmp_path / f"rows.{suffix}").write_text(text)
    return read_responses(tmp_path / f"rows.{suffix}")


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ('{"prompt": "Q", "rubrics": ["a", "b"], "points": [5, -3], "response": "x"}', "jsonl"),
        ('{"prompt": "Q", "criteria": ["a", "b"], "weights": [5, -3], "response": "x"}', "jsonl"),
        ('prompt,rubrics,points,response\nQ,"[ ""a"", ""b"" ]","[5, -3]",x\n', "csv"),
    ],
)
def test_points_listed_beside_the_criteria_are_theirs(tmp_path, text, suffix):
    [(prompt, _)] = read(tmp_path, text, suffix)
    assert [(c.text, c.weight) for c in prompt.task.criteria] == [("a", 5), ("b", -3)]


def test_lists_of_unlike_length_are_refused(tmp_path):
    with pytest.raises(InputError, match="2 criteria but 1 points"):
        read(tmp_path, '{"prompt": "Q", "rubrics": ["a", "b"], "points": [5], "response": "x"}', "jsonl")


def test_a_response_in_a_merged_cell_is_refused_but_an_empty_one_is_read(tmp_path):
    header = "prompt,criterion,points,response\n"
    with pytest.raises(InputError, match="repeat it on each"):
        read(tmp_path, header + "Q,A,1,x\nQ,B,2,\nQ,C,-2,\n")
    pairs = read(tmp_path, header + "Q,A,1,x\nQ,B,2,x\nQ,A,1,\nQ,B,2,\n")
    assert [rollout.text for _, rollout in pairs] == ["x", ""]


def test_numbered_rows_share_their_prompt_and_keep_their_numbers(tmp_path):
    pairs = read(tmp_path, 'id,prompt,rubrics,response\n1,Q,"[""a""]",x\n2,Q,"[""a""]",y\n')
    assert [(rollout.prompt_id, rollout.response_id) for _, rollout in pairs] == [("1", "1/0"), ("1", "2/0")]
