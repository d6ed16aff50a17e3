"""Pooling one figure over sites that may truly differ: a meta-analysis with random effects."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from reliaudit.arrays import Array
from reliaudit.stats.estimate import Estimate

_GRID = np.r_[0, np.geomspace(1e-6, 10, 60)]  # for tau squared, as multiples of the values' squared range
_REFINEMENTS = 4  # each makes the grid 30 times finer


class Scale(NamedTuple):
    """Where a figure's errors are near normal: the logit between two ends, the log above 0, or as it is."""

    low: float
    high: float

    @property
    def name(self) -> str:
        return "logit" if math.isfinite(self.high - self.low) else "log" if self.low == 0 else "plain"

    def to(self, value: float) -> tuple[float, float]:
        """Give a value on this scale, and the scale's slope there."""
        if self.name == "logit":
            share = (value - self.low) / (self.high - self.low)
            return float(logit(share)), 1 / (share * (1 - share) * (self.high - self.low))
        return (math.log(value), 1 / value) if self.name == "log" else (value, 1.0)

    def back(self, value: float) -> float:
        if self.name == "logit":
            return self.low + (self.high - self.low) * float(expit(value))
        return math.exp(min(value, 700)) if self.name == "log" else min(max(value, self.low), self.high)


class RandomEffects(NamedTuple):
    """The sites' mean with its Hartung-Knapp standard error, how much they differ, and each one's weight."""

    mean: float
    error: float
    tau_squared: float
    i_squared: float
    weights: Array

    def margin(self, tail: float) -> float:
        """Give the distance from the mean to either bound on it."""
        return self.error * float(stdtrit(len(self.weights) - 1, 1 - tail))

    def new_margin(self, tail: float) -> float:
        """Give the distance to either bound on a new site's true figure (Higgins et al. 2009)."""
        return math.sqrt(self.tau_squared + self.error**2) * float(stdtrit(len(self.weights) - 2, 1 - tail))


def random_effects(values: Any, variances: Any) -> RandomEffects:
    """Pool two or more values, estimating the variance between them by restricted maximum likelihood.

    Hartung and Knapp's error is never let fall below the usual one, as it would where a few sites agree by
    chance.

    Examples
    --------
    >>> pool = random_effects([0.0, 1.0, 2.0], [0.25, 0.25, 0.25])
    >>> round(pool.mean, 3), round(pool.tau_squared, 3), round(pool.i_squared, 3)
    (1.0, 0.75, 0.75)
    """
    values, variances = np.asarray(values, dtype=float), np.asarray(variances, dtype=float)
    tau_squared, freedom = _between_variance(values, variances), len(values) - 1
    weights, within = 1 / (variances + tau_squared), 1 / variances
    mean = float(np.average(values, weights=weights))
    scatter = weights @ (values - mean) ** 2 / freedom
    typical = freedom * within.sum() / (within @ (within.sum() - within))
    return RandomEffects(
        mean,
        math.sqrt(max(scatter, 1) / weights.sum()),
        tau_squared,
        float(tau_squared / (tau_squared + typical)),
        weights / weights.sum(),
    )


def pooled(estimates: Sequence[Estimate], scale: Scale) -> RandomEffects:
    """Pool the estimates of different sites, each of which `can_be_pooled`."""
    return random_effects(*zip(*(_on_scale(estimate, scale) for estimate in estimates), strict=True))


def can_be_pooled(estimate: Estimate) -> bool:
    """Say whether an estimate has a value and an interval with a width."""
    return not estimate.missing and 0 < estimate.high - estimate.low < math.inf


def _between_variance(values: Array, variances: Array) -> float:
    def deviance(tau_squared: Array) -> Any:
        weights = 1 / (variances + tau_squared[:, None])
        total = weights.sum(axis=-1)
        errors = values - (weights @ values / total)[..., None]
        return np.log(total) + (weights * errors**2 - np.log(weights)).sum(axis=-1)

    # The likelihood can have two peaks, so a wide grid picks the higher, and finer ones close in on it.
    grid = _GRID * np.ptp(values) ** 2
    if not (best := int(deviance(grid).argmin())):
        return 0.0
    for _ in range(_REFINEMENTS):
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], len(grid))
        best = int(deviance(grid).argmin())
    return float(grid[best])


def _on_scale(estimate: Estimate, scale: Scale) -> tuple[float, float]:
    """Give an estimate's value and variance on the scale, by the delta method."""
    value, variance = estimate.value, _variance(estimate)
    at_end = scale.name != "plain" and min(value - scale.low, scale.high - value) < 1e-12
    if at_end:
        # Half a case is added to either outcome, at the count for which the exact bound would be this one.
        reach = estimate.high - estimate.low
        if scale.name == "log":
            return math.log(reach * 0.5 / -math.log(0.025)), 1 / 0.5
        count = math.log(0.025) / math.log(max(1 - reach / (scale.high - scale.low), 0.025))
        side = 1 if scale.high - value < value - scale.low else -1
        return side * math.log((count + 0.5) / 0.5), 1 / (count + 0.5) + 1 / 0.5
    place, slope = scale.to(value)
    return place, variance * slope**2


def _variance(estimate: Estimate) -> float:
    """Give the sampling variance: a stated one, a rate's binomial one, the resamples' or the interval's."""
    if estimate.variance:
        return estimate.variance
    if estimate.effective_size:
        return estimate.value * (1 - estimate.value) / estimate.effective_size
    if estimate.draws is not None and estimate.leverage < 1 and (seen := float(estimate.draws.var())) > 1e-18:
        # Resampling n groups shows (n - 1) / (n + 1) of it.
        return seen * (1 + estimate.leverage) / (1 - estimate.leverage)
    return ((estimate.high - estimate.low) / (2 * 1.96)) ** 2
