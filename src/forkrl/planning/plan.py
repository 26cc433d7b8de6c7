"""A study's plan: its jobs, grading, disk and checks."""

import asyncio
import shutil
from collections import Counter
from dataclasses import dataclass, field, replace

from forkrl.config.identity import fixed_grader, training_grader
from forkrl.config.study import Study
from forkrl.errors import ForkrlError
from forkrl.grading.settings import ChatGraderSettings
from forkrl.grading.spending import SpendingCap
from forkrl.planning.checks import Check, data_checks, grader_check
from forkrl.planning.counter import RequestCounter
from forkrl.planning.disk import disk_needs
from forkrl.planning.estimate import Line, all_jobs, costliest_candidate, grading_lines
from forkrl.planning.load import Assumptions, Load
from forkrl.planning.material import planned_splits, spread
from forkrl.planning.rehearsal import Rehearsal, evaluating, measure
from forkrl.rewards import reward_source
from forkrl.stages.graders import build_grader
from forkrl.store.layout import BASE
from forkrl.workflow.jobs import Jobs

PILOT_PROMPTS = 3
STAGES = (
    "fetch", "data", "sample", "judge", "select", "prepare", "train", "rollout", "evaluate", "control",
    "removal", "audit",
)  # fmt: skip


@dataclass(frozen=True)
class StageJobs:
    stage: str
    to_run: int
    done: int
    gpus: int
    """The most that one of its jobs takes."""


@dataclass
class Plan:
    study: Study
    jobs: list[StageJobs]
    prompts: dict[str, Counter[str]]
    grading: list[Line]
    disk: dict[str, float | None]
    checks: list[Check]
    notes: list[str] = field(default_factory=list)

    @property
    def total(self) -> Load:
        return sum((line.load for line in self.grading), Load())

    def cost_of(self, line: Line) -> float | None:
        return line.load.cost(self.study.graders[line.grader])

    @property
    def cost(self) -> float | None:
        costs = [cost for line in self.grading if (cost := self.cost_of(line)) is not None]
        return sum(costs) if costs else None


def make_plan(study: Study, assumptions: Assumptions, *, offline: bool = False, pilot: bool = False) -> Plan:
    jobs = Jobs(study)
    planned = all_jobs(jobs)
    pending = {job for job in planned if not job.marker.exists()}
    used = dict.fromkeys(
        [*study.evaluated_datasets(BASE), *(n for n in study.data if jobs.data(n) in planned)]
    )
    found = {name: planned_splits(jobs, name) for name in used}
    splits = {name: own for name, (own, _) in found.items()}
    rehearsal = Rehearsal(study, assumptions, {name: own.prompts for name, own in splits.items()})
    is_known = bool(fixed_grader(study)) or jobs.select().marker.exists()
    trainer = training_grader(study) if is_known else costliest_candidate(jobs, rehearsal)
    lines = grading_lines(jobs, pending, rehearsal, trainer)

    asked = {line.grader for line in lines}
    chat = {n: g for n, g in study.graders.items() if n in asked and isinstance(g, ChatGraderSettings)}
    answering = {
        name: grader_check(study, name, settings, offline=offline) for name, settings in chat.items()
    }
    stages = []
    for stage in sorted({job.stage for job in planned}, key=STAGES.index):
        own = [job for job in planned if job.stage == stage]
        to_run = len(pending.intersection(own))
        stages.append(StageJobs(stage, to_run, len(own) - to_run, max(job.gpus for job in own)))
    counts = {name: Counter(str(p.split) for p in own.prompts) for name, own in splits.items()}
    checks = [*data_checks(study, splits), *answering.values()]
    plan = Plan(study, stages, counts, lines, disk_needs(jobs, pending, rehearsal, lines), checks)

    for name in (name for name in jobs.hosted if pilot and name in chat and answering[name].passed):
        _correct_by_pilot(plan, rehearsal, name, chat[name])
    if not is_known and lines:
        plan.notes.append(f"Selection has not run, so {trainer}, its costliest candidate, is taken to win.")
    if typical := [name for name, (_, is_own) in found.items() if not is_own]:
        plan.notes.append(
            f"Not downloaded yet, so counted on typical prompts: {', '.join(typical)}. "
            "After `snakemake downloads`, the plan uses and checks the real ones."
        )
    _add_remarks(plan, jobs)
    return plan


def _correct_by_pilot(plan: Plan, rehearsal: Rehearsal, name: str, settings: ChatGraderSettings) -> None:
    """Ask the real grader a few of the counted questions, and scale its tokens by what it reports."""
    study = plan.study
    tasks = spread(rehearsal.prompts[study.trained_datasets[0]], PILOT_PROMPTS)
    work = evaluating(
        rehearsal.response_tokens(BASE), with_credit=True, judges=tuple(study.evaluation.judges)
    )

    async def ask() -> Load:
        async with build_grader(study, name, cache=False) as grader:
            return await measure(grader, tasks, work)

    real = asyncio.run(ask())
    counted = asyncio.run(measure(RequestCounter(name, settings, rehearsal.assumptions), tasks, work))
    if not real.input_tokens:
        raise ForkrlError(f"grader {name!r} gave no answer with token counts, so the pilot measured nothing")
    each = counted.requests / real.requests
    inputs = real.input_tokens * each / counted.input_tokens
    outputs = real.output_tokens * each / counted.output_tokens
    for index, line in enumerate(plan.grading):
        if line.grader == name:
            load = Load(
                line.load.requests, line.load.input_tokens * inputs, line.load.output_tokens * outputs
            )
            plan.grading[index] = replace(line, load=load)
    plan.notes.append(
        f"A pilot of {real.requests:.0f} requests to {name} scaled its input tokens by {inputs:.2f} "
        f"and its output tokens by {outputs:.2f}."
    )


def _add_remarks(plan: Plan, jobs: Jobs) -> None:
    study, notes = plan.study, plan.notes
    unpriced = dict.fromkeys(line.grader for line in plan.grading if plan.cost_of(line) is None)
    if hosted := [name for name in unpriced if name in jobs.hosted]:
        notes.append(f"The cost leaves out {', '.join(hosted)}: give each a `price` in the config.")
    if in_process := [name for name, grader in study.graders.items() if grader.kind == "nli"]:
        notes.append(f"These graders run in process, and make no requests: {', '.join(in_process)}.")
    if own := [name for name, run in study.runs.items() if reward_source(run.reward)]:
        notes.append(f"Your own rewards are not run, but counted as `fork`: {', '.join(own)}.")
    capped = sum(plan.cost_of(line) or 0 for line in plan.grading if line.grader in jobs.hosted)
    if study.spending_cap:
        spent = SpendingCap(study.layout.spending, study.spending_cap).spent
        left = study.spending_cap - spent
        text = f"hosted graders will cost about {capped:,.2f}, and spending_cap leaves {left:,.2f}"
        plan.checks.append(Check(capped <= left, text))
    root = study.layout.root.resolve()
    free = shutil.disk_usage(next(folder for folder in (root, *root.parents) if folder.exists())).free
    needed = sum(size or 0 for use, size in plan.disk.items() if not use.startswith("Download"))
    plan.checks.append(
        Check(
            needed <= free,
            f"the results will take about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free",
        )
    )
