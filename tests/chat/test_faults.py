import asyncio
import json
import random
from dataclasses import replace

import pytest
from support.questions import OTHER, RESPONSE, TASK, TEXT, cover, credit
from support.server import FakeServer, in_turn

from forkrl.grading.chat import ChatGrader
from forkrl.grading.failures import GradeFailure, GraderError, attempt
from forkrl.task import Criterion, Message, Task


def edited(change):
    return lambda text: {"content": json.dumps(change(json.loads(text)))}


def failure_of(question):
    failure = asyncio.run(attempt(question))
    assert isinstance(failure, GradeFailure)
    return failure


@pytest.mark.parametrize(
    ("fault", "status", "requests"),
    [
        ("garbage", "bad_reply", 3),
        ("fenced", "bad_reply", 3),
        ("in_reasoning", "bad_reply", 3),
        ("cut", "cut_reply", 2),
        ("blanks", "cut_reply", 2),
        ("refusal", "refusal", 1),
        ("filtered", "refusal", 1),
        ("too_long", "over_limit", 1),
        *[(fault, "outage", 6) for fault in ("429", "500", "503", "drop", "html")],
    ],
)
def test_a_lasting_fault_is_a_failure_with_its_cause_and_is_not_cached(
    server, tmp_path, fault, status, requests
):
    server.fault = fault
    grader = ChatGrader("m", server.url, cache=tmp_path)
    assert failure_of(grader.coverage(TASK, RESPONSE)).status == status
    assert [usage.outcome for usage in grader.usage] == [status] * requests
    assert len(server.requests) == requests
    assert not list(tmp_path.iterdir())
    server.fault = None
    assert cover(grader) == cover(ChatGrader("m", server.url))


@pytest.mark.parametrize("fault", ["garbage", "cut", "429", "500", "drop", "html"])
def test_a_passing_fault_changes_nothing(server, grader, fault):
    clean = cover(grader)
    server.fault = in_turn(fault)
    assert cover(grader) == clean
    assert len(server.requests) == 3


def test_a_hang_ends_at_the_time_out(server):
    server.fault = "hang"
    grader = ChatGrader("m", server.url, timeout=0.1)
    assert failure_of(grader.coverage(TASK, RESPONSE)).status == "timeout"
    assert len(grader.usage) == 3


def test_a_cut_reply_is_asked_again_with_more_room_and_the_room_follows_the_items(server, grader):
    server.fault = in_turn("cut")
    cover(grader)
    cover(grader, task=replace(TASK, criteria=TASK.criteria[:1]))
    first, second, small = (request["max_completion_tokens"] for request in server.requests)
    assert small < first / 4 and second == 3 * first and first < 1000


@pytest.mark.parametrize(
    ("options", "extra"),
    [
        ({"reasoning_effort": "low"}, 16384),
        ({"temperature": None}, 16384),
        ({"temperature": None, "reasoning_effort": "none"}, 0),
        ({"reasoning_tokens": 500}, 500),
    ],
)
def test_a_reasoning_model_gets_room_to_think(server, options, extra):
    cover(ChatGrader("m", server.url))
    cover(ChatGrader("m", server.url, context_tokens=128_000, **options))
    cover(ChatGrader("m", server.url, **options))
    plain, thinking, cramped = server.requests
    assert cramped["max_completion_tokens"] < 16384
    assert thinking["max_completion_tokens"] == plain["max_completion_tokens"] + extra
    assert ("temperature" in thinking) == ("temperature" not in options)


@pytest.mark.parametrize(
    ("protocol", "change"),
    [
        ("paper", lambda a: {key: a[key] for key in list(a)[:-1]}),
        ("paper", lambda a: a | {"B2": a["A1"]}),
        ("paper", lambda a: {f"{key[0]}{int(key[1]) - 1}": entry for key, entry in a.items()}),
        ("paper", lambda a: a | {"A1": {"reason": "r", "met": True}}),
        ("paper", lambda a: list(a.values())),
        ("fast", lambda a: a | {"A": a["A"][:-1]}),
        ("fast", lambda a: {"A": a["A"] + a["B"], "B": []}),
        ("fast", lambda a: a | {"B": [[7]]}),
        ("fast", lambda a: a | {"B": [[-1]]}),
        ("fast", lambda a: a | {"B": [["1"]]}),
        ("fast", lambda a: a | {"B": [[True]]}),
        ("fast", lambda a: a | {"B": [None]}),
    ],
)
def test_only_exactly_the_items_asked_for_are_an_answer(server, protocol, change):
    server.fault = lambda request: edited(change)
    grader = ChatGrader("m", server.url, protocol=protocol)
    assert failure_of(grader.coverage(TASK, RESPONSE)).status == "bad_reply"


@pytest.mark.parametrize("threshold", [0, -1, 99, float("nan"), "0.5", None])
def test_an_unusable_threshold_has_no_fallback(server, grader, threshold):
    change = edited(lambda answer: answer | {"threshold": threshold} if "threshold" in answer else answer)
    server.fault = lambda request: change
    assert failure_of(credit(grader)).status == "bad_reply"


