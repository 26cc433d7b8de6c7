"""Agreement with its interval, and the paired difference between two protocols."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forkrl.analysis.stats import Array, Interval, bootstrap
from forkrl.selection import mean_r


@dataclass(frozen=True)
class Measure:
    interval: Interval
    n: int
    """The verdicts compared."""
    sums: Array
    """A row for each item, which is all zeros where the grade failed."""
    statistic: Callable[..., Array]
    """Of the columns' sums."""

    def less(self, other: Measure, seed: int) -> Interval:
        """On the items that both graded, each drawn for both at once."""
        width = self.sums.shape[1]
        both = np.hstack([self.sums, other.sums])[self.sums.any(axis=1) & other.sums.any(axis=1)]
        if not len(both):
            return Interval()
        return bootstrap(
            list(both.T),
            lambda *sums: self.statistic(*sums[:width]) - other.statistic(*sums[width:]),
            seed=seed,
        )


Measures = Mapping[str, Measure]


def two_by_two(pairs: Iterable[tuple[bool, bool | None]]) -> list[int]:
    """Counts of (no, no), (no, yes), (yes, no) and (yes, yes). A pair with no label is left out."""
    counts = [0, 0, 0, 0]
    for answer, label in pairs:
        if label is not None:
            counts[2 * answer + label] += 1
    return counts


def correlation(tables: Sequence[Sequence[int]], seed: int) -> Measure:
    sums = np.array(tables, dtype=np.float64)
    return Measure(_interval(sums, mean_r, seed), int(sums.sum()), sums, mean_r)


def share(values: Sequence[bool | None], seed: int) -> Measure:
    sums = np.array([(value is True, value is not None) for value in values], dtype=np.float64)
    return Measure(_interval(sums, np.divide, seed), int(sums[:, 1].sum()), sums, np.divide)


def _interval(sums: Array, statistic: Callable[..., Array], seed: int) -> Interval:
    graded = sums[sums.any(axis=1)]
    return bootstrap(list(graded.T), statistic, seed=seed) if len(graded) else Interval()
