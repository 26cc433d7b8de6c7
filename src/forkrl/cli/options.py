"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("config/config.yaml")

ConfigFile = Annotated[Path, typer.Argument(help="The study's config, or `study.json` in its results.")]
RunName = Annotated[str, typer.Option("--run", help="The run's name.")]
DatasetName = Annotated[str, typer.Option("--dataset", help="The data set's name in the config.")]
