"""Agreement beside cost, with a row for each protocol."""

from collections.abc import Mapping, Sequence

from forkrl.analysis.stats import Estimate
from forkrl.calibration.sources import Source
from forkrl.calibration.trials import Trial
from forkrl.grading.failures import GradeFailure
from forkrl.report.table import DECIMAL, PERCENT, WHOLE, Cell, Column, Section, Style, Table

AGREEMENT = [
    Column("coverage", "Coverage r", DECIMAL),
    Column("attribution", "Attribution r", DECIMAL),
    Column("necessity", "Necessity r", DECIMAL),
    Column("correctness", "Correctness r", DECIMAL),
    Column("mean", "Mean r", DECIMAL),
    Column("direct_correctness", "Direct correctness r", DECIMAL),
    Column("direct_necessity", "Direct necessity r", DECIMAL),
    Column("ratings", "Ratings judge agrees %", PERCENT),
    Column("ratings_ties", "Ratings ties %", PERCENT),
    Column("choice", "Choice judge agrees %", PERCENT),
    Column("choice_ties", "Choice ties %", PERCENT),
]
COLUMNS = [
    Column("protocol", "Protocol"),
    *AGREEMENT,
    Column("n_failed", "Failed", WHOLE),
    Column("requests", "Requests", Style(1)),
    Column("input_tokens", "Tokens in", WHOLE),
    Column("cached_tokens", "Of them cached", WHOLE),
    Column("output_tokens", "Tokens out", WHOLE),
    Column("seconds", "Seconds", DECIMAL),
    Column("cost", "Cost", Style(5)),
    *(Column(f"{column.key}_n") for column in AGREEMENT),
]
NOTES = [
    "Brackets hold 95% bootstrap intervals over items; differences are paired. Failed items are left out. "
    "An r is missing where either side never varies.",
    "Requests, tokens, seconds and cost are for one item. Seconds add up the waits for its requests.",
]


def calibration_table(
    model: str, results: Sequence[tuple[Source, Mapping[str, Trial]]], seed: int, notes: Sequence[str]
) -> Table:
    sections = [_section(source, trials, seed) for source, trials in results]
    return Table(f"Calibration of {model}", COLUMNS, sections, [*notes, *NOTES])


def _section(source: Source, trials: Mapping[str, Trial], seed: int) -> Section:
    measured = {protocol: source.measure(trial.outcomes, seed) for protocol, trial in trials.items()}
    rows = []
    for protocol, trial in trials.items():
        row: dict[str, Cell] = {"protocol": protocol, **_cost(trial)}
        for name, measure in measured[protocol].items():
            paper = measured["paper"][name] if protocol == "fast" else None
            is_comparable = paper and None not in (paper.interval.value, measure.interval.value)
            differences = {"paper": measure.less(paper, seed)} if paper and is_comparable else {}
            row[name] = (
                Estimate(measure.interval, differences=differences) if differences else measure.interval
            )
            row[f"{name}_n"] = measure.n
        rows.append(row)
    return Section(f"{source.title}, on {len(source.items):,} {source.noun}", rows, {"against": source.name})


def _cost(trial: Trial) -> dict[str, Cell]:
    items = len(trial.outcomes)
    cells: dict[str, Cell] = {"n_failed": sum(isinstance(o, GradeFailure) for o in trial.outcomes)}
    if trial.usage:
        cells["requests"] = len(trial.usage) / items
    for name in ("input_tokens", "cached_tokens", "output_tokens", "seconds", "cost"):
        if known := [value for request in trial.usage if (value := getattr(request, name)) is not None]:
            cells[name] = sum(known) / items
    return cells
