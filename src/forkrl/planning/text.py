"""A plan, for a terminal or for a script."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from forkrl.planning.load import Assumptions, Load
from forkrl.planning.plan import Plan


def as_json(plan: Plan) -> dict[str, Any]:
    def figures(load: Load, cost: float | None) -> dict[str, float | None]:
        return {**{name: round(value) for name, value in asdict(load).items()}, "cost": cost}

    return {
        "study": plan.study.study,
        "jobs": [asdict(stage) for stage in plan.jobs],
        "prompts": {name: dict(counts) for name, counts in plan.prompts.items()},
        "grading": [
            {"stage": line.stage, "grader": line.grader, **figures(line.load, plan.cost_of(line))}
            for line in plan.grading
        ],
        "total": figures(plan.total, plan.cost),
        "disk_bytes": {use: size and round(size) for use, size in plan.disk.items()},
        "checks": [asdict(check) for check in plan.checks],
        "notes": plan.notes,
    }


def as_text(plan: Plan, assumptions: Assumptions) -> str:
    def figures(load: Load, cost: float | None) -> list[str]:
        counts = (load.requests, load.input_tokens, load.output_tokens)
        return [*(f"{count:,.0f}" for count in counts), "-" if cost is None else f"{cost:,.2f}"]

    jobs = [[stage.stage, str(stage.to_run), str(stage.done), str(stage.gpus)] for stage in plan.jobs]
    prompts = [
        [name, *(f"{n[split]:,}" for split in ("train", "dev", "test"))] for name, n in plan.prompts.items()
    ]
    grading = [[line.stage, line.grader, *figures(line.load, plan.cost_of(line))] for line in plan.grading]
    disk = [[use, "unknown" if size is None else _size(size)] for use, size in plan.disk.items() if size != 0]
    to_run = sum(stage.to_run for stage in plan.jobs)
    parts = [
        f"Study {plan.study.study}: {to_run:,} jobs to run, then its tables and report",
        _columns(["Stage", "To run", "Done", "GPUs a job"], jobs),
        _columns(["Data", "Train", "Dev", "Test"], prompts),
    ]
    notes = list(plan.notes)
    if grading:
        header = ["Grading", "Grader", "Requests", "Input tokens", "Output tokens", "Cost"]
        parts.append(_columns(header, [*grading, ["total", "", *figures(plan.total, plan.cost)]], text=2))
        length = (
            f"has {assumptions.response_tokens:,} tokens" if assumptions.response_tokens else "fills its cap"
        )
        notes.insert(
            0, f"Assumed: each response {length} and meets half its rubric, and no prefix is cached."
        )
    parts += [_columns(["Disk", "Size"], disk)] if disk else []
    parts += ["\n".join(notes)] if notes else []
    parts.append("\n".join(f"{'ok     ' if c.passed else 'PROBLEM'} {c.text}" for c in plan.checks))
    return "\n\n".join(parts)


def _size(size: float) -> str:
    unit, scale = next((pair for pair in (("TB", 1e12), ("GB", 1e9)) if size >= pair[1]), ("MB", 1e6))
    return f"{max(size / scale, 0.1):,.1f} {unit}"


def _columns(header: Sequence[str], rows: Sequence[Sequence[str]], text: int = 1) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[i]) if i < text else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in (header, *rows)
    )
