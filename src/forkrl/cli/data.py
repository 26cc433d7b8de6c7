"""`forkrl stage data`."""

import typer

from forkrl.cli import stage
from forkrl.cli.options import ConfigFile, DatasetName


@stage.command()
def data(config: ConfigFile, dataset: DatasetName) -> None:
    """Read or download a data set, split it, and write its prompts and criteria."""
    from forkrl.config.load import load_study
    from forkrl.stages.data import prepare_data

    typer.echo(prepare_data(load_study(config), dataset))
