"""95% percentile bootstrap intervals. Each row of the input is one thing to resample, usually a prompt."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

DRAWS = 10_000
_BLOCK_CELLS = 4_000_000
# Draws in one product. BLAS would share a larger one among threads, which is far slower on a busy machine.
_SLICE = 50

Array = NDArray[np.float64]


class Interval(NamedTuple):
    """`value` is None where it is undefined, and the bounds also where only one row has data."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Estimate:
    """A mean as the tables give it."""

    interval: Interval
    n_failed: int = 0
    seed_sd: float | None = None
    """The standard deviation of the seeds' own means, where there are several."""
    differences: Mapping[str, Interval] = field(default_factory=dict)
    """This mean less another policy's, by that policy's name."""


@lru_cache(maxsize=12)
def _times_drawn(n: int, first: int, last: int, seed: int) -> Array:
    """How often each of `n` rows is picked in each draw.

    The generator is SplitMix32, which needs no state. That lets `sql/summary.sql` make the very same draws.
    """
    x = np.arange(first * n + 1, last * n + 1).astype(np.uint32) * np.uint32(0x9E3779B9)
    x += np.uint32(seed * 0x632BE5AB % 2**32)
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    picks = ((x ^ (x >> 16)).astype(np.int64) * n >> 32).reshape(-1, n)
    picks += np.arange(last - first)[:, None] * n
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(-1, n).astype(np.float64)


def bootstrap(columns: Sequence[ArrayLike], statistic: Callable[..., Array], *, seed: int = 0) -> Interval:
    """The interval of a statistic of the columns' sums. Draws in which it is undefined are left out."""
    data = np.array(columns, dtype=np.float64)
    if not np.isfinite(data).all():
        raise ValueError("only finite numbers can be resampled: leave failed grades out")
    n = data.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(*data.sum(axis=1)))
        if not np.isfinite(value):
            return Interval()
        if n < 2:
            return Interval(value)
        block = max(1, _BLOCK_CELLS // n // _SLICE) * _SLICE
        blocks = (_times_drawn(n, at, min(at + block, DRAWS), seed) for at in range(0, DRAWS, block))
        sums = np.concatenate([times.reshape(-1, _SLICE, n) @ data.T for times in blocks])
        draws = statistic(*sums.reshape(DRAWS, -1).T)
    low, high = np.quantile(draws[np.isfinite(draws)], [0.025, 0.975])
    return Interval(value, float(low), float(high))


def _unless_lone(interval: Interval, *counts: ArrayLike) -> Interval:
    """Every draw of a single row gives the same value, which would pass for certainty."""
    return interval if min(map(np.count_nonzero, counts)) > 1 else Interval(interval.value)


def ratio_interval(totals: ArrayLike, counts: ArrayLike, *, seed: int = 0) -> Interval:
    """The mean of values that come in clusters, such as a prompt's responses: Σ totals / Σ counts."""
    return _unless_lone(bootstrap([totals, counts], np.divide, seed=seed), counts)


def mean_interval(values: ArrayLike, *, seed: int = 0) -> Interval:
    return ratio_interval(values, np.ones(np.shape(values)), seed=seed)


def compare_ratios(
    totals: ArrayLike,
    counts: ArrayLike,
    other_totals: ArrayLike,
    other_counts: ArrayLike,
    by: np.ufunc = np.subtract,
) -> Interval:
    """One clustered mean against another, with both sides of a row drawn together."""
    interval = bootstrap([totals, counts, other_totals, other_counts], lambda a, n, b, m: by(a / n, b / m))
    return _unless_lone(interval, counts, other_counts)


def paired_difference(values: ArrayLike, others: ArrayLike, *, seed: int = 0) -> Interval:
    return mean_interval(np.asarray(values, np.float64) - np.asarray(others, np.float64), seed=seed)


def share_interval(count: int, n: int) -> Interval:
    """Wilson's interval. For rare events it stays honest where the bootstrap would give a width of zero."""
    z2 = NormalDist().inv_cdf(0.975) ** 2
    middle, reach = count + z2 / 2, (z2 * (count * (n - count) / n + z2 / 4)) ** 0.5
    return Interval(count / n, max(0.0, (middle - reach) / (n + z2)), min(1.0, (middle + reach) / (n + z2)))


def pearson(n: Array, x: Array, y: Array, xx: Array, yy: Array, xy: Array) -> Array:
    """Pearson's r from sums. It is undefined where either side is constant, up to rounding."""
    spread_x, spread_y = n * xx - x * x, n * yy - y * y
    varies = (spread_x > 1e-12 * n * xx) & (spread_y > 1e-12 * n * yy)
    r: Array = np.clip((n * xy - x * y) / np.sqrt(spread_x * spread_y), -1, 1)
    return np.where(varies, r, np.nan)


def correlation_interval(clusters: Iterable[Sequence[tuple[float, float]]], *, seed: int = 0) -> Interval:
    """Pearson's r over all pairs, resampling whole clusters of them."""
    pairs = (np.array(cluster, dtype=np.float64).reshape(-1, 2).T for cluster in clusters)
    sums = np.array([(len(x), x.sum(), y.sum(), x @ x, y @ y, x @ y) for x, y in pairs]).reshape(-1, 6)
    return _unless_lone(bootstrap(list(sums.T), pearson, seed=seed), sums[:, 0])
