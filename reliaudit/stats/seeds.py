"""Spread and tests across seeds, where each seed gives one value."""

import itertools
import math

import numpy as np
import scipy  # whose modules load on first use

from reliaudit.arrays import Array

_MOST_EXACT_PAIRS = 16


def t_margin(sd: Array, count: Array) -> Array:
    """Give the half-width of the 95% t interval for a mean of ``count`` values."""
    return np.asarray(scipy.special.stdtrit(count - 1, 0.975) * sd / np.sqrt(count))


def paired_t(differences: Array) -> float:
    """Give the two-sided p-value that paired differences have mean 0."""
    error = differences.std(ddof=1) / math.sqrt(len(differences))
    if error == 0:
        return float(differences[0] == 0)
    return float(2 * scipy.special.stdtr(len(differences) - 1, -abs(differences.mean()) / error))


def wilcoxon(differences: Array) -> float:
    """Give the two-sided p-value of the signed-rank test, exact with ties too. Zeros are dropped."""
    differences = differences[differences != 0]
    if len(differences) > _MOST_EXACT_PAIRS:
        return float(scipy.stats.wilcoxon(differences).pvalue)
    ranks = scipy.stats.rankdata(np.abs(differences))
    signs = np.array(list(itertools.product((-1, 1), repeat=len(ranks))))
    return float(np.mean(np.abs(signs @ ranks) >= abs(np.sign(differences) @ ranks)))


def friedman(values: Array) -> float:
    """Give the p-value that the columns of a seeds x levels array rank alike."""
    if np.all(values == values[:, :1]):
        return 1.0
    return float(scipy.stats.friedmanchisquare(*values.T).pvalue)


def bootstrap_mean(values: Array, resamples: int = 10_000, seed: int = 0) -> tuple[float, float]:
    """Give the 95% percentile interval for the mean of ``values``."""
    means = np.random.default_rng(seed).choice(values, (resamples, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def holm(p_values: Array) -> Array:
    """Adjust p-values so that the chance of any false rejection among them stays within the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