@pytest.mark.parametrize(
    ("content", "winner"),
    [
        ("<think>{draft}</think>\n{final}", "second"),
        ("{draft}\n</think>\n{final}", "second"),
        ("<think>{draft}", None),
        ("<think>{draft}</think>", None),
        ("{draft}\n{final}", None),
    ],
)
def test_only_the_final_answer_of_a_thinking_grader_is_read(server, content, winner):
    draft, final = (json.dumps({"reason": "r", "winner": side}) for side in ("first", "second"))
    server.fault = lambda request: lambda text: {"content": content.format(draft=draft, final=final)}
    outcome = asyncio.run(attempt(ChatGrader("m", server.url).prefer(TASK, TEXT, OTHER)))
    assert (outcome.winner == winner) if winner else (outcome.status == "bad_reply")


def test_a_reason_may_hold_a_raw_tab_and_mention_thinking(server):
    content = '{"reason":"It\twrites </think> and <think>.","winner":"first"}'
    server.fault = lambda request: lambda text: {"content": content}
    assert asyncio.run(ChatGrader("m", server.url).prefer(TASK, TEXT, OTHER)).winner == "first"


def test_a_judge_that_is_down_gives_no_tie():
    with FakeServer() as gone:
        grader = ChatGrader("m", gone.url)
    assert failure_of(grader.prefer(TASK, TEXT, OTHER)).status == "outage"
    assert failure_of(grader.rate(TASK, TEXT, OTHER)).status == "outage"
    with pytest.raises(GraderError, match="base_url"):
        asyncio.run(grader.probe())


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ("in_reasoning", "--reasoning-parser"),
        ("garbage", "ignore the JSON schema"),
        ("blanks", "disable_any_whitespace"),
        ("html", "base_url"),
    ],
)
def test_the_probe_names_the_fix_and_is_never_answered_from_the_cache(server, tmp_path, fault, fix):
    grader = ChatGrader("m", server.url, cache=tmp_path)
    asyncio.run(grader.probe())
    server.fault = fault
    with pytest.raises(GraderError, match=fix):
        asyncio.run(grader.probe())


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"key": "the-right-key"}, "api_key_env"),
        ({"model": "another"}, "model's name"),
        ({"fault": "bad_option"}, "temperature"),
        ({"fault": "no_credit"}, "credit"),
    ],
)
def test_a_wrong_key_model_or_option_stops_at_the_first_request(options, fix):
    with FakeServer(**options) as server:
        grader = ChatGrader("m", server.url)
        with pytest.raises(GraderError, match=fix):
            cover(grader)
    assert [usage.outcome for usage in grader.usage] == ["error"]


def test_usage_records_tokens_cache_hits_and_cost(server):
    grader = ChatGrader("m", server.url, name="judge", price={"input": 2, "cached": 1, "output": 10})
    cover(grader)
    cover(grader, OTHER)
    cold, warm = grader.take_usage()
    assert (cold.grader, cold.model, cold.question, cold.cached_tokens) == ("judge", "m", "coverage", 0)
    assert 0 < warm.cached_tokens < warm.input_tokens
    expected = 2 * warm.input_tokens - warm.cached_tokens + 10 * warm.output_tokens
    assert warm.cost == pytest.approx(expected / 1e6)


def test_with_a_fifth_of_requests_failing_a_step_keeps_its_scores(server, tmp_path):
    criteria = tuple(Criterion(f"Makes point {index}.", index + 1) for index in range(5))
    tasks = [Task(str(index), (Message("user", f"Question {index}?"),), criteria) for index in range(128)]
    work = [
        (task, f"Answer {task.prompt_id} comes first. Sample {n} is next. Bye.")
        for task in tasks
        for n in range(16)
    ]

    def scores(**options):
        async def grade_all():
            return await asyncio.gather(*(attempt(credit(grader, text, task)) for task, text in work))

        grader = ChatGrader("m", server.url, protocol="fast", **options)
        grades = asyncio.run(grade_all())
        return [
            None if isinstance(g, GradeFailure) else (g.precision, g.recall) for g in grades
        ], grader.usage

    server.keep_requests = False
    clean, clean_usage = scores()
    chance, faults = random.Random(0), ["429", "500", "drop", "hang", "garbage"]
    server.fault = lambda request: chance.choice(faults) if chance.random() < 0.2 else None
    faulty, usage = scores(cache=tmp_path, timeout=2, concurrency=128)
    answered = sum(request.outcome == "ok" for request in usage)
    assert None not in clean and len(set(clean)) > 20
    assert answered < 0.85 * len(usage)
    assert all(score in (expected, None) for score, expected in zip(faulty, clean, strict=True))
    assert faulty.count(None) <= 0.01 * len(work)

    server.fault = None
    repaired, usage = scores(cache=tmp_path)
    assert repaired == clean
    assert len(usage) == len(clean_usage) - answered
