"""Where a data set comes from, and how it is filtered and split."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from forkrl.settings import Name, Settings

Source = Literal["file", "rubrichub_medical", "rubrichub_science", "healthbench", "researchqa"]


class DatasetSettings(Settings):
    source: Source = "file"
    """Your own `file`, or a public data set, which is downloaded at a pinned revision."""
    path: Path | None = None
    """Your file, or a local stand-in for the public data set's."""
    test: NonNegativeInt | None = None
    """How many prompts to hold out for testing. By default a tenth, unless the file has a `split` column."""
    dev: NonNegativeInt = 0
    """How many prompts to hold out for choosing settings."""
    train: PositiveInt | None = None
    """The most prompts to train on."""
    seed: int = 20260707
    """Seeds the splits."""
    also_test_on: list[Name] = Field(default_factory=list)
    """Other data sets on which to evaluate the runs that train on this one."""
