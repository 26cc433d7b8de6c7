"""A batch of groups to rewards, under the failure rules."""

import asyncio
import math
import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count
from numbers import Real

from forkrl.concurrency import gather, staggered
from forkrl.errors import InputError
from forkrl.grading.base import Grader
from forkrl.grading.chain import add_credit, grade_credit, read_response
from forkrl.grading.failures import GradeFailure, attempt
from forkrl.grading.verdicts import Grade, Response
from forkrl.rewards.base import Group, Reward, Score
from forkrl.rewards.scored import Scored
from forkrl.task import Task

__all__ = ["Scored", "score_groups"]


async def score_groups(
    reward: Reward,
    groups: Sequence[Group],
    *,
    deadline: float | None = None,
    log_sample: int = 0,
    seed: int = 0,
) -> list[list[Scored]]:
    """Grades still open after `deadline` seconds fail. `log_sample` responses also get the credit chain."""
    for group in groups:
        _check_needs(reward, group)
    total = sum(len(group.texts) for group in groups)
    sample = set(random.Random(seed).sample(range(total), min(log_sample, total)))
    position = count()
    scorers = [
        _GroupScorer(reward, group, {i for i in range(len(group.texts)) if next(position) in sample})
        for group in groups
    ]
    timeout = asyncio.timeout(deadline)
    try:
        async with timeout:
            await staggered(scorer.run for scorer in scorers)
    except TimeoutError:
        if not timeout.expired():
            raise
    late = GradeFailure("timeout", f"no answer within the batch's deadline of {deadline} s")
    return [_stand_in_for_failures(scorer.results(late)) for scorer in scorers]


class _GroupScorer:
    """Keeps each result as it arrives, so that the deadline costs only what is still open."""

    def __init__(self, reward: Reward, group: Group, sample: Collection[int]) -> None:
        self.reward, self.group, self.sample = reward, group, sample
        self.texts = group.texts
        self.sampled_texts = {group.texts[index] for index in sample}
        self.responses: dict[str, Response] = {}
        self.scores: dict[str, Score | GradeFailure] = {}
        self.logged: dict[str, Grade | GradeFailure] = {}

    async def run(self) -> None:
        prepared = asyncio.ensure_future(attempt(self._prepare()))
        await gather(prepared, *(self._grade(text, prepared) for text in dict.fromkeys(self.texts)))

    async def _prepare(self) -> None:
        if self.group.distinct_texts:
            self.group = await self.reward.prepare(self.group)
            if not isinstance(self.group, Group):
                raise InputError(f"{type(self.reward).__name__}.prepare must return the group")

    async def _grade(self, text: str, prepared: asyncio.Future[GradeFailure | None]) -> None:
        score = self.scores[text] = await attempt(self._score(text, prepared))
        if text in self.sampled_texts and isinstance(score, Score):
            chain = _credit_chain(self.reward.grader, self.group, self.responses[text], score.grade)
            self.logged[text] = await attempt(chain)

    async def _score(self, text: str, prepared: asyncio.Future[GradeFailure | None]) -> Score:
        reward, task = self.reward, self.group.task
        response = await read_response(reward.grader, task, text, reward.settings.units)
        self.responses[text] = response
        if not response.units:
            return Score(0.0, Grade(task, response, (), reward.method))
        if failure := await prepared:
            raise GradeFailure(failure.status, f"while preparing the group: {failure.detail}")
        score = await reward.score(self.group, response)
        if not (isinstance(score, Score) and isinstance(score.value, Real) and math.isfinite(score.value)):
            shown = score.value if isinstance(score, Score) else score
            raise InputError(
                f"{type(reward).__name__}.score gave {shown!r}: it must return Score(a finite number), "
                "or raise GradeFailure"
            )
        return score

    def results(self, late: GradeFailure) -> list[Scored]:
        results = []
        for index, text in enumerate(self.texts):
            response = self.responses.get(text) or Response(text, (), self.reward.settings.units)
            scored = Scored(self.group, response, self.reward.method, sampled=index in self.sample)
            score, logged = self.scores.get(text, late), self.logged.get(text)
            if isinstance(score, GradeFailure):
                results.append(replace(scored, failure=score))
            else:
                logged = logged if scored.sampled and isinstance(logged, Grade) else None
                results.append(replace(scored, reward=float(score.value), grade=score.grade, logged=logged))
        return results


async def _credit_chain(grader: Grader, group: Group, response: Response, grade: Grade | None) -> Grade:
    """The whole chain for the logs, keeping every verdict that the reward rested on."""
    if grade is None:
        return await grade_credit(grader, group.task, response, thorough=True)
    if grade.method != "credit":
        return await add_credit(grader, grade, thorough=True)
    if all(unit.correctness for unit in grade.units):
        return grade
    again = await add_credit(grader, grade, thorough=True)
    units = tuple(
        unit if unit.correctness else replace(unit, correctness=other.correctness, reason=other.reason)
        for unit, other in zip(grade.units, again.units, strict=True)
    )
    return replace(grade, units=units)


def _stand_in_for_failures(group: list[Scored]) -> list[Scored]:
    """A response that defeats the grader takes its group's lowest reward. An outage is left with none."""
    lowest = min((scored.reward for scored in group if scored.reward is not None), default=None)
    return [
        replace(scored, reward=lowest) if scored.failure and scored.status != "outage" else scored
        for scored in group
    ]


def _check_needs(reward: Reward, group: Group) -> None:
    for need in sorted(reward.needs):
        if not getattr(group, need):
            raise InputError(
                f"reward {reward.settings.reward!r} needs a column `{need}`, "
                f"and prompt {group.task.prompt_id} has nothing in it"
            )
    if "weights" in reward.needs:
        _check_weights(group.task, group.weights)


def _check_weights(task: Task, weights: Sequence[float]) -> None:
    if len(weights) != len(task.criteria):
        raise InputError(
            f"prompt {task.prompt_id} has {len(task.criteria)} criteria but {len(weights)} weights"
        )
    # A penalty that lost its sign would pay for the fault that it describes.
    if not any(weights) or any(new * old < 0 for new, old in zip(weights, task.weights, strict=True)):
        raise InputError(
            f"prompt {task.prompt_id}: its `weights` must keep the signs of its points, and not all be 0"
        )
