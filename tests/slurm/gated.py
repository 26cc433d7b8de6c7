"""FORK, but slow while a file exists, and noting where it runs. The test's config names it as a reward."""

import asyncio
import os
from pathlib import Path

from forkrl.rewards import reward_class


class Gated(reward_class("fork")):
    def __init__(self, grader, settings):
        super().__init__(grader, settings)
        self.gate = Path(settings.options["gate"])
        with self.gate.with_suffix(".trainers").open("a") as notes:
            print(os.environ["SLURM_JOB_ID"], os.environ["CUDA_VISIBLE_DEVICES"], file=notes)

    async def prepare(self, group):
        await asyncio.sleep(3 if self.gate.exists() else 0)
        return group
