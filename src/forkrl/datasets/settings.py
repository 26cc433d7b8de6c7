"""Where a data set comes from, and how it is filtered and split."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from forkrl.settings import Name, Settings

Source = Literal["file", "rubrichub_medical", "rubrichub_science", "healthbench", "researchqa"]


class DatasetSettings(Settings):
    source: Source = "file"
    """Your own `file`, or a public data set, which is downloaded at a pinned revision."""
    path: Path | None = None
    """Your file, or a local stand-in for the public data set's."""
    test_path: Path | None = None
    """A second file of yours, which holds the test prompts."""
    researchqa_path: Path | None = None
    """For `rubrichub_science`: a local stand-in for all of ResearchQA, whose prompts are kept out."""
    test: NonNegativeInt | None = None
    """How many prompts to hold out for testing. By default a tenth, those marked so, or the paper's."""
    dev: NonNegativeInt = 0
    """How many prompts to hold out for choosing settings."""
    train: NonNegativeInt | None = None
    """The most prompts to train on. At 0, the default for HealthBench and ResearchQA, all are held out."""
    seed: int = 20260707
    """Seeds the splits."""
    also_test_on: list[Name] = Field(default_factory=list)
    """Other data sets on which to evaluate the runs that train on this one."""

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if self.source == "file" and self.path is None:
            raise ValueError("give the `path` of your file, or a public `source`")
        if self.test_path and self.source != "file":
            raise ValueError("`test_path` is for your own files: remove it, or `source`")
        if self.researchqa_path and self.source != "rubrichub_science":
            raise ValueError("`researchqa_path` is only for `source: rubrichub_science`")
        return self

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.path, self.test_path, self.researchqa_path) if path]

    @property
    def is_local(self) -> bool:
        return bool(self.path and (self.researchqa_path or self.source != "rubrichub_science"))

    @property
    def evaluation_only(self) -> bool:
        return self.train == 0 or (self.train is None and self.source in ("healthbench", "researchqa"))
