"""Rewards that combine recall with precision."""

from collections.abc import Sequence
from dataclasses import replace

from forkrl.grading.base import Grader
from forkrl.grading.chain import grade_credit, grade_direct
from forkrl.grading.failures import GradeFailure
from forkrl.grading.verdicts import Response
from forkrl.rewards.base import Group, Reward, Score
from forkrl.task import Task


class Fork(Reward):
    uses_precision = True
    method = "credit"

    async def score(self, group: Group, response: Response) -> Score:
        return self.combine(await grade_credit(self.grader, group.task, response))


class GenericCriteria(Reward):
    uses_precision = True
    method = "direct"

    async def score(self, group: Group, response: Response) -> Score:
        return self.combine(await grade_direct(self.grader, group.task, response))


class _UnitCriteria(Reward):
    abilities = frozenset({"write criteria", "apply unit criteria"})
    uses_precision = True
    method = "direct"

    async def score(self, group: Group, response: Response) -> Score:
        return self.combine(await grade_direct(self.grader, group.task, response, group.unit_criteria))


class OfflineCriteria(_UnitCriteria):
    needs = frozenset({"unit_criteria"})


class OnlineCriteria(_UnitCriteria):
    reads_group = True

    async def prepare(self, group: Group) -> Group:
        elicited = await elicit_unit_criteria(self.grader, group.task, group.distinct_texts)
        return replace(group, unit_criteria=elicited)


async def elicit_unit_criteria(
    grader: Grader, task: Task, responses: Sequence[str], baselines: Sequence[str] = ()
) -> tuple[str, ...]:
    elicited = await grader.elicit_unit_criteria(task, responses, baselines)
    if not elicited:
        # With none, the units would be judged as `generic_criteria` judges them.
        raise GradeFailure("bad_reply", "the grader wrote no unit criteria")
    return elicited
