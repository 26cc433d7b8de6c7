"""The tables and figures that a study can build, and what each needs. The Snakefile imports this."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from forkrl.analysis.published import is_published
from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.grading.base import Ability
from forkrl.store.layout import BASE

Use = Literal["selection", "control", "removal", "types", "training"]
Evaluated = list[tuple[str, str]]

DESCRIPTIONS = {
    "table_presence": "The share of presence and of absence criteria that each policy satisfies.",
    "table_control": "The main table again, measured by the training grader.",
    "table_units": "Runs that differ only in how a response is split into units.",
    "table_aggregation": "Runs that differ only in how precision and recall are combined.",
    "table_selection": "Each candidate grader's correlation with the reference graders.",
    "table_quality": "Each policy's ratings on five dimensions of quality.",
    "table_judges": "Wins, ties, losses and failures against the base policy, under each judge.",
    "table_agreement": "How far the graders agree on the same responses.",
    "table_removal": "The recall that is left as units are removed, and the share called unnecessary.",
    "table_failures": "Failed grades by the length of the response.",
    "table_cost": "Grader requests, tokens and cost.",
    "table_published": "This study's numbers beside the paper's.",
    "figure_training": "Reward, recall, precision, length and failures at each training step.",
    "figure_checkpoints": "Each evaluated checkpoint on held-out prompts, by the training grader.",
    "figure_pareto": "Recall against win rate, or against precision where the grader cannot compare.",
    "figure_removal": "Recall as the least necessary units are removed.",
}
ABLATED = {"table_units": ("units",), "table_aggregation": ("aggregation", "beta")}


@dataclass(frozen=True)
class Result:
    name: str
    description: str
    files: list[Path]
    evaluated: Evaluated
    """Each run that it shows, with the data set that it is shown on."""
    uses: frozenset[Use] = frozenset()

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(dataset for _, dataset in self.evaluated))

    def runs(self, dataset: str) -> list[str]:
        return [run for run, shown_on in self.evaluated if shown_on == dataset]


def results(study: Study) -> list[Result]:
    runs = [BASE, *(run.name for run in study.all_runs.values() if run.settings.in_all)]
    trained = [(run, study.run(run).data) for run in runs[1:]]
    everything = [(run, dataset) for run in runs[1:] for dataset in study.evaluated_datasets(run)]
    found = []
    taken = set(DESCRIPTIONS)
    for dataset in dict.fromkeys(dataset for _, dataset in everything):
        name = f"table_{re.sub(r'[.-]', '_', dataset).lower()}"
        while name in taken:
            name += "_data"
        taken.add(name)
        shown = _with_base(pair for pair in everything if pair[1] == dataset)
        description = f"Recall, precision, F1, win rate and length of each policy on {dataset}."
        found.append(Result(name, description, _files(study, name), shown))
    for name, shown, uses in _others(study, trained, everything):
        if shown or name == "table_selection":
            found.append(Result(name, DESCRIPTIONS[name], _files(study, name), shown, frozenset(uses)))
    return found


def result(study: Study, name: str) -> Result:
    known = {result.name: result for result in results(study)}
    if name not in known:
        raise InputError(f"the study has no result {name!r}; its results are {', '.join(known)}")
    return known[name]


def graders_that(study: Study, ability: Ability) -> list[str]:
    return [name for name in study.evaluation.graders if ability in study.graders[name].abilities]


def families(study: Study, runs: Iterable[str], varied: Collection[str]) -> list[list[str]]:
    """Groups of runs that differ in the `varied` settings and in nothing else but their seeds."""
    groups = defaultdict(list)
    for run in map(study.run, runs):
        reward = run.settings.model_dump_json(exclude={*varied, "data", "training", "in_all"})
        groups[run.data, reward, run.training.model_dump_json(exclude=run.training.operational)].append(run)
    return [
        [run.name for run in group]
        for group in groups.values()
        if len({run.settings.model_dump_json(include=set(varied)) for run in group}) > 1
    ]


def _others(
    study: Study, trained: Evaluated, everything: Evaluated
) -> Iterator[tuple[str, Evaluated, list[Use]]]:
    evaluation = study.evaluation
    control: list[Use] = ["control"] if evaluation.control else []
    selection: list[Use] = ["selection"] if study.selection and not study.training.grader else []
    types: list[Use] = ["types"] if graders_that(study, "type criteria") else []
    judges = evaluation.judges if graders_that(study, "compare responses") else []
    standards = [pair for pair in trained if study.run(pair[0]) == study.standard_run(pair[1])]

    if types:
        yield "table_presence", _with_base(trained), types
    if control:
        yield "table_control", _with_base(trained), control
    for name, varied in ABLATED.items():
        ablated = families(study, (run for run, _ in trained), varied)
        yield name, [(run, study.run(run).data) for family in ablated for run in family], []
    if selection:
        yield "table_selection", [], selection
    if "ratings" in judges:
        yield "table_quality", everything, []
    if judges:
        yield "table_judges", everything, []
    if len({*evaluation.graders, *(study.candidates if control else ())}) > 1:
        yield "table_agreement", _with_base(trained), control
    if evaluation.removal_responses:
        yield "table_removal", standards, ["removal"]
        yield "figure_removal", standards, ["removal"]
    removal: list[Use] = ["removal"] if evaluation.removal_responses and standards else []
    yield "table_failures", _with_base(everything), ["training"]
    yield "table_cost", _with_base(everything), ["training", *selection, *types, *removal, *control]
    if study.compare_with_paper:
        yield "table_published", _with_base(pair for pair in everything if is_published(study, *pair)), types
    yield "figure_training", trained, ["training"]
    if evaluation.curve_every:
        yield "figure_checkpoints", _with_base(trained), ["control"]
    yield "figure_pareto", _with_base(trained), control


def _with_base(pairs: Iterable[tuple[str, str]]) -> Evaluated:
    shown = list(pairs)
    return [*dict.fromkeys((BASE, dataset) for _, dataset in shown), *shown]


def _files(study: Study, name: str) -> list[Path]:
    kind, stem = name.split("_", 1)
    if kind == "table":
        return [study.layout.tables / f"{stem}.{suffix}" for suffix in ("md", "csv", "tex")]
    return [study.layout.figures / f"{stem}.{suffix}" for suffix in ("pdf", "png")]
