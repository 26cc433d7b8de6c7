"""Policies over the steps of training."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements
from forkrl.analysis.policies import Policy, policies
from forkrl.analysis.samples import estimate
from forkrl.analysis.stats import Array
from forkrl.config.identity import training_grader
from forkrl.errors import InputError
from forkrl.report.plots import Plot, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each column's label and scale.
TRAINING = {
    "reward": ("Reward", 1),
    "recall": ("Recall (%)", 100),
    "precision": ("Precision (%)", 100),
    "n_chars": ("Characters", 1),
    "words_per_unit": ("Words a unit", 1),
    "failure_rate": ("Failed grades (%)", 100),
}
HELD_OUT = {key: TRAINING[key] for key in ("recall", "precision")} | {
    "f1": ("F1 (%)", 100),
    "n_chars": TRAINING["n_chars"],
}


def training(data: Measurements, result: Result) -> Plot:
    study, stored = data.study, data.query("steps", runs=[run for run, _ in result.evaluated])
    if missing := {run for run, _ in result.evaluated} - {row["run"] for row in stored}:
        raise InputError(f"run {min(missing)} has not been trained: run `snakemake {result.name}`")
    window = max(1, max(row["step"] for row in stored) // 30)
    with style.canvas(2 * len(result.datasets), 3, width=3.2, height=2.5) as (figure, grid):
        for dataset, panels in zip(result.datasets, grid.reshape(-1, 6), strict=True):
            for axes, (column, (label, scale)) in zip(panels, TRAINING.items(), strict=True):
                for policy in policies(study, result.runs(dataset)):
                    seeds = _smoothed(_by_seed(stored, policy, column) * scale, window)
                    _draw_seeds(axes, seeds, style.look(study, policy), policy.label)
                _label(axes, dataset, label)
            panels[-1].set_ylim(-0.1, max(1, panels[-1].get_ylim()[1]))
        style.legend(figure)
    note = (
        f"Training rollouts, graded by {training_grader(study)}. Rewards differ in kind, so compare their "
        "trends only. Where a reward needs no precision, it is measured on a sample of each step's "
        "responses."
    )
    if window > 1:
        note += f" Each point is the mean of the last {window} steps."
    if len(study.seeds) > 1:
        note += " Lines are means over seeds, and bands span the seeds."
    return Plot("Training curves", figure, [note])


def checkpoints(data: Measurements, result: Result) -> Plot:
    study, failed = data.study, 0
    panels = list(data.panels(result, [training_grader(study)], "in_curve"))
    with style.canvas(2 * len(panels), 2, width=4.2, height=2.8) as (figure, grid):
        for panel, row in zip(panels, grid.reshape(-1, 4), strict=True):
            base, *trained = panel.policies
            for axes, (measure, (label, scale)) in zip(row, HELD_OUT.items(), strict=True):
                start = panel.estimate(base, f"scores.{measure}")
                for policy in trained:
                    steps = panel.steps(policy)
                    points = [estimate(panel.seeds(policy, f"scores.{measure}", step)) for step in steps]
                    look = style.look(study, policy)
                    style.curve(axes, [0, *steps], [start, *points], look, policy.label, scale=scale)
                    failed += sum(point.n_failed for point in points if point and measure == "recall")
                failed += start.n_failed if start and measure == "recall" else 0
                _label(axes, panel.title, label)
        style.legend(figure)
    note = (
        "Step 0 is the base model. Bands are 95% bootstrap intervals over prompts. Failed grades: "
        f"{failed:,}."
    )
    return Plot("Checkpoints on held-out prompts", figure, [note])


def _by_seed(stored: Sequence[dict[str, Any]], policy: Policy, column: str) -> Array:
    """A row for each seed and a column for each step from 1, with NaN where nothing was measured."""
    names = policy.run_names
    rows = [row for row in stored if row["run"] in names]
    values = np.full((len(names), max(row["step"] for row in rows)), np.nan)
    for row in rows:
        values[names.index(row["run"]), row["step"] - 1] = row[column]
    return values


def _smoothed(values: Array, window: int) -> Array:
    padded = np.pad(values, ((0, 0), (window - 1, 0)), constant_values=np.nan)
    return _known_mean(np.lib.stride_tricks.sliding_window_view(padded, window, axis=1), axis=2)


def _known_mean(values: Array, axis: int) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis))


def _draw_seeds(axes: Axes, seeds: Array, look: style.Look, name: str) -> None:
    steps = np.arange(1, seeds.shape[1] + 1)
    every = max(1, len(steps) // 8)
    axes.plot(steps, _known_mean(seeds, 0), **look._asdict(), markevery=every, ms=3, lw=1.2, label=name)
    if len(seeds) > 1:
        axes.fill_between(
            steps, np.fmin.reduce(seeds), np.fmax.reduce(seeds), color=look.color, alpha=0.12, lw=0
        )


def _label(axes: Axes, title: str, measure: str) -> None:
    style.label(axes, title, "Step", measure)
    axes.locator_params("x", integer=True, nbins=6, min_n_ticks=1)
    style.say_if_empty(axes)
