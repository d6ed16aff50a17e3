"""Pooling one figure over sites that may truly differ: a meta-analysis with random effects.

Each site's true figure is normal about a mean, with the spread tau. A rate is pooled from its counts, and any
other figure from its value and variance. A few sites say little of tau, and often put it at 0, so a new
site's range averages over every tau that the sites allow.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy  # whose modules load on first use
from scipy.special import expit, log_expit, logit, logsumexp, ndtr, softmax, stdtrit

from reliaudit.arrays import Array
from reliaudit.stats.estimate import Bounds, Estimate

_GRID = np.r_[0, np.geomspace(1e-6, 10, 60)]  # for tau squared, as multiples of the values' squared range
_REFINEMENTS = 4  # each makes the grid 30 times finer
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_MEANS = np.linspace(-8, 8, 49)  # in standard errors
_LEAST_TAU, _MOST_TAU = 1e-3, 8.0  # in log-odds
_NEGLIGIBLE = 12.0  # in log-likelihood
_NEWTON_STEPS = 12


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
    """The sites' mean, how much they differ, each one's weight, and bounds on the mean and on a new site."""

    mean: float
    tau_squared: float
    i_squared: float
    weights: Array
    of_mean: Bounds
    of_new_site: Bounds


def random_effects(values: Any, variances: Any) -> RandomEffects:
    """Pool two or more values, estimating the variance between them by restricted maximum likelihood.

    The mean has Hartung and Knapp's interval. Its error is never let fall below the usual one, as it would
    where a few sites agree by chance. A new site's range is the predictive one under flat priors on the mean
    and on tau, which takes three values.

    Examples
    --------
    >>> pool = random_effects([0.0, 1.0, 2.0], [0.25, 0.25, 0.25])
    >>> round(pool.mean, 3), round(pool.tau_squared, 3), round(pool.i_squared, 3)
    (1.0, 0.75, 0.75)
    """
    values, variances = np.asarray(values, dtype=float), np.asarray(variances, dtype=float)
    tau_squared, freedom = _between_variance(values, variances), len(values) - 1
    weights = 1 / (variances + tau_squared)
    mean = float(np.average(values, weights=weights))
    error = math.sqrt(max(weights @ (values - mean) ** 2 / freedom, 1) / weights.sum())

    def of_mean(tail: float) -> tuple[float, float]:
        margin = error * float(stdtrit(freedom, 1 - tail))
        return mean - margin, mean + margin

    def of_new_site(tail: float) -> tuple[float, float]:
        taus = np.geomspace(1e-4, 1e5, 1000) * math.sqrt(variances.min() + tau_squared)
        deviances, means, totals = _restricted(values, variances, taus**2)
        new = partial(_quantile, means, np.sqrt(taus**2 + 1 / totals), softmax(np.log(taus) - deviances / 2))
        return new(tail), new(1 - tail)

    return RandomEffects(mean, tau_squared, *_shares(1 / variances, tau_squared), of_mean, of_new_site)


def binomial_random_effects(hits: Any, rows: Any) -> RandomEffects:
    """Pool two or more rates on the logit scale, by a binomial mixed model (Stijnen et al. 2010).

    The mean and tau have the greatest likelihood. The bounds average over tau, under a half-Cauchy prior of
    scale 1. Each imagines one more row against it, shared among the sites, so that at a tau of 0 it is
    Clopper and Pearson's.

    Examples
    --------
    >>> pool = binomial_random_effects([16, 15, 16, 16, 15], [16] * 5)
    >>> round(float(expit(pool.mean)), 3), round(pool.tau_squared, 3)
    (0.975, 0.0)
    """
    counts = _Counts(np.asarray(hits, dtype=float), np.asarray(rows, dtype=float))
    one_row = counts.rows / counts.rows.sum()
    any_hit, any_miss = counts.hits.any(), (counts.hits < counts.rows).any()
    lower = _Counts(counts.hits, counts.rows + one_row).posterior() if any_hit else None
    upper = _Counts(counts.hits + one_row, counts.rows + one_row).posterior() if any_miss else None

    def bounds(tail: float, *, new_site: bool) -> tuple[float, float]:
        return (
            lower.quantile(tail, new_site) if lower else -math.inf,
            upper.quantile(1 - tail, new_site) if upper else math.inf,
        )

    mean, tau = counts.likeliest(*lower.peak) if lower and upper else (math.inf if any_hit else -math.inf, 0)
    overall = (counts.hits.sum() + 0.5) / (counts.rows.sum() + 1)
    shares = _shares(counts.rows * overall * (1 - overall), tau**2)
    return RandomEffects(
        mean, tau**2, *shares, partial(bounds, new_site=False), partial(bounds, new_site=True)
    )


def pooled(estimates: Sequence[Estimate], scale: Scale) -> RandomEffects:
    """Pool the estimates of different sites, each of which `can_be_pooled`."""
    if scale == (0, 1) and all(estimate.effective_size for estimate in estimates):
        rates, rows = np.array([(estimate.value, estimate.effective_size) for estimate in estimates]).T
        return binomial_random_effects(rates * rows, rows)
    return random_effects(*zip(*(_on_scale(estimate, scale) for estimate in estimates), strict=True))


def can_be_pooled(estimate: Estimate) -> bool:
    """Say whether an estimate has a value and an interval with a width."""
    return not estimate.missing and 0 < estimate.high - estimate.low < math.inf


class _Posterior(NamedTuple):
    """The chance of each mean and tau, on a grid with a row for each tau."""

    means: Array
    taus: Array
    chances: Array

    @property
    def peak(self) -> tuple[float, float]:
        row, column = np.unravel_index(self.chances.argmax(), self.chances.shape)
        return float(self.means[row, column]), float(self.taus[row, 0])

    def quantile(self, share: float, new_site: bool) -> float:
        """Give a quantile of the mean, or of a new site's own log-odds."""
        half_step = (self.means[:, 1:2] - self.means[:, :1]) / 2
        spreads = np.hypot(half_step, self.taus) if new_site else half_step
        return _quantile(self.means, spreads, self.chances, share)


