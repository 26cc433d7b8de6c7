import asyncio
import random
from dataclasses import replace

from support.answers import section
from support.questions import RESPONSE, TASK, credit, response_of
from support.server import FakeServer, in_turn

from forkrl.concurrency import each
from forkrl.grading.chat import ChatGrader, traffic
from forkrl.task import Message


def groups(count, size):
    tasks = [replace(TASK, messages=(Message("user", f"Question {index}?"),)) for index in range(count)]
    return [(task, f"Answer {sample} is here. So is more.") for task in tasks for sample in range(size)]


def cover_all(grader, work):
    async def ask():
        return await each(grader.coverage(task, response_of(text)) for task, text in work)

    return asyncio.run(ask())


def conversations(server):
    return [section(request["messages"][1]["content"], "conversation") for request in server.requests]


def test_concurrency_is_bounded_and_used():
    with FakeServer(latency=0.2) as server:
        cover_all(ChatGrader("m", server.url, concurrency=6), groups(12, 1))
    assert server.most_active == 6


def test_a_server_that_throttles_is_not_flooded():
    with FakeServer(latency=0.1, slots=8, throttle=True) as server:
        server.retry_after = "0.1"
        assert len(cover_all(ChatGrader("m", server.url), groups(100, 1))) == 100
    assert len(server.requests) < 200


def test_the_limit_falls_under_throttling_and_recovers():
    limiter = traffic.Limiter(16)
    limiter.active = 5
    limiter.back_off()
    assert limiter.limit == 4
    for _ in range(200):
        limiter.recover()
    assert limiter.limit == 16


def test_cancelled_requests_give_their_slots_back():
    async def churn():
        limiter, chance = traffic.Limiter(3), random.Random(0)

        async def use():
            async with limiter.slot(chance.randrange(5)):
                assert limiter.active <= 3
                await asyncio.sleep(0)

        tasks = [asyncio.create_task(use()) for _ in range(300)]
        for task in chance.sample(tasks, 200):
            await asyncio.sleep(0)
            task.cancel()
        outcomes = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 30)
        return limiter.active, {type(outcome) for outcome in outcomes}

    assert asyncio.run(churn()) == (0, {type(None), asyncio.CancelledError})


def test_each_group_stays_on_one_replica_and_all_are_probed():
    with FakeServer() as one, FakeServer() as two:
        grader = ChatGrader("m", [one.url, two.url])
        cover_all(grader, groups(6, 4))
        assert len(one.requests) == len(two.requests) == 12
        assert not set(conversations(one)) & set(conversations(two))
        asyncio.run(grader.probe())
    assert one.questions[-1] == two.questions[-1] == "probe"


def test_a_dead_replicas_work_moves_to_another(server):
    with FakeServer("503") as dead:
        cover_all(ChatGrader("m", [dead.url, server.url]), groups(4, 2))
    assert len(server.requests) == 8


def test_a_groups_first_request_warms_the_prefix(monkeypatch):
    monkeypatch.setattr(traffic, "HEAD_START_SECONDS", 30)
    with FakeServer(latency=0.1) as server:
        others_running = []
        server.fault = lambda request: others_running.append(server.active)
        cover_all(ChatGrader("m", server.url), groups(1, 8))
    assert others_running[:2] == [0, 0] and server.most_active > 1


def test_a_hung_first_request_does_not_hold_up_its_group(server, monkeypatch):
    async def first_to_finish():
        grader = ChatGrader("m", server.url, protocol="fast")
        tasks = [
            asyncio.create_task(credit(grader, text, task, thorough=True)) for task, text in groups(1, 2)
        ]
        done, _ = await asyncio.wait(tasks, timeout=30, return_when=asyncio.FIRST_COMPLETED)
        return len(done)

    monkeypatch.setattr(traffic, "HEAD_START_SECONDS", 0.05)
    server.fault = in_turn("hang")
    assert asyncio.run(first_to_finish()) == 1
    assert server.questions == ["coverage", "coverage", "review"]


def test_an_older_groups_next_question_goes_before_newer_groups(server):
    async def grade():
        grader = ChatGrader("m", server.url, protocol="fast", concurrency=1)
        await each(credit(grader, text, task, thorough=True) for task, text in groups(10, 1))

    asyncio.run(grade())
    # In order of arrival it would be 10. How many slip in first depends on when replies are read.
    assert server.questions.index("review") <= 5


def test_identical_requests_are_sent_once_even_if_one_asker_leaves():
    async def ask(grader):
        tasks = [asyncio.create_task(grader.coverage(TASK, RESPONSE)) for _ in range(3)]
        while not server.requests:
            await asyncio.sleep(0.005)
        tasks[0].cancel()
        return await asyncio.gather(*tasks[1:])

    with FakeServer(latency=0.1) as server:
        first, second = asyncio.run(ask(ChatGrader("m", server.url)))
    assert first == second and len(server.requests) == 1


def test_a_request_that_nobody_waits_for_is_dropped_and_the_grader_goes_on(server):
    async def give_up_then_ask(grader):
        task = asyncio.create_task(grader.coverage(TASK, RESPONSE))
        while not server.requests:
            await asyncio.sleep(0.005)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await grader.close()
        await grader.coverage(TASK, RESPONSE)

    server.fault = in_turn("hang")
    grader = ChatGrader("m", server.url, concurrency=1)
    asyncio.run(give_up_then_ask(grader))
    assert [usage.outcome for usage in grader.usage] == ["cancelled", "ok"]
