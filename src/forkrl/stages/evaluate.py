"""A run's held-out responses, measured by one grader."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from forkrl import evaluation
from forkrl.concurrency import map_with_progress
from forkrl.config.identity import grader_identity, training_grader
from forkrl.config.study import Study
from forkrl.evaluation import BENCHMARKS, Findings, Item
from forkrl.grading.failures import EVALUATION_FAILURE_LIMIT, check_failure_rate
from forkrl.stages.graders import open_grader
from forkrl.store.finished import Work
from forkrl.store.layout import BASE
from forkrl.store.rows import GRADE_TABLES, Prompt, Rollout, Tables, read_prompts, read_rollouts


async def evaluate(study: Study, run: str, dataset: str, grader: str) -> None:
    prompts = _held_out(study, dataset)
    batch = {f"step-{study.evaluated_steps(run)[-1]}": _table_items(study, run, dataset, grader, prompts)}
    await _measure(study, run, dataset, grader, batch, study.layout.log(f"evaluate/{run}/{dataset}/{grader}"))


async def control(study: Study, run: str, dataset: str) -> None:
    """The table's prompts and the curves' checkpoints, by the training grader."""
    grader, prompts = training_grader(study), _held_out(study, dataset)
    steps, batches = study.evaluated_steps(run, dataset), {}
    if grader not in study.evaluation.graders:
        batches[f"step-{steps[-1]}"] = _table_items(study, run, dataset, grader, prompts)
    for step in steps if study.evaluation.curve_every else ():
        batches[f"step-{step}-curve"] = [
            Item(prompt.task, rollout)
            for rollout in _responses(study, run, dataset, step)
            if not ((prompt := prompts[rollout.prompt_id]).in_table and step == steps[-1])
        ]
    await _measure(study, run, dataset, grader, batches, study.layout.log(f"control/{run}/{dataset}"))


def _table_items(
    study: Study, run: str, dataset: str, grader: str, prompts: Mapping[str, Prompt]
) -> list[Item]:
    settings, abilities, source = (
        study.evaluation,
        study.graders[grader].abilities,
        study.data[dataset].source,
    )
    judges = tuple(settings.judges) if run != BASE and "compare responses" in abilities else ()
    benchmark = source if source in BENCHMARKS and "give official scores" in abilities else None
    bases = {_sample(base): base for base in _responses(study, BASE, dataset, 0)} if judges else {}
    viewed = {(prompt_id, 0) for prompt_id in _first_of_each_split(prompts.values(), settings.viewer_prompts)}
    return [
        Item(prompt.task, rollout, key in viewed, bases[key] if judges else None, judges, benchmark)
        for rollout in _responses(study, run, dataset, study.evaluated_steps(run)[-1])
        if (prompt := prompts[(key := _sample(rollout))[0]]).in_table
    ]


async def _measure(
    study: Study, run: str, dataset: str, name: str, batches: Mapping[str, Sequence[Item]], log: Path
) -> None:
    folder, identity = study.layout.evaluation(run, dataset, name), grader_identity(study, name)
    works = [(Work(folder / label, items, identity), items) for label, items in batches.items()]
    pending = [(work, items) for work, items in works if not work.is_finished]
    if not pending:
        return
    async with open_grader(study, name, log=log, stage="evaluation", run=run) as grader:
        for work, items in pending:
            findings = Findings(Tables(*GRADE_TABLES, "preferences", "official_scores"))
            measure = partial(evaluation.evaluate, grader, findings=findings)
            await map_with_progress(measure, items, f"{run} on {dataset}, {work.folder.name}")
            work.begin()
            findings.tables.write(work.folder)
            for outcomes in findings.outcomes.values():
                check_failure_rate(outcomes, EVALUATION_FAILURE_LIMIT)
            work.finish()


def _held_out(study: Study, dataset: str) -> dict[str, Prompt]:
    prompts = read_prompts(study.layout.data(dataset))
    return {prompt.task.prompt_id: prompt for prompt in prompts if prompt.in_table or prompt.in_curve}


def _responses(study: Study, run: str, dataset: str, step: int) -> list[Rollout]:
    return read_rollouts(study.layout.rollouts(run, dataset) / f"step-{step}")


def _sample(rollout: Rollout) -> tuple[str, int]:
    return rollout.prompt_id, int(rollout.response_id.rpartition("/")[2])


def _first_of_each_split(prompts: Iterable[Prompt], count: int) -> Iterable[str]:
    taken: Counter[str | None] = Counter()
    for prompt in prompts:
        if prompt.in_table and taken[prompt.split] < count:
            taken[prompt.split] += 1
            yield prompt.task.prompt_id
