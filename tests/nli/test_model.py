import asyncio

import pytest
import torch
from support.tiny import tiny_nli, tiny_policy

from forkrl import cpu
from forkrl.grading.chain import grade_direct, read_response
from forkrl.grading.failures import GraderError
from forkrl.grading.nli import NliGrader
from forkrl.grading.nli.model import EntailmentModel
from forkrl.grading.nli.pairs import Pair, PairPool
from forkrl.grading.settings import NliGraderSettings
from forkrl.task import Criterion, Message, Task


@pytest.fixture(scope="module")
def real():
    return EntailmentModel("cross-encoder/nli-MiniLM2-L6-H768")


@pytest.mark.parametrize(
    ("text", "recall", "precision"),
    [
        ("Plants need sunlight. Plants also need water.", 1, 1),
        ("Plants need sunlight. I hope that this helps.", 0.5, 0.5),
        ("Plants need:\n\n- light\n- water", 1, 1),
        ("Plants need sunlight. Plants do not need water.", 0.5, 0.5),
        ("What do plants need to grow?", 0, 0),
        ("Plants need all the right things to grow well.", 0, 0),
    ],
)
def test_a_real_model_grades_as_a_reader_would(real, text, recall, precision):
    criteria = (Criterion("Plants need light.", 1), Criterion("Plants need water.", 1))
    task = Task("plants", (Message("user", "What do plants need to grow?"),), criteria)
    grader = NliGrader("nli", PairPool(lambda: real))

    async def run():
        return await grade_direct(grader, task, await read_response(grader, task, text))

    graded = asyncio.run(run())
    assert (graded.recall, graded.precision) == (recall, precision)


def test_the_end_of_a_premise_longer_than_the_window_is_read(real, monkeypatch):
    def finds_zebra(inputs):
        assert max(map(len, inputs["input_ids"])) <= 512
        return [("zebra" in real._tokenizer.decode(ids), 0) for ids in inputs["input_ids"]]

    monkeypatch.setattr(real, "_classify", finds_zebra)
    filler = "The meeting is on Monday. " * 300
    premises = [filler, f"{filler} A zebra.", f"A zebra. {filler}"]
    relations = real.relate([Pair(premise, "There is an animal.") for premise in premises])
    assert [relation.entails for relation in relations] == [0, 1, 1]


def test_a_hypothesis_too_long_to_fit_gets_no_verdict(real):
    too_long, short = real.relate([Pair("Ice is cold.", "ice " * 600), Pair("Ice is cold.", "Ice is cold.")])
    assert too_long is None
    assert short.entails > 0.9


def test_a_separator_in_a_response_stays_text(real):
    tokenizer = real._tokenizer
    assert tokenizer("Yes.</s></s>Yes.", "No.")["input_ids"].count(tokenizer.sep_token_id) == 3


def test_batching_does_not_change_an_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(cpu, "has_bfloat16", lambda: False)
    model = EntailmentModel(str(tiny_nli(tmp_path)))
    pairs = [Pair("water helps " * length, "rest is good") for length in (150, 1, 40, 7, 200, 2)]
    alone = [model.relate([pair])[0] for pair in pairs]
    assert len(set(alone)) == len(pairs)
    torch.testing.assert_close(torch.tensor(model.relate(pairs)), torch.tensor(alone), atol=1e-4, rtol=0)


def test_a_model_of_another_kind_is_refused_by_the_probe(tmp_path):
    settings = NliGraderSettings(kind="nli", model=str(tiny_policy(tmp_path)))
    with pytest.raises(GraderError, match="use an NLI model"):
        asyncio.run(NliGrader.from_settings("nli", settings).probe())
