"""What each policy's recall costs in preference."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from forkrl.analysis.catalogue import Result
from forkrl.analysis.measurements import Measurements, Panel
from forkrl.analysis.stats import Estimate, Interval
from forkrl.report.plots import Plot, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Point = tuple[float, float]


def plot(data: Measurements, result: Result) -> Plot:
    graders = data.graders(result)
    panels = list(data.panels(result, graders))
    with style.canvas(len(panels) // len(graders), len(graders), width=4.2, height=3.8) as (figure, grid):
        undrawn = [name for panel, axes in zip(panels, grid.flat, strict=True) for name in _draw(axes, panel)]
        style.legend(figure)
    note = (
        "Bars are 95% bootstrap intervals over prompts. Rings mark the policies that none beats on both axes."
    )
    if any(panel.judges for panel in panels):
        note += " Win rate is against the base model, which stands at 50% by definition."
    if not all(panel.judges for panel in panels):
        note += " Precision stands in for win rate where responses were not compared."
    if undrawn:
        note += f" Not drawn, having no grade or only ties: {', '.join(dict.fromkeys(undrawn))}."
    return Plot("The trade-off with recall", figure, [note])


def front(points: Sequence[Point]) -> list[Point]:
    return sorted({p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)})


def _draw(axes: Axes, panel: Panel) -> list[str]:
    """Return the policies that have no point."""
    points, undrawn = [], []
    for policy in panel.policies:
        if not panel.judges:
            other = panel.estimate(policy, "scores.precision")
        elif policy.runs:
            other = panel.estimate(policy, f"judges.{panel.judges[0]}_wins")
        else:
            other = Estimate(Interval(0.5))
        (x, y), (left, bottom), (right, top) = style.bounds(
            [panel.estimate(policy, "scores.recall"), other], 100
        )
        if np.isnan(x + y):
            undrawn.append(policy.label)
            continue
        look = style.look(panel.data.study, policy)
        axes.plot([left, right, np.nan, x, x], [y, y, np.nan, bottom, top], color=look.color, alpha=0.4, lw=1)
        axes.plot(x, y, linestyle="none", color=look.color, marker=look.marker, label=policy.label, zorder=3)
        points.append((x, y))
    axes.plot(*np.reshape(front(points), (-1, 2)).T, "o--", color="0.6", fillstyle="none", ms=13, lw=1)
    style.label(axes, panel.title, "Recall (%)", "Win rate (%)" if panel.judges else "Precision (%)")
    style.say_if_empty(axes)
    return undrawn
