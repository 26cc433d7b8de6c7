import asyncio
import subprocess
import sys

import pytest
from support.questions import RESPONSE, TASK, response_of
from support.server import FakeServer

from forkrl.concurrency import each
from forkrl.errors import ForkrlError, InputError
from forkrl.grading import spending
from forkrl.grading.chat import ChatGrader
from forkrl.grading.failures import attempt
from forkrl.grading.spending import SpendingCap, SpendingCapReached

PRICE = {"input": 100, "output": 400}
SPEND = """
import asyncio, pathlib, sys
from forkrl.grading.spending import SpendingCap, SpendingCapReached
cap, paid = SpendingCap(pathlib.Path(sys.argv[1]), 100), 0
print(flush=True)
input()
try:
    while True:
        cap.settle(asyncio.run(cap.hold(1, 60)), 1)
        paid += 1
except SpendingCapReached:
    print(paid)
"""


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(spending, "POLL_SECONDS", 0.01)


def test_the_cap_is_never_passed_and_what_was_paid_for_is_kept(tmp_path):
    async def grade(limit):
        cap = SpendingCap(tmp_path / "spending", limit)
        graders.append(ChatGrader("m", server.url, price=PRICE, cap=cap, cache=tmp_path / "cache"))
        await each(graders[-1].coverage(TASK, response_of(f"Answer {n}.")) for n in range(40))

    graders = []
    with FakeServer(latency=0.01) as server:
        with pytest.raises(SpendingCapReached, match="raise the cap"):
            asyncio.run(grade(2))
        spent, sent = SpendingCap(tmp_path / "spending", 2).spent, len(server.requests)
        assert 1.3 < spent <= 2 and spent == pytest.approx(sum(usage.cost for usage in graders[0].usage))
        with pytest.raises(SpendingCapReached):
            asyncio.run(grade(2))
        assert len(server.requests) == sent
        asyncio.run(grade(100))
    assert len(server.requests) == 40


def test_processes_share_one_cap(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    jobs = [subprocess.Popen([sys.executable, "-c", SPEND, tmp_path], **pipes) for _ in range(2)]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:
        job.stdin.write(b"\n")
        job.stdin.flush()
    assert sum(int(job.communicate()[0]) for job in jobs) == SpendingCap(tmp_path, 100).spent == 100


def test_what_a_killed_job_held_counts_as_spent(tmp_path, monkeypatch):
    monkeypatch.setattr(spending, "GRACE_SECONDS", 0)
    asyncio.run(SpendingCap(tmp_path, 10).hold(8, 0.05))
    restarted = SpendingCap(tmp_path, 10)
    with pytest.raises(SpendingCapReached):
        asyncio.run(restarted.hold(3, 60))
    assert restarted.spent == 8


@pytest.mark.parametrize(("fault", "is_billed"), [("500", False), ("hang", True), ("garbage", True)])
def test_failed_requests_count_if_they_may_be_billed(server, tmp_path, fault, is_billed):
    server.fault, cap = fault, SpendingCap(tmp_path, 10)
    grader = ChatGrader("m", server.url, price=PRICE, cap=cap, timeout=0.1 if fault == "hang" else 30)
    asyncio.run(attempt(grader.coverage(TASK, RESPONSE)))
    assert (cap.spent > 0) == is_billed


def test_a_cap_that_could_not_hold_is_refused(server, tmp_path):
    with pytest.raises(InputError, match="needs a price"):
        ChatGrader("m", server.url, cap=SpendingCap(tmp_path, 1))
    (tmp_path / "ledger.json").write_text("{")
    with pytest.raises(ForkrlError, match="damaged"):
        asyncio.run(SpendingCap(tmp_path, 1).hold(0.1, 1))
