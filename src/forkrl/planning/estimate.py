"""The jobs that `snakemake all` has left, and what each asks of a grader."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from forkrl.config.study import Run, Study
from forkrl.planning.load import Load
from forkrl.planning.rehearsal import Rehearsal
from forkrl.store.layout import BASE
from forkrl.training.checkpoints import last_whole_step
from forkrl.workflow import targets
from forkrl.workflow.job import Job, with_earlier
from forkrl.workflow.jobs import Jobs

PROBE = Load(1, 30, 20)


@dataclass(frozen=True)
class Line:
    stage: str
    grader: str
    load: Load


def all_jobs(jobs: Jobs) -> list[Job]:
    runs = [run.name for run in jobs.study.all_runs.values() if run.settings.in_all]
    summaries = (job for run in runs for job in targets.for_summary(jobs, run))
    return list(with_earlier([*targets.for_all(jobs), *summaries]))


def steps_left(study: Study, run: Run) -> int:
    return run.training.steps - last_whole_step(study.layout.checkpoints(run.name))


def costliest_candidate(jobs: Jobs, rehearsal: Rehearsal) -> str:
    """Until selection has run, the plan is for its most expensive outcome."""
    study = jobs.study

    def expense(name: str) -> tuple[float, float]:
        load = rehearsal.judging(name, study.trained_datasets[0])
        return load.cost(study.graders[name]) or 0, load.input_tokens + load.output_tokens

    return max(jobs.training_graders, key=expense)


def grading_lines(jobs: Jobs, pending: set[Job], rehearsal: Rehearsal, trainer: str) -> list[Line]:
    totals: dict[tuple[str, str], Load] = defaultdict(Load)
    for stage, grader, load in _loads(jobs, pending, rehearsal, trainer):
        if load.requests:
            totals[stage, grader] += load + PROBE
    return [Line(stage, grader, load) for (stage, grader), load in totals.items()]


def _loads(
    jobs: Jobs, pending: set[Job], rehearsal: Rehearsal, trainer: str
) -> Iterator[tuple[str, str, Load]]:
    study = jobs.study
    if selection := study.selection:
        sampled = selection.data or study.trained_datasets[0]
        for name in (*selection.candidates, *selection.references):
            if jobs.judge(name) in pending:
                yield "selection", name, rehearsal.judging(name, sampled) * selection.responses
    for dataset in study.trained_datasets:
        for what, name in (("weights", trainer), ("unit_criteria", trainer), ("types", jobs.typing_grader)):
            if jobs.prepare(dataset, what) in pending:
                yield "prepare", name, rehearsal.preparing(name, dataset, what)
    for run in study.all_runs.values():
        if jobs.train(run.name) in pending:
            yield f"train {run.name}", trainer, rehearsal.training(trainer, run) * steps_left(study, run)
    for policy in (BASE, *study.all_runs):
        for dataset in study.evaluated_datasets(policy):
            for name in study.evaluation.graders:
                if jobs.evaluate(policy, dataset, name) in pending:
                    yield "evaluate", name, rehearsal.table(name, policy, dataset)
            if jobs.control(policy, dataset) in pending:
                is_new = trainer not in study.evaluation.graders
                table = rehearsal.table(trainer, policy, dataset) if is_new else Load()
                curve = rehearsal.curve(trainer, policy, dataset) if study.evaluation.curve_every else Load()
                yield "control", trainer, table + curve
    for dataset in study.trained_datasets:
        if (standard := study.standard_run(dataset)) and jobs.removal(dataset) in pending:
            yield "removal", trainer, rehearsal.removal(trainer, standard.name, dataset)
