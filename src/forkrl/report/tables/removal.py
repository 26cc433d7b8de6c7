"""How much recall is left as units are removed, and how many units were called unnecessary."""

from dataclasses import replace

from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements, Panel
from forkrl.analysis.published import UNNECESSARY_UNITS
from forkrl.analysis.samples import estimate
from forkrl.analysis.stats import Estimate
from forkrl.config.identity import training_grader
from forkrl.errors import InputError
from forkrl.report.plots import Plot, style
from forkrl.report.table import PERCENT, WHOLE, Column, Row, Section, Table
from forkrl.report.tables.common import grader_note

RANKINGS = {"credit": "By credit", "direct": "By direct labels", "random": "At random"}
TENTHS = range(11)
NOTE = (
    "Units are removed in the order that a method ranks least necessary, and recall is graded again. The "
    "random order is a control of ours. Intervals are 95% bootstrap intervals over prompts."
)


def table(data: Measurements, result: Result) -> Table:
    study, sections = data.study, []
    for panel, title in _panels(data, result):
        rows: list[Row] = [
            {"removed": tenth / 10, **{ranking: _recall(panel, ranking, tenth) for ranking in RANKINGS}}
            for tenth in TENTHS
        ]
        sections.append(Section(f"Recall left: {title}", rows, panel.keys))
    for panel in data.panels(result, study.evaluation.graders[:1]):
        policy = panel.policies[0]
        rows = [
            {
                "method": method,
                "unnecessary": found,
                "n_responses": _responses(panel, f"unnecessary.{method}"),
            }
            for method in ("credit", "direct")
            if (found := panel.estimate(policy, f"unnecessary.{method}"))
        ]
        sections.append(Section(f"Unnecessary units: {policy.name} on {panel.title}", rows, panel.keys))
    columns = [
        Column("removed", "Units removed", PERCENT),
        *(Column(ranking, label, PERCENT) for ranking, label in RANKINGS.items()),
        Column("method", "Method"),
        Column("unnecessary", "Called unnecessary", PERCENT),
        Column("n_responses", "Responses", WHOLE),
    ]
    notes = [
        f"Percentages. {NOTE}",
        grader_note(study, [training_grader(study), study.evaluation.graders[0]]),
    ]
    if study.compare_with_paper:
        notes.append(f"Published: {UNNECESSARY_UNITS:.0%} of units are called unnecessary.")
    return Table("Unit removal", columns, sections, notes)


def plot(data: Measurements, result: Result) -> Plot:
    panels, failed = _panels(data, result), 0
    with style.canvas(1, len(panels), width=5.0, height=3.8) as (figure, grid):
        for (panel, title), axes in zip(panels, grid[0], strict=True):
            for (ranking, label), look in zip(RANKINGS.items(), style.RANKINGS, strict=True):
                recalls = [_recall(panel, ranking, tenth) for tenth in TENTHS]
                style.curve(axes, [tenth * 10 for tenth in TENTHS], recalls, look, label, scale=100)
                failed += sum(recall.n_failed for recall in recalls if recall)
            style.label(axes, title, "Units removed (%)", "Recall (%)")
            axes.set_ylim(bottom=0)
        style.legend(figure)
    return Plot("Unit removal", figure, [f"{NOTE} Failed grades: {failed:,}."])


def _panels(data: Measurements, result: Result) -> list[tuple[Panel, str]]:
    """The training grader removes units, though it need not have evaluated the run."""
    grader, found = training_grader(data.study), []
    for evaluated in data.panels(result, data.study.evaluation.graders[:1]):
        panel = replace(evaluated, grader=grader)
        if n := _responses(panel, "removal.random_0"):
            run = panel.policies[0].name
            found.append(
                (panel, f"{n} responses of {run} on {panel.dataset}, {panel.split}, graded by {grader}")
            )
    if missing := set(result.datasets) - {panel.dataset for panel, _ in found}:
        raise InputError(f"no units were removed on {min(missing)} yet: run `snakemake {result.name}`")
    return found


def _responses(panel: Panel, measure: str) -> int:
    return round(
        sum(seed.answered.sum() + seed.failed.sum() for seed in panel.seeds(panel.policies[0], measure))
    )


def _recall(panel: Panel, ranking: str, tenth: int) -> Estimate | None:
    policy = panel.policies[0]
    others = {} if ranking == "random" else {"random": panel.seeds(policy, f"removal.random_{tenth}")}
    return estimate(panel.seeds(policy, f"removal.{ranking}_{tenth}"), others)
