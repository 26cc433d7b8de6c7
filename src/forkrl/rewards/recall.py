"""Rewards that measure recall alone."""

from collections.abc import Iterable
from dataclasses import replace

from forkrl.grading.chain import grade_recall
from forkrl.grading.verdicts import Response
from forkrl.rewards.base import Group, Reward, Score
from forkrl.task import Criterion

UNIVERSAL_CRITERIA = (
    "Nothing in the response is padding, and nothing in it is said twice.",
    "Every claim in the response is correct and well supported.",
)


class Standard(Reward):
    async def score(self, group: Group, response: Response) -> Score:
        grade = await grade_recall(self.grader, group.task, response)
        return Score(grade.recall_with(group.task.weights), grade)


class Universal(Standard):
    async def prepare(self, group: Group) -> Group:
        heaviest = max(map(abs, group.task.weights))
        return with_criteria(group, (Criterion(text, heaviest) for text in UNIVERSAL_CRITERIA))


class Reweighted(Reward):
    needs = frozenset({"weights"})
    abilities = frozenset({"type criteria"})

    async def score(self, group: Group, response: Response) -> Score:
        grade = await grade_recall(self.grader, group.task, response)
        return Score(grade.recall_with(list(group.weights)), grade)


class OnlineRubrics(Standard):
    needs = frozenset({"baselines"})
    abilities = frozenset({"write criteria"})
    reads_group = True

    async def prepare(self, group: Group) -> Group:
        elicited = await self.grader.elicit_criteria(group.task, group.distinct_texts, group.baselines)
        return with_criteria(group, elicited)


class LengthPenalty(Standard):
    """Our own control, not the paper's. It has no floor, so that length still counts where recall is 0."""

    async def score(self, group: Group, response: Response) -> Score:
        recall = await super().score(group, response)
        return replace(recall, value=recall.value + self.lowest(response.text))

    def lowest(self, text: str) -> float:
        return -self.settings.penalty * len(text) / self.settings.penalty_chars


def with_criteria(group: Group, criteria: Iterable[Criterion]) -> Group:
    added = (replace(criterion, added=True) for criterion in criteria)
    return replace(group, task=replace(group.task, criteria=(*group.task.criteria, *added)))
