"""The reward's arithmetic. Units are counted from 0."""

import math
from collections.abc import Collection, Sequence


def recall(weights: Sequence[float], met: Sequence[bool]) -> float:
    """The share of weight earned. A negative criterion earns its weight when it is not met."""
    total = math.fsum(map(abs, weights))
    if not 0 < total < math.inf:
        raise ValueError("weights must be finite, and not all zero")
    return math.fsum(abs(w) for w, is_met in zip(weights, met, strict=True) if (w > 0) == is_met) / total


def credits(matches: Sequence[Collection[int]], n_units: int, *, skip_blanket: bool = False) -> list[float]:
    """Split one credit for each criterion equally among the units that supply it.

    `skip_blanket` is the authors' rule that a criterion matched to every unit gives nothing. It is off
    by default because one idle sentence then turns no credit into some.
    """
    totals = [0.0] * n_units
    for units in map(set, matches):
        if not all(0 <= unit < n_units for unit in units):
            raise ValueError(f"units {sorted(units)} are not all among the {n_units} units")
        if not (skip_blanket and len(units) == n_units):
            for unit in units:
                totals[unit] += 1 / len(units)
    return totals


def reaches(credit: float, threshold: float) -> bool:
    """Compare at two decimals, as the grader saw the credits."""
    return credit > 0 and round(credit, 2) >= round(threshold, 2)


def precision(necessary: Sequence[bool], passed: Sequence[bool]) -> float:
    earned = sum(is_needed and passes for is_needed, passes in zip(necessary, passed, strict=True))
    return earned / len(necessary) if necessary else 0.0


def f_beta(precision: float, recall: float, beta: float = 1.0) -> float:
    """A beta above 1 favours recall."""
    if not 0 < beta < math.inf:
        raise ValueError(f"beta must be above zero, not {beta}")
    if precision == 0 or recall == 0:
        return 0.0
    # As a weighted harmonic mean, which no beta can overflow.
    share = 1 / (1 + beta * beta)
    return min(1.0, precision * recall / ((1 - share) * precision + share * recall))


def healthbench_score(weights: Sequence[float], met: Sequence[bool]) -> float:
    """HealthBench's score for one example. It may be below 0: only the mean over examples is clipped."""
    possible = math.fsum(w for w in weights if w > 0)
    if possible == 0:
        raise ValueError("HealthBench's score needs a criterion with positive points")
    return math.fsum(w for w, is_met in zip(weights, met, strict=True) if is_met) / possible


def researchqa_score(levels: Sequence[int]) -> float:
    """ResearchQA's score for one query, from each item's level between 1 and 5."""
    return sum((level - 1) / 4 for level in levels) / len(levels)
