"""The jobs behind each table, figure, summary and report."""

from collections.abc import Callable, Iterable, Sequence

from forkrl.analysis.catalogue import Result, results
from forkrl.fingerprints import fingerprint
from forkrl.store.layout import BASE
from forkrl.workflow.job import Job
from forkrl.workflow.jobs import Jobs


def for_result(jobs: Jobs, result: Result) -> list[Job]:
    uses, study = result.uses, jobs.study
    needed = _evaluations(jobs, result.evaluated)
    if "selection" in uses:
        needed.append(jobs.select())
    if "control" in uses:
        needed += [
            jobs.control(run, data) for run, data in result.evaluated if data in study.trained_datasets
        ]
    for dataset in (dataset for dataset in result.datasets if dataset in study.trained_datasets):
        if "types" in uses:
            needed.append(jobs.prepare(dataset, "types"))
        standard = study.standard_run(dataset)
        if "removal" in uses and standard and standard.name in result.runs(dataset):
            needed.append(jobs.removal(dataset))
    return needed


def for_summary(jobs: Jobs, run: str) -> list[Job]:
    datasets = jobs.study.evaluated_datasets(run)
    return _evaluations(jobs, [(name, dataset) for dataset in datasets for name in (BASE, run)])


def for_all(jobs: Jobs) -> list[Job]:
    return list(dict.fromkeys(job for result in results(jobs.study) for job in for_result(jobs, result)))


def watch(needed: Sequence[Job], *shown: object) -> Callable[[object], str]:
    """A param that changes when an output is stale. Snakemake would not rebuild it for a removed input."""
    return lambda wildcards: fingerprint([(job.marker, job.marker.exists()) for job in needed], shown)


def _evaluations(jobs: Jobs, pairs: Iterable[tuple[str, str]]) -> list[Job]:
    needed = []
    for run, dataset in pairs:
        needed += [
            jobs.data(dataset),
            jobs.rollout(run, dataset),
            *([] if run == BASE else [jobs.train(run)]),
        ]
        needed += [jobs.evaluate(run, dataset, grader) for grader in jobs.study.evaluation.graders]
    return list(dict.fromkeys(needed))
