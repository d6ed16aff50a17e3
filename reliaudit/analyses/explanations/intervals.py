"""The interval for a mean over a few images."""

from math import nan

import numpy as np
from scipy import special

from reliaudit.arrays import Array


def mean_interval(
    values: Array, groups: Array, *, share: bool = True, chained: bool = False
) -> tuple[float, float]:
    """Give a 95% interval for the mean of values that are not negative, and at most 1 if ``share``.

    The standard error is the leave-one-group-out jackknife's. Scores pile up near 1, where a plain t interval
    on 16 of them covers too seldom, so for a share it is widened to hold the t interval of the log-odds too.
    ``chained`` values compare each image with the next. Neighbours then share a map, which can double the
    variance of their mean.
    """
    codes = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(codes)
    if len(sizes) < 2:
        return nan, nan
    mean = values.mean()
    without = (values.sum() - np.bincount(codes, values)) / (len(values) - sizes)
    variance = (len(sizes) - 1) * without.var() * (2 if chained else 1)
    half = special.stdtrit(len(sizes) - 1, 0.975) * np.sqrt(variance)
    ends = [mean - half, mean + half]
    if share and 0 < mean < 1:
        ends += list(special.expit(special.logit(mean) + np.array([-half, half]) / (mean * (1 - mean))))
    return float(max(min(ends), 0)), float(min(max(ends), 1 if share else np.inf))
