"""A graded folder whose every verdict can be worked out by eye."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from support.truth import TruthGrader

from forkrl.grading.chain import grade_credit, read_response
from forkrl.grading.failures import attempt
from forkrl.store.files import write_json
from forkrl.store.rows import GRADE_TABLES, Prompt, Rollout, Tables
from forkrl.task import Criterion, Message, Task


class ExplainingGrader(TruthGrader):
    """Gives reasons that quote the text, as a real grader's do."""

    async def attribution(self, task, response, verdicts):
        verdicts = await super().attribution(task, response, verdicts)
        return tuple(
            replace(verdict, reason=f"{self.name} looked for {criterion.text}")
            for verdict, criterion in zip(verdicts, task.criteria, strict=True)
        )

    async def review(self, task, response, verdicts, credits, *, thorough=False):
        review = await super().review(task, response, verdicts, credits, thorough=thorough)
        labels = {
            unit: replace(label, reason=f"{self.name} checked {response.units[unit].text}")
            for unit, label in review.labels.items()
        }
        return replace(review, labels=labels)


def prompt(prompt_id, question, rubric, *, private=False, reference=None, dataset="answers"):
    criteria = tuple(Criterion(text, weight) for text, weight in rubric.items())
    task = Task(prompt_id, (Message("user", question),), criteria, reference)
    return Prompt(task, dataset, private=private)


def graded_folder(folder, entries, graders=None):
    """`entries` pairs each prompt with its responses by run. A response's id is `<prompt>/<run>`."""
    tables = Tables("prompts", "criteria", "responses", "units", *GRADE_TABLES)
    graders = graders or [ExplainingGrader("judge")]

    async def grade_all():
        for asked, responses in entries:
            task = asked.task
            tables.add_prompt(asked)
            for run, text in responses.items():
                rollout = Rollout(f"{task.prompt_id}/{run}", task.prompt_id, run, None, "grade", text)
                response = await read_response(graders[0], task, text)
                tables.add_rollout(rollout, response.units)
                for grader in graders:
                    outcome = await attempt(grade_credit(grader, task, response, thorough=True))
                    tables.add_grades(rollout, grader.name, {"credit": outcome})

    # Playwright keeps an event loop running on the main thread.
    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, grade_all()).result()
    tables.write(folder)
    write_json(folder / "grade.json", {"command": "grade"})
    return folder


def cases_in(page):
    found = re.search(r'id="cases">(.*?)</script>', page.read_text(encoding="utf-8"))
    return json.loads(found[1]) if found else []
