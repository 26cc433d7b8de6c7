"""One measure of one policy, prompt by prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forkrl.analysis.stats import Array, Estimate, Interval, compare_ratios, ratio_interval


@dataclass(frozen=True)
class Sample:
    """The mean is Σ totals / Σ counts. A tie is answered, and yet does not count towards a win rate."""

    prompts: NDArray[np.str_]
    totals: Array
    counts: Array
    answered: Array
    failed: Array

    @classmethod
    def pooled(cls, samples: Sequence[Sample]) -> Sample:
        prompts, place = np.unique(np.concatenate([s.prompts for s in samples]), return_inverse=True)
        columns = np.hstack([(s.totals, s.counts, s.answered, s.failed) for s in samples])
        return cls(prompts, *(np.bincount(place, column).astype(np.float64) for column in columns))

    @property
    def total(self) -> int:
        return round(float(self.totals.sum()))

    @property
    def count(self) -> int:
        return round(float(self.counts.sum()))

    def against(self, other: Sample, by: np.ufunc = np.subtract) -> Interval:
        """Paired, on the prompts that both have a grade for."""
        shared = np.intersect1d(self.prompts[self.answered > 0], other.prompts[other.answered > 0])
        ours, theirs = np.searchsorted(self.prompts, shared), np.searchsorted(other.prompts, shared)
        return compare_ratios(
            self.totals[ours], self.counts[ours], other.totals[theirs], other.counts[theirs], by
        )


def estimate(
    seeds: Sequence[Sample], others: Mapping[str, Sequence[Sample]] | None = None
) -> Estimate | None:
    """The mean over all of a policy's seeds, or None where the measure was never asked for."""
    if not seeds:
        return None
    pooled = Sample.pooled(seeds)
    means = [seed.totals.sum() / seed.counts.sum() for seed in seeds if seed.counts.any()]
    return Estimate(
        ratio_interval(pooled.totals, pooled.counts),
        n_failed=round(pooled.failed.sum()),
        seed_sd=float(np.std(means, ddof=1)) if len(means) > 1 else None,
        differences={
            name: pooled.against(Sample.pooled(other)) for name, other in (others or {}).items() if other
        },
    )
