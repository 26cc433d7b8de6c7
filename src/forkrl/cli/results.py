"""The stages that end a study: its tables, its figures and each run's summary."""

from typing import Annotated

import typer

from forkrl.cli import stage
from forkrl.cli.options import ConfigFile, RunName


@stage.command()
def result(
    config: ConfigFile,
    name: Annotated[
        list[str] | None, typer.Option(help="A table or figure to write. Repeat it, or leave it out for all.")
    ] = None,
) -> None:
    """Write tables as Markdown, CSV and LaTeX, and figures as PDF and PNG."""
    from forkrl.config.load import load_study
    from forkrl.stages.result import write_results

    write_results(load_study(config), name or [])


@stage.command()
def summary(config: ConfigFile, run: RunName) -> None:
    """Write one run's results beside the base model's."""
    from forkrl.config.load import load_study
    from forkrl.stages.summary import write_summary

    write_summary(load_study(config), run)
