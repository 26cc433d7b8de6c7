"""The stage that makes what a reward or a table needs beforehand."""

from typing import Annotated, Literal

import typer

from forkrl.cli import stage
from forkrl.cli.options import ConfigFile, DatasetName


@stage.command()
def prepare(
    config: ConfigFile,
    dataset: DatasetName,
    what: Annotated[
        Literal["baselines", "weights", "unit_criteria", "types", "offline"],
        typer.Option(
            help="baselines, offline: responses of the base policy, of the standard run. "
            "weights, unit_criteria: for the rewards that need them. types: for the presence table."
        ),
    ],
) -> None:
    """Make, once, what a reward or a table needs beforehand."""
    from forkrl.config.load import load_study
    from forkrl.stages.prepare import prepare

    prepare(load_study(config), dataset, what)
