from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forkrl.cli import app
from forkrl.errors import InputError

if TYPE_CHECKING:
    from forkrl.training.status import RunStatus

HEADER = ("Run", "State", "Step", "Left", "Reward", "Recall", "Precision", "Chars", "Failed")


@app.command()
def status(
    config: Annotated[
        Path | None, typer.Argument(help="The study's config. By default, every study in results/.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show each run's step, time left, latest figures and last error."""
    import json
    from dataclasses import asdict

    from forkrl.config.load import load_study
    from forkrl.training.status import run_status

    configs = [config] if config else sorted(Path("results").glob("*/study.json"))
    if not configs:
        raise InputError("no study has begun in results/: give its config")
    studies = [
        [run_status(study, run) for run in study.all_runs.values()] for study in map(load_study, configs)
    ]
    if as_json:
        print(json.dumps([asdict(run) for runs in studies for run in runs], indent=2))
    else:
        print("\n\n".join(map(_describe, studies)))


def _describe(runs: list[RunStatus]) -> str:
    rows = [HEADER, *map(_cells, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"Study {runs[0].study}"]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        lines.append(
            "  ".join(cell.ljust(width) if i < 2 else cell.rjust(width) for i, (cell, width) in cells)
        )
    for run in runs:
        lines += [f"{run.run}: last error: {_printable(run.last_error)}"] if run.last_error else []
        lines += [f"{run.run}: warning: {run.warning}"] if run.warning else []
    return "\n".join(lines)


def _cells(run: RunStatus) -> tuple[str, ...]:
    figures = zip(
        (run.reward, run.recall, run.precision, run.n_chars, run.failure_rate),
        (".3f", ".1%", ".1%", ",.0f", ".1%"),
        strict=True,
    )
    shown = ("-" if value is None else format(value, form) for value, form in figures)
    return (run.run, run.state, f"{run.step}/{run.steps}", _duration(run.seconds_left), *shown)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m" if seconds >= 60 else f"{seconds:.0f}s"


def _printable(text: str) -> str:
    # An error may quote a grader's reply, which must not steer the terminal.
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)
