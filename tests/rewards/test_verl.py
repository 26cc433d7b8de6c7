"""Called by keyword, with numpy containers, as verl 0.10's reward managers call it."""

import asyncio
import inspect
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.server import FakeServer
from support.shared import shared_file
from support.truth import TruthGrader

import forkrl
from forkrl.rewards import verl

RUBRIC = [{"criterion": word, "points": 1} for word in ("rest", "water", "honey", "steam")]
OPTIONS = {"model": "judge", "base_url": "http://127.0.0.1/unused", "template_opens_thinking": False}


@pytest.fixture(autouse=True)
def fresh_scorers(monkeypatch):
    monkeypatch.setattr(verl, "_scorers", {})


@pytest.fixture
def truth(monkeypatch):
    monkeypatch.setattr(forkrl.ChatGrader, "from_settings", lambda *arguments: TruthGrader())


def extra(prompt="Why?"):
    messages = np.array([{"role": "user", "content": prompt}])
    rubric = {"ground_truth": "", "rubrics": np.array(RUBRIC)}
    return {"prompt": messages, "reward_model": rubric, "num_turns": None, "rollout_reward_scores": {}}


def one(text, ground_truth="", extra_info=None, **options):
    return verl.compute_score_sync(
        data_source="x", solution_str=text, ground_truth=ground_truth, extra_info=extra_info or extra(),
        **{**OPTIONS, "reward": "standard", **options},
    )  # fmt: skip


def batch(rows, **options):
    return verl.compute_score_batch(
        data_sources=np.array(["x"] * len(rows)), solution_strs=[text for _, text in rows],
        ground_truths=[None] * len(rows), extra_infos=np.array([extra(prompt) for prompt, _ in rows]),
        **{**OPTIONS, "reward": "standard", **options},
    )  # fmt: skip


def test_the_rubric_may_be_in_extra_info_or_in_ground_truth(truth):
    expected = {"score": 0.25, "failed": 0.0, "status": "ok"}
    assert one("Get rest.") == one("Get rest.", "An answer, not a rubric.") == expected
    for rubric in (np.array(RUBRIC), json.dumps(RUBRIC), {"rubrics": RUBRIC}):
        assert one("Get rest.", rubric, {"prompt": "Why?"}) == expected


def test_thinking_is_not_graded(truth):
    assert one("Water?</think>Get rest.", template_opens_thinking=True)["score"] == 0.25
    assert one("Get rest.", template_opens_thinking=True)["status"] == "empty"


def test_alone_a_failed_grade_is_marked_and_never_pays_and_an_outage_stops(truth):
    assert one("UNGRADABLE") == {"score": 0, "failed": 1, "status": "bad_reply"}
    assert one("UNGRADABLE", reward="length_penalty", penalty_chars=10)["score"] == -0.5
    with pytest.raises(forkrl.ForkrlError, match="unreachable"):
        one("OUTAGE")
    with pytest.raises(forkrl.TooManyFailures):
        for _ in range(13):
            one("UNGRADABLE")


def test_in_a_shuffled_batch_an_outage_has_no_advantage_and_a_failure_the_lowest_reward(truth):
    rows = [
        ("A", "Rest."),
        ("B", "UNGRADABLE"),
        ("A", "OUTAGE"),
        ("B", "Rest, water."),
        ("A", "Rest, water."),
    ]
    rows += [("B", "Rest, water, honey.")] * 35
    results = batch(rows)
    assert [(result["score"], result["failed"]) for result in results[:6]] == [
        (0.25, 0), (0.5, 1), (0.375, 1), (0.5, 0), (0.5, 0), (0.75, 0)
    ]  # fmt: skip
    with pytest.raises(forkrl.TooManyFailures):
        batch(rows[:10])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward": "online_criteria"}, "use compute_score_batch"),
        ({"extra_info": {"rubrics": RUBRIC}}, "copy it into `extra_info`"),
        ({"template_opens_thinking": None}, "set `template_opens_thinking`"),
        ({"base_url": None}, "set `base_url`"),
        ({"betta": 2}, "no option `betta`"),
    ],
)
def test_a_wrong_set_up_is_named(truth, options, message):
    with pytest.raises(forkrl.InputError, match=message):
        one("Rest.", **options)


@pytest.mark.parametrize("name", ["healthbench_verl.parquet", "RuRL/rurbichub_v1_Medical.parquet"])
def test_public_rows_in_verls_layout_through_verls_own_router(name):
    rows = pq.read_table(shared_file(f"data/{name}")).slice(0, 4).to_pylist()
    assert inspect.iscoroutinefunction(verl.compute_score)

    async def manager(address):
        calls = (
            verl.compute_score(
                data_source=row["data_source"], solution_str="Get rest. See a doctor.",
                ground_truth=row["reward_model"]["ground_truth"], extra_info=row["extra_info"],
                reward_router_address=address, reward_model_tokenizer=object(),
                model="judge", protocol="fast", beta=1.25, template_opens_thinking=False,
            )
            for row in rows
        )  # fmt: skip
        return await asyncio.gather(*calls)

    with FakeServer() as server:
        results = asyncio.run(manager(f"127.0.0.1:{server.port}"))
    assert [result["status"] for result in results] == ["ok"] * 4
    assert server.questions.count("probe") == 1
