"""The reward that compares a response with the base policy's, with no rubric."""

import zlib

from forkrl.grading.verdicts import Response
from forkrl.rewards.base import Group, Reward, Score

FIRST_EARNS = {"first": 1.0, "tie": 0.5, "second": 0.0}


class Holistic(Reward):
    needs = frozenset({"baselines"})
    abilities = frozenset({"compare responses"})

    async def score(self, group: Group, response: Response) -> Score:
        baseline = group.baselines[0]
        if response.text == baseline:
            return Score(FIRST_EARNS["tie"])
        # The order alternates over prompts and steps, and is the same for a whole group, so that a
        # grader's taste for one position gives no response an advantage over its siblings.
        policy_first = (zlib.crc32(group.task.prompt_id.encode()) + group.step) % 2 == 0
        pair = (response.text, baseline) if policy_first else (baseline, response.text)
        earned = FIRST_EARNS[(await self.grader.rate(group.task, *pair, for_training=True)).winner]
        return Score(earned if policy_first else 1 - earned)
