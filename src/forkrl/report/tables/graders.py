"""How graders compare with one another."""

from itertools import combinations

import numpy as np

from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements
from forkrl.analysis.stats import Interval, bootstrap, pearson, ratio_interval
from forkrl.errors import InputError
from forkrl.report.table import FINE, PERCENT, WHOLE, Cell, Column, Marked, Section, Table
from forkrl.report.tables.common import grader_note

SELECTED_ON = ("coverage", "attribution", "necessity", "correctness", "mean")
VERDICTS = {
    "coverage": "criterion met",
    "necessity": "unit necessary",
    "correctness": "unit passes",
    "ratings": "preference by ratings",
    "choice": "preference by choice",
}
SCORES = {"recall": "recall", "precision": "precision", "f1": "F1"}


def selection(data: Measurements, result: Result) -> Table:
    study, rows = data.study, []
    stored = data.query("selection", graders=study.candidates)
    for name in study.candidates:
        found = {row["judgment"]: row for row in stored if row["grader"] == name}
        if not found:
            raise InputError(f"candidate {name} has not been measured: run `snakemake {result.name}`")
        mean = found["mean"]
        rows.append(
            {judgment: Interval(row["r"], row["r_low"], row["r_high"]) for judgment, row in found.items()}
            | {"grader": Marked(name, "selected") if mean["selected"] else name}
            | {"selected": mean["selected"], "n_failed": mean["n_failed"], "n_verdicts": mean["n"]}
        )
    columns = [
        Column("grader", "Candidate"),
        Column("selected"),
        *(Column(judgment, judgment.title(), FINE) for judgment in SELECTED_ON),
        Column("n_verdicts", "Verdicts", WHOLE),
        Column("n_failed", "Failed", WHOLE),
    ]
    settings = study.selection
    assert settings, "the catalogue lists this table only for a study that selects"
    note = (
        f"Pearson's r with the majority of {', '.join(settings.references)}, on {settings.responses} "
        "responses to training prompts, with 95% bootstrap intervals over responses. A dash means that one "
        "side's answers never varied."
    )
    notes = [note, grader_note(study, [*settings.candidates, *settings.references])]
    return Table.simple("Grader selection", columns, rows, notes)


def agreement(data: Measurements, result: Result) -> Table:
    graders = data.graders(result)
    panels = [panel for panel in data.panels(result, graders) if panel.grader == graders[0]]
    sums = {
        tuple(row.values())[:-1]: row["sums"]
        for row in data.query("agreement", runs=[run for run, _ in result.evaluated], graders=graders)
    }
    sections = []
    for panel in panels:
        for grader, other in combinations(graders, 2):
            keys = {**panel.keys, "grader": grader, "other_grader": other}
            found = {judgment: sums.get((*keys.values(), judgment)) for judgment in VERDICTS | SCORES}
            rows = [_agreement(judgment, prompts) for judgment, prompts in found.items() if prompts]
            sections.append(Section(f"{grader} and {other} on {panel.dataset}, {panel.split}", rows, keys))
    columns = [
        Column("judgment", "Judgment"),
        Column("same", "Same verdict", PERCENT),
        Column("r", "Pearson's r", FINE),
        Column("n", "Compared", WHOLE),
    ]
    note = (
        "Over every policy's responses that both graders graded, with 95% bootstrap intervals over prompts. "
        "The same verdict is a percentage. There is no r where one grader's answers never varied."
    )
    if len(graders) < 2:
        note = f"There is nothing to compare: {graders[0]} both trains and evaluates."
    return Table("Agreement between graders", columns, sections, [note, grader_note(data.study, graders)])


def _agreement(judgment: str, prompts: list[list[float]]) -> dict[str, Cell]:
    *moments, same = np.array(prompts).T
    return {
        "judgment": (VERDICTS | SCORES)[judgment],
        "same": ratio_interval(same, moments[0]) if judgment in VERDICTS else None,
        "r": bootstrap(moments, pearson),
        "n": round(moments[0].sum()),
    }
