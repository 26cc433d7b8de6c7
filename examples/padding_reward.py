import forkrl


class RecallLessPadding(forkrl.Reward):
    """Recall, less a cost for each unit that is not needed."""

    method = "credit"

    async def score(self, group, response):
        grade = await forkrl.grade_credit(self.grader, group.task, response)
        idle = sum(not unit.necessary for unit in grade.units)
        cost = self.settings.options.get("cost", 0.02)
        return forkrl.Score(max(0.0, grade.recall - cost * idle), grade)
