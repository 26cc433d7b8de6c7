"""The adapter, called as `GRPOTrainer._calculate_rewards` calls it."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support.truth import TruthGrader

import forkrl
from forkrl.rewards import RewardSettings, build_reward
from forkrl.rewards.trl import TrlReward

RUBRIC = [{"criterion": word, "points": 1} for word in ("rest", "water", "honey", "steam")]
VOCABULARY = ["<end>", "<think>", "</think>", "Get rest. ", "Drink water. "]


class Tokenizer:
    eos_token_id = pad_token_id = 0

    def __init__(self, special_tags=False):
        self.added_tokens_decoder = {
            index: SimpleNamespace(content=text, special=index == 0 or special_tags)
            for index, text in enumerate(VOCABULARY[:3])
        }

    def apply_chat_template(self, messages, tokenize, add_generation_prompt, enable_thinking=False):
        return messages[-1]["content"] + "<think>\n" * enable_thinking

    def decode(self, ids):
        return "".join(VOCABULARY[index] for index in ids)


class Trainer:
    def __init__(self, num_generations, tokenizer=None, **template_options):
        self.num_generations, self.processing_class = num_generations, tokenizer
        self.chat_template_kwargs, self.model = template_options, SimpleNamespace(training=True)
        self.logged = {}

    def _log_metric(self, name, value):
        self.logged[name] = value

    def call(self, function, prompts, completions, ids=None):
        return function(
            prompts=prompts, completions=completions, completion_ids=ids, rubrics=[RUBRIC] * len(prompts),
            trainer_state=SimpleNamespace(global_step=6), log_metric=self._log_metric, log_extra=print,
        )  # fmt: skip


def chat(role, *texts):
    return [[{"role": role, "content": text}] for text in texts]


def standard(**options):
    return forkrl.trl_reward("standard", TruthGrader(), **options)


def test_plain_and_chat_prompts_give_the_same_rewards_and_log_them():
    texts, trainer = (
        ["Get rest.", "<think>Drink water.</think>Get rest. Honey!", "<think>Get rest."],
        Trainer(3),
    )
    function = standard(log_sample=3)
    assert trainer.call(function, ["Why?"] * 3, texts) == [0.25, 0.5, 0]
    assert trainer.call(function, chat("user", "Why?") * 3, chat("assistant", *texts)) == [0.25, 0.5, 0]
    assert trainer.logged["standard/recall"] == 0.25
    assert trainer.logged["standard/precision"] == pytest.approx(2 / 3)
    assert function.reward.grader.asked["probe"] == 1


def test_thinking_that_a_plain_prompt_opened_is_not_graded():
    texts = ["Drink water.</think>Get rest.", "Drink water."]
    assert Trainer(2).call(standard(), ["Why?<think>\n"] * 2, texts) == [0.25, 0]


@pytest.mark.parametrize("special_tags", [False, True])
def test_thinking_that_the_chat_template_opened_is_not_graded(special_tags):
    trainer, ids = Trainer(2, Tokenizer(special_tags), enable_thinking=True), [[4, 2, 3, 0], [4, 3]]
    shown = chat("assistant", "Drink water. Get rest.", "Drink water. Get rest.")
    assert trainer.call(standard(), chat("user", "Why?") * 2, shown, ids) == [0.25, 0]
    assert trainer.logged["standard/cut_rate"] == 0.5


def test_thinking_is_not_graded_when_decoding_drops_only_its_tags():
    trainer, shown = Trainer(1, Tokenizer(special_tags=True)), chat("assistant", "Drink water. Get rest.")
    assert trainer.call(standard(), chat("user", "Why?"), shown, [[1, 4, 2, 3, 0]]) == [0.25]


def test_a_prompt_drawn_twice_in_a_row_makes_two_groups():
    texts = ["Get rest.", "", "Get rest and water.", "UNGRADABLE"]
    assert Trainer(2).call(standard(failure_limit=None), ["Why?"] * 4, texts) == [0.25, 0, 0.5, 0.5]


def test_an_outage_gives_no_advantage_beside_another_reward_function():
    texts, trainer, function = ["Get rest.", "OUTAGE", ""], Trainer(3), standard(failure_limit=None)
    assert trainer.call(function, ["Why?"] * 3, texts) == [0.25, None, 0]
    trainer.reward_funcs = [function, len]
    assert trainer.call(function, ["Why?"] * 3, texts) == [0.25, 0.125, 0]


def test_too_many_failures_stop_training_after_the_step_is_recorded():
    batches = []
    function = TrlReward(build_reward(RewardSettings(reward="fork"), TruthGrader()), on_batch=batches.append)
    with pytest.raises(forkrl.TooManyFailures, match="1 outage"):
        Trainer(2).call(function, ["Why?", "Why?", "How?", "How?"], ["Rest.", "OUTAGE", "Water.", ""])
    assert [(batch.step, batch.positions) for batch in batches] == [(7, [[0, 1], [2, 3]])]


def test_prepared_columns_reach_the_reward():
    function = forkrl.trl_reward("holistic", TruthGrader())
    columns = {"rubrics": [RUBRIC] * 2, "baselines": ["Get rest."] * 2}
    assert function(["Why?"] * 2, ["Rest and water.", "No."], **columns) == [1, 0]


@pytest.mark.parametrize("weights", [[1, 9], [0, 0], [1, "high"], [1, float("nan")], [1]])
def test_weights_that_would_give_a_wrong_reward_are_refused(weights):
    function = forkrl.trl_reward("reweighted", TruthGrader())
    rubric = [RUBRIC[0], {"criterion": "antibiotics", "points": -1}]
    assert function(["Why?"], ["Take antibiotics and rest."], rubrics=[rubric], weights=[[1, -9]]) == [0.1]
    with pytest.raises(forkrl.InputError, match="weights"):
        function(["Why?"], ["Take antibiotics and rest."], rubrics=[rubric], weights=[weights])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reward": "standard", "beta": 2}, "has no precision"),
        ({"reward": "fork", "beta": 0}, "`beta`: Input should be greater than 0"),
        ({"reward": "fork", "betta": 2}, "no option `betta`"),
        ({"reward": "fork", "grader": "gpt"}, "expected a grader"),
        ({"reward": "fork", "failure_limit": 5}, "from 0 to 1"),
    ],
)
def test_wrong_arguments_are_refused_before_training(arguments, message):
    with pytest.raises(forkrl.InputError, match=message):
        forkrl.trl_reward(**{"grader": TruthGrader(), **arguments})


def test_a_data_set_without_rubrics_is_refused():
    with pytest.raises(forkrl.InputError, match="no `rubrics` among the columns"):
        standard()(["Why?"], ["Rest."], answer=["42"])


class Ranks:
    """Threads in place of a process group. Values cross it pickled, as they do in torch."""

    def __init__(self, size):
        self.size, self.barrier, self.local = size, threading.Barrier(size, timeout=30), threading.local()
        self.slots = [None] * size
        self.is_available = self.is_initialized = lambda: True

    def get_world_size(self):
        return self.size

    def get_rank(self):
        return self.local.rank

    def all_gather_object(self, values, value):
        self.slots[self.local.rank] = pickle.dumps(value)
        self.barrier.wait()
        values[:] = map(pickle.loads, self.slots)
        self.barrier.wait()

    def run(self, work):
        def on_rank(rank):
            self.local.rank = rank
            return work(rank)

        with ThreadPoolExecutor(self.size) as pool:
            return [pool.submit(on_rank, rank) for rank in range(self.size)]


def test_groups_split_across_ranks_are_scored_whole(monkeypatch):
    seen, batches = [], []

    class Watches(TruthGrader):
        async def elicit_unit_criteria(self, task, responses, baselines=()):
            seen.append(len(responses))
            return ("Does not say: IDLE",)

    def run(rows):
        reward = build_reward(RewardSettings(reward="online_criteria"), Watches())
        function = TrlReward(reward, failure_limit=None, log_sample=3, on_batch=batches.append)
        return Trainer(3).call(function, prompts[rows], texts[rows])

    prompts = ["Why?"] * 3 + ["How?"] * 3
    texts = ["Get rest.", "Rest and water.", "UNGRADABLE", "Rest, water, honey.", "OUTAGE", "UNGRADABLE"]
    expected = [2 / 5, 2 / 3, 2 / 5, 6 / 7, None, 6 / 7]
    monkeypatch.setitem(sys.modules, "torch.distributed", ranks := Ranks(3))
    results = ranks.run(lambda rank: run(slice(2 * rank, 2 * rank + 2)))
    assert [value for result in results for value in result.result()] == pytest.approx(expected)
    assert seen == [3, 3]
    assert sorted(batch.positions for batch in batches) == [[], [[0, 1, 2]], [[3, 4, 5]]]
    assert [batch.metrics.figures()["failure_rate"] for batch in batches] == [0.5] * 3
    assert sum(scored.sampled for batch in batches for group in batch.groups for scored in group) == 3


def test_an_error_on_one_rank_is_raised_on_all(monkeypatch):
    class WrongKey(TruthGrader):
        async def probe(self):
            raise forkrl.GraderError("wrong key")

    def run(rank):
        function = forkrl.trl_reward("fork", WrongKey() if rank else TruthGrader())
        return Trainer(2).call(function, [f"Why {rank}?"] * 2, ["Rest.", "Water."])

    monkeypatch.setitem(sys.modules, "torch.distributed", ranks := Ranks(2))
    assert [str(result.exception()) for result in ranks.run(run)] == ["wrong key"] * 2
