"""The look that all figures share. matplotlib is imported on first use, so tables never wait for it."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from forkrl.analysis.policies import Policy
from forkrl.analysis.stats import Array, Estimate, Interval
from forkrl.config.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Look(NamedTuple):
    color: str
    marker: str
    linestyle: str


# Okabe and Ito's colours, which stay apart under colour blindness. Markers and dashes do the rest.
_COLORS = ("#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255", "#999933")
_MARKERS, _DASHES = "^Dv<>PXph*", ("--", "-.", ":")
BASE, STANDARD, FORK = Look("0.45", "o", ":"), Look("#D55E00", "s", "-"), Look("#0072B2", "o", "-")
_RESERVED = {"standard": STANDARD, "fork": FORK}
RANKINGS = (FORK, Look("#009E73", "^", "--"), BASE)
_SETTINGS: dict[Any, Any] = {
    "font.size": 9, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False,
    "axes.grid": True, "axes.axisbelow": True, "grid.color": "0.92", "legend.frameon": False,
    "axes.formatter.useoffset": False, "pdf.fonttype": 42, "svg.hashsalt": "forkrl", "text.parse_math": False,
}  # fmt: skip


@contextmanager
def applied() -> Iterator[None]:
    import matplotlib.style

    with matplotlib.style.context(["default", _SETTINGS]):
        yield


@contextmanager
def canvas(rows: int, columns: int, *, width: float, height: float) -> Iterator[tuple[Figure, Any]]:
    """The sizes are one panel's, in inches."""
    with applied():
        from matplotlib.figure import Figure

        figure = Figure((width * columns + 1.6, height * rows), layout="constrained")
        yield figure, figure.subplots(rows, columns, squeeze=False)


def look(study: Study, policy: Policy) -> Look:
    """A policy looks the same in every figure of a study."""
    if not policy.runs:
        return BASE
    firsts = {(run.data, run.settings.reward): run.variant for run in reversed(study.all_runs.values())}
    reserved = {name: _RESERVED[reward] for (_, reward), name in firsts.items() if reward in _RESERVED}
    variant = policy.runs[0].variant
    if variant in reserved:
        return reserved[variant]
    place = [name for name in study.runs if name not in reserved].index(variant)
    return Look(_COLORS[place % 7], _MARKERS[place % 10], _DASHES[place // 7 % 3])


def bounds(estimates: Sequence[Estimate | None], scale: float) -> Array:
    """Rows of values, lows and highs, with NaN for what is undefined."""
    return np.array([e.interval if e else Interval() for e in estimates], dtype=np.float64).T * scale


def curve(
    axes: Axes,
    x: Sequence[int],
    estimates: Sequence[Estimate | None],
    look: Look,
    name: str,
    *,
    scale: float,
) -> None:
    value, low, high = bounds(estimates, scale)
    axes.plot(x, value, **look._asdict(), markersize=3.5, linewidth=1.3, label=name)
    axes.fill_between(x, low, high, color=look.color, alpha=0.1, linewidth=0)


def label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=textwrap.fill(title, 48), xlabel=x, ylabel=y)


def say_if_empty(axes: Axes) -> None:
    if not any(np.isfinite(np.asarray(line.get_xydata())).all(axis=1).any() for line in axes.lines):
        axes.text(0.5, 0.5, "not measured", ha="center", va="center", color="0.45", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])


def legend(figure: Figure) -> None:
    found = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if found:
        figure.legend(found.values(), found, loc="outside right center", handlelength=2.8)
