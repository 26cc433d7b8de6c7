"""Each feature through each interface, on a small input and on one 25 times its size.

The grader answers at once and the policy is tiny, so the seconds are forkrl's own and its libraries'.
Exits 1 if any time grows faster than its input.
"""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import typer
from _grading import ROOT, workload
from _grading.endpoint import endpoint
from _grading.targets import Target, conclude, print_table
from support.studies import save_config, study_config
from support.tiny import tiny_policy

import forkrl
from forkrl.rewards.verl import compute_score_batch

SMALL, GROWTH, GROUP = 16, 25, 8
RUBRICS = workload.RUBRICS.with_name("rurbichub_v1_Science.parquet")
TARGETS = ("all", "audit")
Row = dict[str, Any]
Timings = Iterator[tuple[str, float]]


def make_rows(count: int, rubrics: Path, responses: Path) -> list[Row]:
    tasks, texts = workload.read_rubrics(rubrics), workload.read_texts(responses, 2000)
    rows = []
    for index in range(count):
        task = tasks[index // GROUP % len(tasks)]
        rows.append(
            {
                "prompt": f"Question {index // GROUP}. {task.messages[-1].content}",
                "rubrics": [{"criterion": one.text, "points": one.weight} for one in task.criteria],
                "response": f"This is answer {index}.\n\n{texts[index % len(texts)]}",
            }
        )
    return rows


def write_rows(path: Path, rows: list[Row]) -> str:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    began = time.monotonic()
    work(*arguments, **options)
    return time.monotonic() - began


def run(command: list[Any], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)


def make_study(folder: Path, rows: list[Row], url: str) -> Path:
    """As many test prompts, and as many rollouts in training, as there are rows."""
    prompts = [
        {"prompt": f"{split} {index}. {row['prompt'][:300]}", "rubrics": row["rubrics"], "split": split}
        for split in ("train", "test")
        for index, row in enumerate(rows)
    ]
    judge = {"model": "judge", "base_url": url, "protocol": "fast"}
    config = study_config(
        folder,
        policy=str(tiny_policy(folder / "policy")),
        data={"science": {"path": write_rows(folder / "study.jsonl", prompts)}},
        selection={"candidates": ["judge"], "references": ["other"], "responses": len(rows)},
        training={"grader": None, "prompts_per_step": len(rows) // GROUP, "micro_batch": 32},
        runs={"standard": {"reward": "standard"}, "fork": {"reward": "fork"}},
        evaluation={"graders": ["other"], "removal_responses": len(rows) // GROUP},
    )
    return save_config(folder, config | {"graders": {"judge": judge, "other": {**judge, "model": "other"}}})


def time_rules(config: Path) -> Timings:
    """With one core the jobs run in turn. A rule with several jobs is given its slowest."""
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--configfile", config, "-c1"]
    slowest: dict[str, float] = {}
    began, said = time.monotonic(), []
    with subprocess.Popen(
        [*command, *TARGETS],
        cwd=config.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as workflow:
        for line in workflow.stdout:
            said.append(line)
            if re.match(r"(local)?rule \w+:", line):
                began = time.monotonic()
            elif finished := re.match(r"Finished jobid: \d+ \(Rule: (\w+)\)", line):
                rule = re.sub(r"^(table|figure)_.*", r"\1_*", finished[1])
                slowest[rule] = max(slowest.get(rule, 0), time.monotonic() - began)
    if workflow.returncode:
        raise SystemExit("".join(said[-60:]))
    yield from ((f"Rule `{rule}`", took) for rule, took in slowest.items() if rule not in TARGETS)
    yield "`snakemake all`, with nothing to do", seconds(run, [*command, "all"], config.parent)


def time_commands(config: Path, rows: list[Row], url: str) -> Timings:
    folder, grader = config.parent, ["--model", "judge", "--base-url", url, "--protocol", "fast"]
    file, study = write_rows(folder / "rows.jsonl", rows), str(folder / "results/small")
    some = str(len(rows) // GROUP)
    commands = {
        "grade": [file, "--out", "graded", *grader],
        "audit": [file, "--out", "audited", "--responses", some, *grader],
        "calibrate": ["--responses", file, "--out", "calibrated", "--reference", f"other@{url}", *grader],
        "init": ["new"],
        "plan": [str(config)],
        "status": [str(config)],
        "sql": ["select * from summary", "--results", study],
        "report": [study],
    }
    for name, arguments in commands.items():
        command = [sys.executable, "-m", "forkrl", name, *arguments]
        yield (f"`forkrl {name}`", seconds(run, command, folder))


def time_library(rows: list[Row], url: str) -> Timings:
    settings = {"model": "judge", "base_url": url, "protocol": "fast"}
    grader = forkrl.ChatGrader(**settings)
    cases = [(row["prompt"], row["rubrics"], row["response"]) for row in rows]
    prompts, rubrics, texts = zip(*cases, strict=True)
    forkrl.grade(grader, "Are you there?", ["Says yes"], "Yes.")

    async def side_by_side() -> None:
        await asyncio.gather(*(forkrl.agrade(grader, *case) for case in cases))

    def in_turn() -> None:
        for case in cases:
            forkrl.grade(grader, *case)

    yield "`forkrl.grade`, in turn", seconds(in_turn)
    yield "`forkrl.agrade`, gathered", seconds(asyncio.run, side_by_side())
    trl = forkrl.trl_reward("fork", grader)
    yield "`forkrl.trl_reward`", seconds(trl, prompts=prompts, completions=texts, rubrics=rubrics)
    extras = [{"prompt": prompt} for prompt in prompts]
    verl = {"reward": "fork", "template_opens_thinking": False, **settings}
    yield (
        "verl's `compute_score_batch`",
        seconds(compute_score_batch, prompts, texts, rubrics, extras, **verl),
    )


def main(rubrics: workload.Rubrics = RUBRICS, responses: workload.Responses = workload.RESPONSES) -> None:
    sizes, timings = (SMALL, SMALL * GROWTH), []
    for count in sizes:
        rows = make_rows(count, rubrics, responses)
        with tempfile.TemporaryDirectory() as folder, endpoint() as url:
            config = make_study(Path(folder), rows, url)
            parts = (time_library(rows, url), time_rules(config), time_commands(config, rows, url))
            timings.append(dict(chain(*parts)))
    small, large = timings
    header = ["Seconds", *(f"{count} responses" for count in sizes)]
    print_table(header, ([name, f"{small[name]:.2f}", f"{large[name]:.2f}"] for name in small))
    growth, steepest = max((large[name] / small[name], name) for name in small)
    # Half as much again allows for noise in the small times.
    conclude([Target(f"Steepest growth: {steepest}", growth, 1.5 * GROWTH, " times")])


if __name__ == "__main__":
    typer.run(main)