class _Counts(NamedTuple):
    """Each site's hits and rows. The sites lie along a last axis that is added to the means and the taus."""

    hits: Array
    rows: Array

    def posterior(self) -> _Posterior:
        """Weigh the means and taus that the counts leave open. They need both a hit and a miss."""
        # The likelihood of tau narrows with the root of the number of sites, and the grid must keep up.
        taus = np.geomspace(_LEAST_TAU, _MOST_TAU, round(14 * math.sqrt(len(self.rows) + 8)))[:, None]
        centres, errors = self._likeliest_means(taus)
        priors = np.log(errors * taus / (1 + taus**2))
        rough = (self.log_likelihood(centres, taus) + priors)[:, 0]
        kept = rough > rough.max() - _NEGLIGIBLE
        taus, means = taus[kept], centres[kept] + errors[kept] * _MEANS
        return _Posterior(means, taus, softmax(self.log_likelihood(means, taus) + priors[kept]))

    def log_likelihood(self, means: Array, taus: Array) -> Array:
        """Integrate each site's own log-odds out, by Gauss-Hermite quadrature about its likeliest value."""
        modes, information = self._modes(means, taus)
        mean, tau = means[..., None, None], taus[..., None, None]
        widths = (information[..., None] + tau**-2) ** -0.5
        at = modes[..., None] + widths * _NODES
        logs = self.hits[:, None] * at + self.rows[:, None] * log_expit(-at) - ((at - mean) / tau) ** 2 / 2
        terms = logs + _NODES**2 / 2 + np.log(_NODE_WEIGHTS * widths / tau)
        return np.asarray(logsumexp(terms, axis=-1).sum(axis=-1))

    def likeliest(self, mean: float, tau: float) -> tuple[float, float]:
        """Climb from a point near the peak to the mean and the tau of the greatest likelihood."""
        best = scipy.optimize.minimize(
            lambda point: -self.log_likelihood(point[:1], np.sqrt(point[1:]))[0],
            (mean, tau**2),
            bounds=((None, None), (_LEAST_TAU**2, _MOST_TAU**2)),
        )
        return float(best.x[0]), math.sqrt(best.x[1]) if best.x[1] > 2 * _LEAST_TAU**2 else 0.0

    def _likeliest_means(self, taus: Array) -> tuple[Array, Array]:
        """Give about the likeliest mean at each tau, and its error."""
        means = np.full(taus.shape, logit(self.hits.sum() / self.rows.sum()))
        for _ in range(_NEWTON_STEPS):
            modes, information = self._modes(means, taus)
            slopes = (self.hits - self.rows * expit(modes)).sum(axis=-1)
            curvatures = (information / (1 + information * taus[..., None] ** 2)).sum(axis=-1)
            means = means + (slopes / curvatures).clip(-1, 1)
        return means, curvatures**-0.5

    def _modes(self, means: Array, taus: Array) -> tuple[Array, Array]:
        """Give each site's likeliest log-odds, by Newton's method, and its rows' information there."""
        mean, pull = means[..., None], taus[..., None] ** -2
        own = (self.hits + 0.5) / (self.rows + 1)
        information = self.rows * own * (1 - own)
        modes = (information * logit(own) + pull * mean) / (information + pull)
        for _ in range(_NEWTON_STEPS):
            rates = expit(modes)
            information = self.rows * rates * (1 - rates)
            steps = (self.hits - self.rows * rates - pull * (modes - mean)) / (information + pull)
            modes = modes + steps.clip(-1.5, 1.5)
            if np.abs(steps).max() < 1e-6:
                break
        return modes, information


def _shares(precisions: Array, tau_squared: float) -> tuple[float, Array]:
    """Give I squared, and each site's share of the weight, from the precisions within the sites."""
    typical = (len(precisions) - 1) * precisions.sum() / (precisions @ (precisions.sum() - precisions))
    weights = 1 / (1 / precisions + tau_squared)
    return float(tau_squared / (tau_squared + typical)), weights / weights.sum()


def _quantile(means: Array, spreads: Array, weights: Array, share: float) -> float:
    """Give a quantile of a mixture of normal distributions."""
    reach = float(np.abs(means).max() + 10 * spreads.max())
    return float(
        scipy.optimize.brentq(lambda x: (weights * ndtr((x - means) / spreads)).sum() - share, -reach, reach)
    )


def _restricted(values: Array, variances: Array, tau_squared: Array) -> tuple[Array, Array, Array]:
    """Give, for each tau squared, the restricted deviance, the sites' mean and the sum of their weights."""
    weights = 1 / (variances + tau_squared[:, None])
    totals = weights.sum(axis=-1)
    means = weights @ values / totals
    deviances = np.log(totals) + (weights * (values - means[:, None]) ** 2 - np.log(weights)).sum(axis=-1)
    return deviances, means, totals


def _between_variance(values: Array, variances: Array) -> float:
    def deviance(tau_squared: Array) -> Array:
        return _restricted(values, variances, tau_squared)[0]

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
    """Give the sampling variance: a stated one, the resamples' or the interval's."""
    if estimate.variance:
        return estimate.variance
    if estimate.draws is not None and estimate.leverage < 1 and (seen := float(estimate.draws.var())) > 1e-18:
        # Resampling n groups shows (n - 1) / (n + 1) of it.
        return seen * (1 + estimate.leverage) / (1 - estimate.leverage)
    return ((estimate.high - estimate.low) / (2 * 1.96)) ** 2
