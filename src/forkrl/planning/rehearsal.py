"""Each kind of job's grading, counted by running its real code on a few prompts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from forkrl import evaluation
from forkrl.config.study import Judge, Run, Study
from forkrl.evaluation import BENCHMARKS, Findings, Item
from forkrl.grading.base import Grader
from forkrl.grading.chain import read_response
from forkrl.planning.counter import RequestCounter
from forkrl.planning.load import Assumptions, Load
from forkrl.planning.material import spread, stand_in_response
from forkrl.rewards import Group, build_reward, reward_source
from forkrl.rewards.batch import score_groups
from forkrl.selection import judge_response
from forkrl.stages.removal import trace
from forkrl.store.layout import BASE
from forkrl.store.rows import Prompt, Rollout, Tables
from forkrl.task import Task

Work = Callable[[Grader, Task], Awaitable[object]]

SAMPLED_PROMPTS = 8
# Whole groups are scored, so that what a reward asks once a group is spread over it rightly.
SAMPLED_ROLLOUTS = 48
UNIT_CRITERIA = 5


@dataclass
class Rehearsal:
    study: Study
    assumptions: Assumptions
    prompts: dict[str, list[Prompt]]
    _means: dict[object, Load] = field(default_factory=dict)

    def response_tokens(self, run: str) -> int:
        cap = self.study.training_of(run).max_response_tokens
        return min(cap, self.assumptions.response_tokens or cap)

    def chosen(self, dataset: str, wanted: Callable[[Prompt], bool]) -> list[Prompt]:
        return list(filter(wanted, self.prompts[dataset]))

    def train_prompts(self, dataset: str) -> list[Prompt]:
        return self.chosen(dataset, lambda prompt: prompt.split == "train")

    def judging(self, grader: str, dataset: str) -> Load:
        """For one response."""

        async def work(counter: Grader, task: Task) -> None:
            text = stand_in_response(task, self.response_tokens(BASE))
            await judge_response(counter, task, await read_response(counter, task, text))

        return self._mean(grader, ("judge", dataset), self.train_prompts(dataset), work)

    def preparing(self, grader: str, dataset: str, what: str) -> Load:
        async def work(counter: Grader, task: Task) -> None:
            if what == "unit_criteria":
                text = stand_in_response(task, self.response_tokens(BASE))
                await counter.elicit_unit_criteria(task, [text], [text])
            elif (kinds := await counter.type_criteria(task)) and what == "weights":
                await counter.reweight(task, kinds)

        prompts = self.chosen(dataset, lambda p: p.in_table if what == "types" else p.split == "train")
        return self._mean(grader, (what, dataset), prompts, work) * len(prompts)

    def training(self, grader: str, run: Run) -> Load:
        """For one step."""
        training, tokens = run.training, self.response_tokens(run.name)
        # A user's reward may call a paid service of its own, so it is not run.
        reward = "fork" if reward_source(run.settings.reward) else run.settings.reward
        settings = run.settings.model_copy(update={"reward": reward, "beta": 1.0, "aggregation": "f_beta"})

        def group_of(size: int, logged: int, sample: int) -> Load:
            async def work(counter: Grader, task: Task) -> None:
                baseline, *texts = (stand_in_response(task, tokens, n) for n in range(size + 1))
                tests = (stand_in_response(task, self.assumptions.reason_tokens),) * UNIT_CRITERIA
                group = Group(task, tuple(texts), (baseline,), tuple(task.weights), tests)
                await score_groups(build_reward(settings, counter), [group], log_sample=logged)

            key = (run.data, reward, settings.units, tokens, size, logged)
            return self._mean(grader, key, self.train_prompts(run.data), work, sample)

        group = group_of(training.rollouts, 0, max(3, SAMPLED_ROLLOUTS // training.rollouts))
        for_the_log = group_of(1, 1, SAMPLED_PROMPTS) + group_of(1, 0, SAMPLED_PROMPTS) * -1
        logged = min(training.log_sample, training.prompts_per_step * training.rollouts)
        return group * training.prompts_per_step + for_the_log * logged

    def table(self, grader: str, run: str, dataset: str) -> Load:
        settings, source = self.study.evaluation, self.study.data[dataset].source
        prompts = self.chosen(dataset, lambda prompt: prompt.in_table)
        viewed = sum(
            min(settings.viewer_prompts, sum(prompt.split == split for prompt in prompts))
            for split in settings.splits
        )

        def each(with_credit: bool) -> Load:
            judges = () if run == BASE else tuple(settings.judges)
            benchmark = source if source in BENCHMARKS else None
            work = evaluating(self.response_tokens(run), with_credit, judges, benchmark)
            key = ("table", dataset, self.response_tokens(run), with_credit, judges)
            return self._mean(grader, key, prompts, work)

        return each(True) * viewed + each(False) * (len(prompts) * settings.samples - viewed)

    def curve(self, grader: str, run: str, dataset: str) -> Load:
        prompts, tokens = self.chosen(dataset, lambda prompt: prompt.in_curve), self.response_tokens(run)
        count = len(prompts) * len(self.study.evaluated_steps(run, dataset)) - sum(
            p.in_table for p in prompts
        )
        each = self._mean(grader, ("curve", dataset, tokens), prompts, evaluating(tokens))
        return each * count * self.study.evaluation.samples

    def removal(self, grader: str, run: str, dataset: str) -> Load:
        async def work(counter: Grader, task: Task) -> None:
            await trace(counter, task, _rollout(task, self.response_tokens(run)), Findings(Tables()))

        settings = self.study.evaluation
        prompts = self.chosen(dataset, lambda prompt: prompt.in_table)
        prompts = [prompt for prompt in prompts if prompt.split == "test"] or prompts
        count = min(settings.removal_responses, len(prompts) * settings.samples)
        return self._mean(grader, ("removal", dataset), prompts, work, 3) * count

    def _mean(
        self, grader: str, key: object, prompts: Sequence[Prompt], work: Work, sample: int = SAMPLED_PROMPTS
    ) -> Load:
        settings = self.study.graders[grader]
        if settings.kind != "chat" or not prompts:
            return Load()
        if (grader, key) not in self._means:
            counter = RequestCounter(grader, settings, self.assumptions)
            tasks = spread(prompts, sample)
            self._means[grader, key] = asyncio.run(measure(counter, tasks, work)) * (1 / len(tasks))
        return self._means[grader, key]


async def measure(grader: Grader, tasks: Sequence[Task], work: Work) -> Load:
    for task in tasks:
        await work(grader, task)
    return Load.of(grader.take_usage())


def evaluating(
    tokens: int,
    with_credit: bool = False,
    judges: tuple[Judge, ...] = (),
    benchmark: str | None = None,
) -> Work:
    async def work(grader: Grader, task: Task) -> None:
        rollout = _rollout(task, tokens)
        base = replace(rollout, text=stand_in_response(task, tokens, 1))
        item = Item(task, rollout, with_credit, base, judges, benchmark)
        await evaluation.evaluate(grader, item, Findings(Tables()))

    return work


def _rollout(task: Task, tokens: int) -> Rollout:
    return Rollout(task.prompt_id, task.prompt_id, None, None, "plan", stand_in_response(task, tokens))
