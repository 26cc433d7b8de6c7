"""A study's report: each table and figure that it can build, and its responses side by side."""

from dataclasses import replace
from pathlib import Path

from forkrl.analysis.catalogue import DESCRIPTIONS
from forkrl.config.study import Study
from forkrl.report.html.cases import Case, Sample, sample_cases
from forkrl.report.html.page import Page, Section, write_page
from forkrl.report.html.stored import Stored
from forkrl.report.table import Table
from forkrl.store.layout import BASE

SIDE_BY_SIDE = ("standard", "fork")


def write_study_report(study: Study, *, show_private: bool = False) -> Path:
    # Figures need matplotlib, which the pages of `grade` and `audit` must do without.
    from forkrl.report.results import render

    sections = [
        Section.of_table(result.name, made)
        if isinstance(made, Table)
        else Section(result.name, made.title, made.notes, svg=made.svg())
        for result, made in render(study)
    ]
    # Each data set's main table, which has no fixed name, then the figures, then the details.
    sections.sort(key=lambda section: (section.name in DESCRIPTIONS, section.svg is None))
    audit = study.layout.audit / "report.html"
    page = Page(
        kind="study",
        title=study.study,
        summary=study.note,
        facts=_facts(study),
        sections=sections,
        sample=study_sample(study, show_private=show_private or study.evaluation.show_private_text),
        links=[("Audit", audit.relative_to(study.layout.root).as_posix())] if audit.exists() else [],
    )
    return write_page(study.layout.report, page)


def study_sample(study: Study, *, show_private: bool) -> Sample:
    layout, evaluation = study.layout, study.evaluation
    graders = dict.fromkeys([*evaluation.graders, *(study.candidates if evaluation.control else ())])
    folders = [layout.data(dataset) for dataset in study.data]
    for run in (BASE, *_reported_runs(study)):
        last = f"step-{study.evaluated_steps(run)[-1]}"
        for dataset in study.evaluated_datasets(run):
            folders.append(layout.rollouts(run, dataset) / last)
            folders += [layout.evaluation(run, dataset, grader) / last for grader in graders]
    sample = sample_cases(Stored(folders), show_private=show_private, method=["credit"])
    return Sample(
        [replace(case, shown=_side_by_side(study, case)) for case in sample.cases],
        f"A sample: up to {evaluation.viewer_prompts:,} prompts of each split, on which evaluation also ran "
        f"the credit chain. The tables use direct precision. Shown: {sample.description}",
    )


def _reported_runs(study: Study) -> list[str]:
    return [run.name for run in study.all_runs.values() if run.settings.in_all]


def _facts(study: Study) -> dict[str, str]:
    runs = _reported_runs(study)
    return {
        "Policy": study.policy,
        "Data": ", ".join(study.data),
        "Runs": ", ".join(runs) if len(runs) <= 4 else str(len(runs)),
        "Measured by": ", ".join(
            f"{name} ({study.graders[name].model})" for name in study.evaluation.graders
        ),
    }


def _side_by_side(study: Study, case: Case) -> list[int]:
    """The base policy, then the first standard and FORK runs. Other runs fill the place of a missing one."""
    first: dict[str, int] = {}
    for index, answer in enumerate(case.answers):
        first.setdefault(BASE if answer.run == BASE else study.run(str(answer.run)).settings.reward, index)
    usual = [first[reward] for reward in (BASE, *SIDE_BY_SIDE) if reward in first]
    return list(dict.fromkeys([*usual, *range(len(case.answers))]))[:3]
