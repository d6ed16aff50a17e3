"""Exact bounds for a rate whose rows come in groups."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from reliaudit.arrays import Array
from reliaudit.stats.estimate import Bounds, Estimate


class GroupSums(NamedTuple):
    """Sums over groups of each group's hits h and rows m: h, m, h*h, h*m, m*m and m > 0."""

    hits: float
    rows: float
    hits_squared: float
    hits_by_rows: float
    rows_squared: float
    groups: int


def effective_size(sums: GroupSums) -> float:
    """Count the independent rows that would pin a rate down as well as these grouped rows do.

    It is the row count over the design effect: the variance between groups relative to that of independent
    rows. Two typical groups are imagined beside the real ones, one all hits and one all misses. With few hits
    or few misses, where the data cannot show how alike a group's rows are, these make each group count as one
    row.
    """
    typical = sums.rows_squared / sums.rows
    rate = (sums.hits + typical) / (sums.rows + 2 * typical)
    scatter = sums.hits_squared - 2 * rate * sums.hits_by_rows + rate**2 * sums.rows_squared

    def design_effect(imagined_rows: float) -> float:
        imagined = imagined_rows**2 * (rate**2 + (1 - rate) ** 2)
        return (scatter + imagined) / (rate * (1 - rate) * (sums.rows + 2 * typical))

    # Where sizes vary, a sample often lacks the large group that goes wrong. So the imagined ones grow, but
    # only until the design effect is that of groups whose rows are copies.
    large = typical**2 * sums.groups / sums.rows
    return sums.rows / max(design_effect(typical), min(design_effect(large), typical), 1.0)


def exact_bounds(rate: float, size: float) -> Bounds:
    """Give the Clopper-Pearson bounds of a rate seen on ``size`` independent rows."""
    hits, misses = rate * size, (1 - rate) * size

    def bounds(tail: float) -> tuple[float, float]:
        low = float(betaincinv(hits, misses + 1, tail)) if hits > 0 else 0.0
        high = float(betaincinv(hits + 1, misses, 1 - tail)) if misses > 0 else 1.0
        return low, high

    return bounds


def exact_rate(sums: GroupSums, draws: Array | None = None) -> Estimate:
    """Estimate a rate, with exact binomial bounds at its effective size."""
    rate, size = sums.hits / sums.rows, effective_size(sums)
    estimate = Estimate.within(exact_bounds(rate, size), rate, int(sums.rows), sums.groups, draws)
    return dataclasses.replace(estimate, effective_size=size, leverage=sums.rows_squared / sums.rows**2)


def grouped_rate(hits: Array, units: Array) -> Estimate:
    """Estimate the share of rows that are hits, without resampling. ``units`` numbers each row's group."""
    if not len(hits):
        return Estimate(note="no rows")
    h, m = np.bincount(units, hits), np.bincount(units).astype(np.float64)
    squares = float(h @ h), float(h @ m), float(m @ m)
    return exact_rate(GroupSums(h.sum(), m.sum(), *squares, int(np.count_nonzero(m))))
