"""forkrl's precision and recall against two other packages' recall, on one real vLLM server."""

import asyncio
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from _grading import workload
from _grading.referee import Cost, count_tokens, referee
from _grading.sides import PEERS, SIDES
from _grading.targets import Target, conclude, print_table
from support.vllm import real_server

from forkrl.task import Task

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RACING = ("fast", *PEERS)
# `paper` is there for its token count, and on a CPU takes minutes for each response.
PAPER_RESPONSES = 2


async def run_side(side: str, server: str, model: str, task: Task, texts: Sequence[str], cost: Cost) -> None:
    async with (
        referee(server, len(task.criteria), len(texts), cost) as url,
        SIDES[side](url, model, task) as grade,
    ):
        began = time.monotonic()
        valid = sum(await asyncio.gather(*map(grade, texts)))
        seconds = time.monotonic() - began
    if not valid:
        raise SystemExit(f"{side} gave no valid answer, so there is nothing to compare")
    cost.seconds += seconds
    cost.valid += valid
    cost.failed += len(texts) - valid
    cost.rounds.append(seconds / valid)
    cost.response_tokens += sum([await count_tokens(server, model, text) for text in texts])
    tokens = f"{cost.uncached:,} uncached and {cost.output:,} output tokens so far"
    print(f"{side}: {valid} of {len(texts)} in {seconds:.1f} s; {tokens}", file=sys.stderr, flush=True)


async def compare(
    server: str, model: str, tasks: Sequence[Task], texts: Sequence[str], group: int, rounds: int
) -> tuple[dict[str, Cost], dict[str, Cost], Cost]:
    """The race, the two protocols on the same few responses, and `fast` on a whole group."""
    # The server's first grammar with reasons, and each package's first call, take seconds once.
    for side in SIDES:
        await run_side(
            side, server, model, replace(tasks[0], criteria=tasks[0].criteria[:1]), ["Hello."], Cost()
        )
    costs: dict[str, Cost] = defaultdict(Cost)
    for index in range(rounds):
        responses = [texts[(index * group + sample) % len(texts)] for sample in range(group)]
        for side in reversed(RACING) if index % 2 else RACING:
            await run_side(side, server, model, tasks[index], responses, costs[side])
    protocols = {"fast": Cost(), "paper": Cost()}
    for side, cost in protocols.items():
        await run_side(side, server, model, tasks[0], texts[:PAPER_RESPONSES], cost)
    if group == workload.GROUP_SIZE:
        return costs, protocols, costs["fast"]
    whole_group = Cost()
    await run_side("fast", server, model, tasks[0], texts[: workload.GROUP_SIZE], whole_group)
    return costs, protocols, whole_group


def row(side: str, cost: Cost) -> list[str]:
    spread = f" ({min(cost.rounds):.2f} to {max(cost.rounds):.2f})" if len(cost.rounds) > 1 else ""
    return [
        f"`{side}`" if side in PEERS else f"forkrl `{side}`",
        "recall" if side in PEERS else "precision and recall",
        f"{cost.seconds / cost.valid:.2f}{spread}",
        f"{cost.requests / cost.valid:.1f}",
        f"{cost.uncached / cost.valid:,.0f}",
        f"{cost.output / cost.valid:,.0f}",
        f"{cost.valid} of {cost.valid + cost.failed}",
    ]


def main(
    quick: Annotated[bool, typer.Option(help="One round, with a small group.")] = False,
    group: Annotated[int, typer.Option(help="Responses a round, and requests in flight.", min=1)] = 8,
    rounds: Annotated[int, typer.Option(min=1)] = 2,
    chars: Annotated[int, typer.Option(help="The length of a response.", min=100)] = workload.RESPONSE_CHARS,
    model: Annotated[str, typer.Option(envvar="FORKRL_TEST_MODEL")] = MODEL,
    rubrics: workload.Rubrics = workload.RUBRICS,
    responses: workload.Responses = workload.RESPONSES,
) -> None:
    """The server is at FORKRL_TEST_URL, or is started with the command in FORKRL_VLLM."""
    if quick:
        group, rounds = 2, 1
    tasks, texts = workload.read_rubrics(rubrics), workload.read_texts(responses, chars)
    with tempfile.TemporaryDirectory() as folder, real_server(model, Path(folder, "server.log")) as server:
        costs, protocols, whole_group = asyncio.run(compare(server, model, tasks, texts, group, rounds))
    fast = costs["fast"]
    print(
        f"{model}; rounds: {rounds}; responses a round: {group}; criteria: {len(tasks[0].criteria)}; "
        f"tokens a response: {fast.response_tokens / (group * rounds):,.0f}. "
        "Each figure is for one response.\n"
    )
    header = ["Grader", "Measures", "Seconds", "Requests", "Uncached prompt tokens", "Output tokens", "Valid"]
    print_table(header, (row(side, cost) for side, cost in costs.items()))
    print(f"The two protocols, on {PAPER_RESPONSES} responses:\n")
    print_table(header, (row(side, cost) for side, cost in protocols.items()))
    lead = min(costs[peer].seconds / costs[peer].valid for peer in PEERS) / (fast.seconds / fast.valid)
    fast_output, paper_output = (cost.output / cost.valid for cost in protocols.values())
    uncached = whole_group.uncached / whole_group.response_tokens
    conclude(
        [
            Target("Speed of `fast` against the fastest peer", lead, 5, " times", at_least=True),
            Target("Output tokens of `fast` against `paper`", fast_output / paper_output, 0.2),
            Target(
                "Uncached prompt of `fast` in a group of 16, against the responses", uncached, 2, " times"
            ),
        ]
    )


if __name__ == "__main__":
    typer.run(main)
