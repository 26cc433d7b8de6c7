"""`forkrl report`, and the stage that writes a study's report."""

from pathlib import Path
from typing import Annotated

import typer

from forkrl.cli import app, stage
from forkrl.cli.options import ConfigFile


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="results/<study>, or the --out folder of `forkrl grade`.")],
    show_private: Annotated[
        bool, typer.Option("--show-private", help="Show HealthBench's text. Keep that page offline.")
    ] = False,
) -> None:
    """Write a folder's report.html again from its tables, with no grader request."""
    from forkrl.stages.report import write_report

    typer.echo(write_report(folder, show_private=show_private))


@stage.command("report")
def report_stage(config: ConfigFile) -> None:
    """Write the study's report.html."""
    from forkrl.config.load import load_study
    from forkrl.report.html import write_study_report

    typer.echo(write_study_report(load_study(config)))
