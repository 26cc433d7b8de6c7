"""What a grader decides once for each prompt: its criteria's types and weights, or unit criteria."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from forkrl.concurrency import map_with_progress
from forkrl.config.identity import grader_identity
from forkrl.config.study import Study
from forkrl.grading.base import Grader
from forkrl.grading.failures import EVALUATION_FAILURE_LIMIT, GradeFailure, attempt, check_failure_rate
from forkrl.rewards.precision import elicit_unit_criteria
from forkrl.stages.graders import open_grader
from forkrl.store.files import Row
from forkrl.store.finished import Work
from forkrl.store.rows import Tables
from forkrl.task import Task

# For each table, one prompt's rows in the order of its criteria.
Answer = dict[str, list[Row]]
Question = Callable[[Grader, Task], Awaitable[Answer]]

TABLES = {
    "types": ("criterion_types",),
    "weights": ("criterion_types", "new_weights"),
    "unit_criteria": ("added_criteria",),
}


@dataclass(frozen=True)
class PreparedCriteria:
    study: Study
    dataset: str
    what: str
    grader: str
    tasks: Sequence[Task]
    compared: Mapping[str, tuple[str, str]] | None = None
    """For unit criteria: each prompt's response from the `standard` run, and from the base policy."""

    def work(self) -> Work:
        folder = self.study.layout.prepared(self.dataset, self.what)
        return Work(folder, self.tasks, self.grader, grader_identity(self.study, self.grader), self.compared)

    async def make(self) -> None:
        """The grader's cache keeps each answer, so that a second try asks only what failed."""
        work = self.work()
        if work.is_finished:
            return
        work.begin()
        log = self.study.layout.log(f"prepare/{self.dataset}/{self.what}-grader")
        async with open_grader(self.study, self.grader, log=log, stage="prepare") as grader:
            ask = partial(self._question(), grader)
            outcomes = await map_with_progress(lambda task: attempt(ask(task)), self.tasks, self.what)
        tables = Tables(*TABLES[self.what], "unprepared")
        for task, outcome in zip(self.tasks, outcomes, strict=True):
            key = {"prompt_id": task.prompt_id}
            if isinstance(outcome, GradeFailure):
                tables.add("unprepared", **key, what=self.what, status=outcome.status, detail=outcome.detail)
                continue
            for table, rows in outcome.items():
                for index, row in enumerate(rows):
                    tables.add(table, **key, criterion=index, **row)
        tables.write(work.folder)
        check_failure_rate(outcomes, EVALUATION_FAILURE_LIMIT)
        work.finish()

    def _question(self) -> Question:
        questions: dict[str, Question] = {
            "types": _types, "weights": _weights, "unit_criteria": self._unit_criteria
        }  # fmt: skip
        return questions[self.what]

    async def _unit_criteria(self, grader: Grader, task: Task) -> Answer:
        trained, base = (self.compared or {})[task.prompt_id]
        elicited = await elicit_unit_criteria(grader, task, [trained], [base])
        return {"added_criteria": [{"level": "unit", "text": text} for text in elicited]}


async def _types(grader: Grader, task: Task) -> Answer:
    kinds = await grader.type_criteria(task)
    return {"criterion_types": [{"grader": grader.name, "kind": kind} for kind in kinds]}


async def _weights(grader: Grader, task: Task) -> Answer:
    typed = await _types(grader, task)
    kinds = [row["kind"] for row in typed["criterion_types"]]
    weights = await grader.reweight(task, kinds) if "absence" in kinds else task.weights
    return typed | {"new_weights": [{"grader": grader.name, "weight": weight} for weight in weights]}
