"""How much recall is left as a response's least necessary units are taken out."""

import random
from collections.abc import Collection, Iterator

from forkrl.concurrency import each, map_with_progress
from forkrl.config.identity import grader_identity, training_grader
from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.evaluation import Findings, grade_both_ways
from forkrl.grading.base import Grader
from forkrl.grading.chain import grade_recall, read_response
from forkrl.grading.failures import EVALUATION_FAILURE_LIMIT, GradeFailure, attempt, check_failure_rate
from forkrl.grading.verdicts import Grade, Response
from forkrl.stages.graders import open_grader
from forkrl.store.finished import Work
from forkrl.store.rows import Rollout, Tables, read_prompts, read_rollouts
from forkrl.task import Task

RANKINGS = ("credit", "direct", "random")
TENTHS = range(11)


async def removal(study: Study, dataset: str) -> None:
    run, name, layout = study.standard_run(dataset), training_grader(study), study.layout
    if run is None:
        raise InputError(f"unit removal needs a `standard` run on {dataset}")
    prompts = [prompt for prompt in read_prompts(layout.data(dataset)) if prompt.in_table]
    tested = [prompt for prompt in prompts if prompt.split == "test"] or prompts
    tasks = {prompt.task.prompt_id: prompt.task for prompt in tested}
    rollouts = read_rollouts(layout.rollouts(run.name, dataset) / f"step-{run.training.steps}")
    chosen = [r for r in rollouts if r.prompt_id in tasks][: study.evaluation.removal_responses]
    work = Work(layout.removal(dataset), chosen, tasks, name, grader_identity(study, name))
    if work.is_finished:
        return
    findings = Findings(Tables("removals"))
    async with open_grader(study, name, log=layout.log(f"removal/{dataset}"), stage="removal") as grader:
        await map_with_progress(
            lambda rollout: trace(grader, tasks[rollout.prompt_id], rollout, findings), chosen, "unit removal"
        )
    work.begin()
    findings.tables.write(work.folder)
    check_failure_rate(findings.outcomes.get("removals", ()), EVALUATION_FAILURE_LIMIT)
    work.finish()


async def trace(grader: Grader, task: Task, rollout: Rollout, findings: Findings) -> None:
    async def regrade(text: str) -> Grade:
        return await grade_recall(grader, task, await read_response(grader, task, text))

    outcomes = await grade_both_ways(grader, task, rollout.text)
    direct, credit = outcomes["direct"], outcomes["credit"]
    points = [(ranking, tenth) for ranking in RANKINGS for tenth in TENTHS]
    grades = [credit] * len(points)
    if isinstance(direct, Grade) and isinstance(credit, Grade):
        texts = list(_shortened(direct, credit, random.Random(rollout.response_id)))
        distinct = [text for text in dict.fromkeys(texts) if text != rollout.text]
        regraded = dict(zip(distinct, await each(attempt(regrade(text)) for text in distinct), strict=True))
        grades = [regraded.get(text, direct) for text in texts]
    for (ranking, tenth), grade in zip(points, grades, strict=True):
        findings.tables.add(
            "removals", response_id=rollout.response_id, grader=grader.name, ranking=ranking,
            removed=tenth / 10, recall=None if isinstance(grade, GradeFailure) else grade.recall,
            status=findings.status("removals", grade),
        )  # fmt: skip


def _shortened(direct: Grade, credit: Grade, rng: random.Random) -> Iterator[str]:
    # Ties fall in one random order, so that no ranking gains from where a unit stands.
    shuffled = rng.sample(range(len(direct.units)), len(direct.units))
    orders = {
        "credit": sorted(shuffled, key=lambda unit: credit.units[unit].credit or 0),
        "direct": sorted(shuffled, key=lambda unit: direct.units[unit].necessary),
        "random": shuffled,
    }
    for ranking in RANKINGS:
        for tenth in TENTHS:
            yield _without(direct.response, orders[ranking][: (len(shuffled) * tenth + 5) // 10])


def _without(response: Response, removed: Collection[int]) -> str:
    if len(removed) == len(response.units):
        return ""
    kept, position = [], 0
    for unit in (response.units[index] for index in sorted(removed)):
        kept.append(response.text[position : unit.start])
        position = unit.end
    return "".join([*kept, response.text[position:]])
