import numpy as np
import pytest
from pytest import approx
from scipy import stats

from forkrl.analysis.stats import (
    Interval,
    _times_drawn,
    correlation_interval,
    mean_interval,
    paired_difference,
    ratio_interval,
    share_interval,
)


def by_scipy(columns, statistic, **options):
    found = stats.bootstrap(columns, statistic, paired=True, method="percentile", rng=1, **options)
    return tuple(found.confidence_interval)


@pytest.mark.parametrize("n", [12, 100, 700])
def test_a_mean_has_the_interval_that_scipy_gives(n):
    values = np.random.default_rng(n).exponential(size=n)
    value, *bounds = mean_interval(values)
    assert value == approx(values.mean())
    assert bounds == approx(by_scipy([values], np.mean), abs=0.12 * stats.sem(values))


def test_the_draws_are_uniform_and_independent():
    times = _times_drawn(20, 0, 10_000, 0)
    assert (times.sum(axis=1) == 20).all()
    assert stats.chisquare(times.sum(axis=0)).pvalue > 0.001
    assert np.cov(times.T) == approx(stats.multinomial.cov(20, [1 / 20] * 20), abs=0.06)


def test_the_seed_alone_decides_the_draws():
    values = np.random.default_rng(0).normal(size=30)
    assert mean_interval(values) == mean_interval(list(values)) != mean_interval(values, seed=1)


def test_copies_of_a_prompts_response_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=30)
    assert ratio_interval(values * 16, np.full(30, 16)) == approx(mean_interval(values))


def test_pairing_removes_the_spread_that_both_sides_share():
    values = np.random.default_rng(0).normal(size=30)
    assert paired_difference(values + 0.01, values) == approx((0.01, 0.01, 0.01))


def test_too_little_data_gives_no_number():
    assert mean_interval([]) == ratio_interval([0, 0], [0, 0]) == Interval(None, None, None)
    assert mean_interval([0.4]) == ratio_interval([0.4, 0, 0], [1, 0, 0]) == Interval(0.4, None, None)
    assert correlation_interval([[(0.1, 0)], [(0.1, 1)], [(0.1, 1)]]).value is None


@pytest.mark.parametrize("failed", [None, float("nan")])
def test_a_failed_grade_cannot_slip_into_a_mean(failed):
    with pytest.raises(ValueError, match="leave failed grades out"):
        mean_interval([0.5, failed])


def test_a_correlation_is_scipys():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    value, *bounds = correlation_interval([pair] for pair in zip(x, x + noise, strict=True))
    assert value == approx(stats.pearsonr(x, x + noise).statistic)
    expected = by_scipy([x, x + noise], lambda a, b, axis: stats.pearsonr(a, b, axis=axis).statistic)
    assert bounds == approx(expected, abs=0.015)


@pytest.mark.parametrize(("count", "n"), [(0, 40), (3, 1000), (7, 7)])
def test_a_share_has_wilsons_interval(count, n):
    expected = stats.binomtest(count, n).proportion_ci(method="wilson")
    assert share_interval(count, n) == approx((count / n, *expected))
