"""A study: its data, graders, runs and evaluation."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from forkrl.config.training import TrainingSettings
from forkrl.datasets.settings import DatasetSettings
from forkrl.errors import InputError
from forkrl.grading.settings import GraderSettings
from forkrl.rewards.base import RewardSettings
from forkrl.settings import Name, Settings
from forkrl.store.layout import BASE, Layout

Judge = Literal["ratings", "choice"]
HeldOut = Literal["dev", "test"]


class SelectionSettings(Settings):
    candidates: list[Name] = Field(min_length=1)
    """The graders that could train."""
    references: list[Name] = Field(min_length=1)
    """The graders whose majority the candidates are compared with."""
    responses: int = Field(default=40, ge=2)
    """How many of the base policy's responses to training prompts are judged."""
    data: Name | None = None
    """The data set to sample from. By default, that of the first run."""
    seed: int = 0
    """Seeds the sample and the intervals."""


class EvaluationSettings(Settings):
    graders: list[Name] = Field(min_length=1)
    """The graders that measure each policy. The first gives the headline tables."""
    splits: list[HeldOut] = Field(default=["dev", "test"], min_length=1)
    """The splits to evaluate, where they have prompts. Leave out `test` while choosing settings."""
    prompts: PositiveInt = 100
    """The most prompts of a split that the tables are measured on."""
    samples: PositiveInt = 1
    """Responses for each prompt. More than one needs a `temperature`."""
    temperature: NonNegativeFloat = 0.0
    """At 0, decoding is greedy."""
    judges: list[Judge] = Field(default=["ratings", "choice"])
    """The preference judges, for graders that can compare responses."""
    control: bool = True
    """Also evaluate with the training grader."""
    curve_every: PositiveInt | None = None
    """Also evaluate the checkpoint at every so many steps, with the training grader."""
    curve_prompts: PositiveInt = 300
    """The most prompts that those checkpoints are measured on."""
    viewer_prompts: NonNegativeInt = 20
    """Prompts of each split that also get the credit chain, and are shown in the report's viewer."""
    removal_responses: NonNegativeInt = 40
    """Responses of the `standard` run in the unit-removal curve."""
    audit_responses: PositiveInt = 40
    """Responses of the base policy that the `audit` target changes and regrades."""
    show_private_text: bool = False
    """Show HealthBench's text in the report. Its makers ask that it not be put online."""


class RunSettings(RewardSettings):
    data: Name | None = None
    """The data set to train on. By default, the first."""
    training: dict[str, Any] = Field(default_factory=dict)
    """Training settings that differ for this run."""
    in_all: bool = True
    """Set it to false for a run that is built only when asked for by name."""


class VllmSettings(Settings):
    command: list[str] = Field(default=["vllm"], min_length=1)
    """The command that starts vLLM; `serve` and its arguments follow."""
    startup_seconds: PositiveFloat = 1800
    """How long a server may take to come up."""
    restarts: NonNegativeInt = 3
    """How often a job restarts a grader that died before it gives up."""


@dataclass(frozen=True)
class Run:
    """One reward with one seed."""

    name: str
    variant: str
    seed: int
    data: str
    settings: RunSettings
    training: TrainingSettings


class Study(Settings):
    study: Name
    """The study's name, and its folder under `results`."""
    note: str | None = None
    """A sentence printed under each table and in the report."""
    results: Path = Path("results")
    """The folder that holds studies."""
    policy: str
    """The model to train: a Hub name or a folder."""
    policy_revision: str | None = None
    """The policy's Hub revision."""
    data: dict[Name, DatasetSettings] = Field(min_length=1)
    """Data sets, by name."""
    graders: dict[Name, GraderSettings] = Field(min_length=1)
    """Graders, by name."""
    selection: SelectionSettings | None = None
    """How to pick the training grader, unless `training.grader` names it."""
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    """Training settings that all runs share."""
    runs: dict[Name, RunSettings] = Field(min_length=1)
    """The rewards to train, by name."""
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    """Each run is trained once for each seed. Seed 0 keeps the run's name; others are `<name>-seed<n>`."""
    evaluation: EvaluationSettings
    """How policies are measured."""
    vllm: VllmSettings = Field(default_factory=VllmSettings)
    """How graders are served."""
    spending_cap: PositiveFloat | None = None
    """The most that the study may spend on graders, in the currency of their `price`."""
    compare_with_paper: bool = False
    """Set the published numbers beside ours. Only a study with the paper's settings may."""

    @property
    def layout(self) -> Layout:
        return Layout(self.results / self.study)

    @cached_property
    def all_runs(self) -> dict[str, Run]:
        runs = [
            Run(
                name=f"{variant}-seed{seed}" if seed else variant,
                variant=variant,
                seed=seed,
                data=settings.data or next(iter(self.data)),
                settings=settings,
                training=TrainingSettings(**{**self.training.model_dump(), **settings.training}),
            )
            for variant, settings in self.runs.items()
            for seed in self.seeds
        ]
        return {run.name: run for run in runs}

    def run(self, name: str) -> Run:
        if name not in self.all_runs:
            raise InputError(f"the study has no run {name!r}; its runs are {', '.join(self.all_runs)}")
        return self.all_runs[name]

    def training_of(self, run: str) -> TrainingSettings:
        return self.training if run == BASE else self.run(run).training

    def standard_run(self, dataset: str) -> Run | None:
        """The first run of the standard reward on a data set, which others are compared with."""
        runs = self.all_runs.values()
        return next((run for run in runs if run.data == dataset and run.settings.reward == "standard"), None)

    @property
    def trained_datasets(self) -> list[str]:
        return list(dict.fromkeys(run.data for run in self.all_runs.values()))

    def evaluated_datasets(self, run: str) -> list[str]:
        trained = self.trained_datasets if run == BASE else [self.run(run).data]
        return list(dict.fromkeys(name for data in trained for name in (data, *self.data[data].also_test_on)))

    def evaluated_steps(self, run: str, dataset: str | None = None) -> list[int]:
        """Curves are drawn only on the data set that a run trained on."""
        if run == BASE:
            return [0]
        last, every = self.run(run).training.steps, self.evaluation.curve_every
        has_curve = dataset in (None, self.run(run).data)
        return [*(range(every, last, every) if every and has_curve else ()), last]

    @property
    def candidates(self) -> list[str]:
        """The graders of which one trains."""
        if self.training.grader or not self.selection:
            return [self.training.grader] if self.training.grader else []
        return self.selection.candidates
