"""What forkrl itself costs in one training step: 128 groups of 16, from text to rewards, under `fast`."""

import asyncio
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import typer
from _grading import workload
from _grading.endpoint import endpoint
from _grading.targets import Target, conclude

from forkrl.grading.chat import ChatGrader
from forkrl.rewards import build_reward
from forkrl.rewards.base import Group, RewardSettings
from forkrl.rewards.batch import score_groups
from forkrl.task import Message

GROUPS = 128
LATENCY_SECONDS = 0.5
SLOTS = 96
# As with a real server, a few requests wait in its queue, so that a slot never waits for the client.
CONCURRENCY = 128


@dataclass(frozen=True)
class Timing:
    cpu: float
    wall: float
    requests: int


def make_groups(rubrics: Path, responses: Path) -> list[Group]:
    tasks, texts = workload.read_rubrics(rubrics), workload.read_texts(responses)
    groups = []
    for index in range(GROUPS):
        task = tasks[index % len(tasks)]
        task = replace(task, messages=(Message("user", f"Question {index}. {task.messages[-1].content}"),))
        numbers = range(index * workload.GROUP_SIZE, (index + 1) * workload.GROUP_SIZE)
        groups.append(Group(task, tuple(f"This is answer {n}.\n\n{texts[n % len(texts)]}" for n in numbers)))
    return groups


async def time_step(groups: Sequence[Group], url: str, cache: Path | None = None) -> Timing:
    async with ChatGrader("judge", url, protocol="fast", cache=cache, concurrency=CONCURRENCY) as grader:
        await grader.probe()
        grader.take_usage()
        reward = build_reward(RewardSettings(reward="fork"), grader)
        cpu, wall = time.process_time(), time.monotonic()
        scored = await score_groups(reward, groups)
        timing = Timing(time.process_time() - cpu, time.monotonic() - wall, len(grader.usage))
    if failures := [one.failure for group in scored for one in group if one.failure]:
        raise SystemExit(f"{len(failures)} grades failed, such as {failures[0]}")
    return timing


def main(
    rubrics: workload.Rubrics = workload.RUBRICS, responses: workload.Responses = workload.RESPONSES
) -> None:
    groups = make_groups(rubrics, responses)
    with tempfile.TemporaryDirectory() as folder, endpoint() as url:
        at_once, cached = (asyncio.run(time_step(groups, url, Path(folder))) for _ in range(2))
    if cached.requests:
        raise SystemExit(f"the cache missed {cached.requests} times")
    with endpoint("--latency", LATENCY_SECONDS, "--slots", SLOTS) as url:
        slow = asyncio.run(time_step(groups, url))
    ideal = slow.requests * LATENCY_SECONDS / SLOTS
    print(f"{at_once.requests:,} requests a step. The slow endpoint's ideal is {ideal:.1f} s.\n")
    against = f"Wall time against the ideal, with {SLOTS} slots and {LATENCY_SECONDS} s a request"
    conclude(
        [
            Target("CPU time, with an endpoint that answers at once", at_once.cpu, 15, " s"),
            Target("CPU time, from the cache", cached.cpu, 5, " s"),
            Target(against, slow.wall / ideal, 1.2, " times"),
        ]
    )


if __name__ == "__main__":
    typer.run(main)
