"""Tables with a row for each policy."""

from collections.abc import Sequence
from dataclasses import replace

from forkrl.analysis.catalogue import ABLATED, Result, families
from forkrl.analysis.measurements import Measurements, Panel
from forkrl.analysis.policies import Policy, policies
from forkrl.analysis.stats import Estimate, Interval
from forkrl.config.identity import training_grader
from forkrl.config.study import Study
from forkrl.report.table import PERCENT, WHOLE, Cell, Column, Section, Table
from forkrl.report.tables.common import JUDGES, POLICY, method_notes, named

MEASURES = [
    Column("recall", "Recall", PERCENT, failures_in_cell=False),
    Column("precision", "Precision", PERCENT, failures_in_cell=False),
    Column("f1", "F1", PERCENT, failures_in_cell=False),
    Column("official_score", "Official score", PERCENT),
    Column("win_rate", "Win rate", PERCENT),
    Column("n_ties", "Ties", WHOLE),
    Column("n_chars", "Characters", WHOLE),
    Column("n_failed", "Failed", WHOLE),
    Column("n_responses"),
]


def main(data: Measurements, result: Result) -> Table:
    panels = list(data.panels(result, data.study.evaluation.graders))
    table = _against_standard(data.study, f"Results on {result.datasets[0]}", panels)
    return replace(table, sections=[replace(s, title=s.title.partition(", ")[2]) for s in table.sections])


def beside_base(data: Measurements, result: Result) -> Table:
    panels = list(data.panels(result, data.study.evaluation.graders))
    sections = [
        Section(panel.title, [_row(panel, p, panel.policies[:1] if p.runs else []) for p in panel.policies])
        for panel in panels
    ]
    return Table(result.description, [*POLICY, *MEASURES], sections, _notes(data.study, panels))


def control(data: Measurements, result: Result) -> Table:
    panels = list(data.panels(result, [training_grader(data.study)]))
    return _against_standard(data.study, "Control: results by the training grader", panels)


def ablation(data: Measurements, result: Result) -> Table:
    study, is_units = data.study, result.name == "table_units"
    panels = list(data.panels(result, study.evaluation.graders))
    sections = []
    for panel in panels:
        for family in families(study, result.runs(panel.dataset), ABLATED[result.name]):
            shown = policies(study, family)
            rows = [_row(panel, policy, shown[:1] if policy != shown[0] else []) for policy in shown]
            rows = [row | {"setting": _setting(p, is_units)} for row, p in zip(rows, shown, strict=True)]
            sections.append(Section(f"{shown[0].reward} on {panel.title}", rows, panel.keys))
    label = "Units" if is_units else "Aggregation"
    notes = _notes(study, panels)
    if is_units:
        notes.append("The units are those of training. Evaluation splits every response into sentences.")
    return Table(f"{label} in the reward", [*POLICY, Column("setting", label), *MEASURES], sections, notes)


def presence(data: Measurements, result: Result) -> Table:
    panels = list(data.panels(result, data.study.evaluation.graders))
    sections = []
    for panel in panels:
        rows = []
        for policy in panel.policies:
            others = [*(panel.policies[:1] if policy.runs else ()), *policy.standards(panel.policies)]
            kinds = {
                kind: panel.estimate(policy, f"kinds.{kind}", others) for kind in ("presence", "absence")
            }
            rows.append(
                named(policy) | {kind: found or Estimate(Interval()) for kind, found in kinds.items()}
            )
        sections.append(Section(panel.title, rows, panel.keys))
    columns = [*POLICY, Column("presence", "Presence", PERCENT), Column("absence", "Absence", PERCENT)]
    note = (
        "The percentage of criteria satisfied, whatever their weights. A presence criterion asks for "
        "something, and an absence criterion forbids something. A dash means that no graded criterion is of "
        "that kind."
    )
    return Table(
        "Presence and absence criteria", columns, sections, [note, *method_notes(data.study, panels)]
    )


def _against_standard(study: Study, title: str, panels: Sequence[Panel]) -> Table:
    sections = [
        Section(
            panel.title, [_row(panel, p, p.standards(panel.policies)) for p in panel.policies], panel.keys
        )
        for panel in panels
    ]
    return Table(title, [*POLICY, *MEASURES], sections, _notes(study, panels))


def _row(panel: Panel, policy: Policy, others: Sequence[Policy]) -> dict[str, Cell]:
    means = {
        key: panel.estimate(policy, f"scores.{key}", others)
        for key in ("recall", "precision", "f1", "n_chars")
    }
    row: dict[str, Cell] = {
        **named(policy),
        **means,
        "n_failed": means["recall"] and means["recall"].n_failed,
        "n_responses": sum(seed.count for seed in panel.seeds(policy, "scores.n_chars")),
    }
    if official := panel.estimate(policy, "official.score", others):
        # HealthBench lets one example score below 0, and clips only the mean.
        clipped = Interval(*(None if bound is None else max(0.0, bound) for bound in official.interval))
        row["official_score"] = replace(official, interval=clipped)
    if panel.judges and policy.runs:
        row["win_rate"] = panel.estimate(policy, f"judges.{panel.judges[0]}_wins", others)
        row["n_ties"] = sum(seed.total for seed in panel.seeds(policy, f"judges.{panel.judges[0]}_ties"))
    return row


def _setting(policy: Policy, is_units: bool) -> str:
    settings = policy.runs[0].settings
    return settings.units if is_units else "mean" if settings.aggregation == "mean" else f"F{settings.beta:g}"


def _notes(study: Study, panels: Sequence[Panel]) -> list[str]:
    note = "Shares are percentages. Precision is labelled directly, in the same way for every policy."
    if judge := next((panel.judges[0] for panel in panels if panel.judges), None):
        note += f" Win rate is wins / (wins + losses) against the base model. {JUDGES[judge]}"
    unable = [panel.grader for panel in panels if study.evaluation.judges and not panel.judges]
    if unable:
        note += (
            f" There is no win rate by {' or '.join(dict.fromkeys(unable))}, which cannot compare responses."
        )
    if any(panel.seeds(panel.policies[0], "official.score") for panel in panels):
        note += " The official score is the benchmark's own; a mean below 0 is clipped, a difference is not."
    return [note, *method_notes(study, panels)]
