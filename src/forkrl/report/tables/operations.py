"""What grading cost, and where it failed."""

from itertools import groupby
from operator import itemgetter
from typing import Any, get_args

from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements
from forkrl.analysis.stats import share_interval
from forkrl.config.identity import training_grader
from forkrl.grading.failures import FailureStatus
from forkrl.report.table import DECIMAL, PERCENT, WHOLE, Cell, Column, Row, Section, Style, Table

CAUSES: tuple[str, ...] = get_args(FailureStatus)


def failures(data: Measurements, result: Result) -> Table:
    found = data.query("failures", graders=data.graders(result), training_grader=training_grader(data.study))
    sections = []
    for (stage, grader), counts in groupby(found, itemgetter("stage", "grader")):
        bands = {
            shortest: {row["status"]: row["n"] for row in rows}
            for shortest, rows in groupby(counts, itemgetter("shortest"))
        }
        seen = [cause for cause in CAUSES if any(cause in band for band in bands.values())]
        rows = [_band(shortest, band, seen) for shortest, band in bands.items()]
        title = f"{'Training' if stage == 'train' else 'Evaluation'}, graded by {grader}"
        sections.append(Section(title, rows, {"stage": stage, "grader": grader}))
    columns = [
        Column("length", "Characters"),
        Column("n_responses", "Responses", WHOLE),
        Column("n_failed", "Failed", WHOLE),
        Column("failure_rate", "Failure rate", Style(2, scale=100)),
        *(Column(cause, cause.replace("_", " ").capitalize(), WHOLE) for cause in CAUSES),
    ]
    note = (
        "The rate is a percentage, with Wilson's 95% interval. A rate that climbs with length acts as a "
        "length penalty in training, and leaves long responses out of the means in evaluation."
    )
    return Table("Failed grades by length", columns, sections, [note])


def cost(data: Measurements, result: Result) -> Table:
    runs = list(dict.fromkeys(run for run, _ in result.evaluated))
    rows = data.query("cost", runs=runs, graders=list(data.study.graders))
    columns = [
        Column("stage", "Stage"),
        Column("run", "Run"),
        Column("grader", "Grader"),
        Column("requests", "Requests", WHOLE),
        Column("failed_requests", "Failed", WHOLE),
        Column("input_tokens", "Tokens in", WHOLE),
        Column("cache_hit_rate", "Cached", PERCENT),
        Column("output_tokens", "Tokens out", WHOLE),
        Column("seconds", "Seconds", WHOLE),
        Column("cost", "Cost", DECIMAL),
    ]
    note = (
        "Requests for the config's runs and graders, retries included. Cached is the percentage of prompt "
        "tokens that hit the server's prefix cache. Seconds are summed over requests, which overlap. Only a "
        "grader with a price has a cost."
    )
    if not rows:
        return Table.simple("Cost of grading", columns, [], ["No grader recorded a request."])
    return Table.simple("Cost of grading", columns, [*rows, _total(rows)], [note])


def _band(shortest: int | None, counts: dict[str, int], causes: list[str]) -> dict[str, Cell]:
    n, failed = sum(counts.values()), sum(counts.get(cause, 0) for cause in CAUSES)
    length = (
        f"{shortest:,} to {2 * shortest - 1:,}" if shortest else None if shortest is None else "under 250"
    )
    return {
        "length": length,
        "n_responses": n,
        "n_failed": failed,
        "failure_rate": share_interval(failed, n),
        **{cause: counts.get(cause, 0) for cause in causes},
    }


def _total(rows: list[dict[str, Any]]) -> Row:
    summed = ("requests", "failed_requests", "input_tokens", "output_tokens", "seconds", "cost")
    known = {key: [row[key] for row in rows if row[key] is not None] for key in summed}
    return {"stage": "total", **{key: sum(values) for key, values in known.items() if values}}
