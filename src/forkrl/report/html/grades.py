"""The page of a graded file: its means, failures and cost, and its responses."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from forkrl.analysis.stats import ratio_interval
from forkrl.report.html.cases import sample_cases
from forkrl.report.html.page import Page, Section, write_page
from forkrl.report.html.stored import Stored
from forkrl.report.table import PERCENT, WHOLE, Cell, Column, Style, Table
from forkrl.store.files import Row

SCORED = ("ok", "empty")
MEANS = [
    Column("recall", "Recall", PERCENT),
    Column("precision", "Precision", PERCENT),
    Column("f1", "F1", PERCENT),
]


def write_grades_page(folder: Path, *, summary: Table | None = None, show_private: bool = False) -> Path:
    """Pass the folder's `grades_summary` if it is at hand: its intervals are the slow part."""
    stored = Stored([folder])
    tables = {
        "scores": summary or grades_summary(folder),
        "failures": _failures(stored),
        "cost": _cost(stored),
    }
    page = Page(
        kind="grades",
        title=", ".join(dict.fromkeys(row["dataset"] for row in stored.rows("prompts", "dataset"))),
        sections=[Section.of_table(name, table) for name, table in tables.items() if table.blocks()],
        sample=sample_cases(stored, show_private=show_private),
    )
    return write_page(folder / "report.html", page)


def grades_summary(folder: Path) -> Table:
    stored = Stored([folder])
    responses = {
        row["response_id"]: row for row in stored.rows("responses", "response_id", "prompt_id", "run")
    }
    groups: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for score in stored.rows("scores"):
        score |= responses[score["response_id"]]
        groups[score["run"], score["grader"], score["method"]].append(score)
    columns = [
        Column("run", "Run"), Column("grader", "Grader"), Column("method", "Method"),
        Column("n", "Graded", WHOLE), Column("n_failed", "Failed", WHOLE), *MEANS,
    ]  # fmt: skip
    rows = [
        {"run": run, "grader": grader, "method": method, **_means(scores)}
        for (run, grader, method), scores in groups.items()
    ]
    note = "Means over the graded responses, in percent, with 95% intervals over prompts."
    return Table.simple("Scores", columns, rows, [note])


def _means(scores: Sequence[Row]) -> dict[str, Cell]:
    by_prompt: dict[str, list[Row]] = defaultdict(list)
    for score in scores:
        if score["status"] in SCORED:
            by_prompt[score["prompt_id"]].append(score)
    counts = [len(own) for own in by_prompt.values()]
    cells: dict[str, Cell] = {"n": sum(counts), "n_failed": len(scores) - sum(counts)}
    for mean in MEANS:
        totals = [sum(score[mean.key] for score in own) for own in by_prompt.values()]
        cells[mean.key] = ratio_interval(totals, counts)
    return cells


def _failures(stored: Stored) -> Table:
    lengths: dict[str, list[int]] = defaultdict(list)
    for score in stored.rows("scores", "status", "n_chars"):
        if score["status"] not in SCORED:
            lengths[score["status"]].append(score["n_chars"])
    columns = [
        Column("status", "Cause"),
        Column("n", "Grades", WHOLE),
        Column("chars", "Mean characters", WHOLE),
    ]
    rows: list[dict[str, Cell]] = [
        {"status": status, "n": len(own), "chars": sum(own) / len(own)} for status, own in lengths.items()
    ]
    return Table.simple("Failed grades", columns, rows, ["A failed grade has no score, and is in no mean."])


def _cost(stored: Stored) -> Table:
    summed = [
        Column("input_tokens", "Prompt tokens", WHOLE), Column("cached_tokens", "Of them cached", WHOLE),
        Column("output_tokens", "Output tokens", WHOLE), Column("cost", "Cost", Style(4)),
    ]  # fmt: skip
    usage = stored.rows("usage", "grader", *(column.key for column in summed))
    rows = []
    for grader, requests in Counter(request["grader"] for request in usage).items():
        row: dict[str, Cell] = {"grader": grader, "requests": requests}
        for column in summed:
            known = [r[column.key] for r in usage if r["grader"] == grader and r[column.key] is not None]
            row[column.key] = sum(known) if known else None
        rows.append(row)
    columns = [Column("grader", "Grader"), Column("requests", "Requests", WHOLE), *summed]
    return Table.simple(
        "Cost", columns, rows, ["All requests made for this folder. A cached answer makes none."]
    )
