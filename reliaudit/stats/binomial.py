"""Exact bounds for a rate, carried over to rows that come in groups or have weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from reliaudit.arrays import Array
from reliaudit.stats.estimate import TAIL, Bounds, Estimate


class GroupSums(NamedTuple):
    """Sums over groups of each group's hits h and rows m, both weighted: h, m, h*h, h*m, m*m and m > 0."""

    hits: float
    rows: float
    hits_squared: float
    hits_by_rows: float
    rows_squared: float
    groups: int

    @property
    def typical(self) -> float:
        """The size of the group that a random row is in."""
        return self.rows_squared / self.rows

    def scatter(self, rate: float) -> float:
        """Sum the squares of each group's hits less those that ``rate`` expects of it."""
        return self.hits_squared - 2 * rate * self.hits_by_rows + rate**2 * self.rows_squared

    def of_misses(self) -> "GroupSums":
        """Give the same sums with hits and misses exchanged."""
        return self._replace(
            hits=self.rows - self.hits,
            hits_squared=self.scatter(1.0),
            hits_by_rows=self.rows_squared - self.hits_by_rows,
        )


def effective_size(sums: GroupSums, *, weighted: bool = False, explained: float = 0.0) -> float:
    """Count the independent rows that would pin a rate down as well as these rows do.

    It is the row count over the design effect: the variance between groups relative to that of independent
    rows. Two typical groups are imagined beside the real ones, one all hits and one all misses. With few hits
    or few misses, where the data cannot show how alike a group's rows are, these make each group count as one
    row. Well-chosen ``weighted`` rows can be worth more than their number.
    """
    typical = sums.typical
    rate = (sums.hits + typical) / (sums.rows + 2 * typical)
    scatter = max(sums.scatter(rate) - explained, 0)

    def design_effect(imagined_rows: float) -> float:
        imagined = imagined_rows**2 * (rate**2 + (1 - rate) ** 2)
        return (scatter + imagined) / (rate * (1 - rate) * (sums.rows + 2 * typical))

    if weighted:
        return sums.rows / design_effect(typical)
    # Where sizes vary, a sample often lacks the large group that goes wrong. So the imagined ones grow, but
    # only until the design effect is that of groups whose rows are copies.
    large = typical**2 * sums.groups / sums.rows
    return sums.rows / max(design_effect(typical), min(design_effect(large), typical), 1.0)


def exact_bounds(rate: float, size: float) -> Bounds:
    """Give the Clopper-Pearson bounds of a rate seen on ``size`` independent rows."""
    hits = rate * size
    return _bounds(GroupSums(hits, size, hits, hits, size, round(size)))


def exact_rate(
    sums: GroupSums,
    resampled: Callable[[], Array] | None = None,
    *,
    count: int | None = None,
    explained: float = 0.0,
    unseen: Sequence[float] = (0, 0),
) -> Estimate:
    """Estimate a rate. Where the rows are weighted, ``count`` is their number.

    ``explained`` is the part of the groups' scatter that the unlabelled rows account for. ``unseen`` is what
    a miss, and a hit, that the sample lacks might weigh.
    """
    bounds = _bounds(sums, explained, unseen)
    return Estimate(
        min(max(float(sums.hits / sums.rows), 0.0), 1.0),
        *bounds(TAIL),
        n=int(sums.rows if count is None else count),
        groups=int(sums.groups),
        bounds=bounds,
        resampled=resampled,
        effective_size=effective_size(sums, weighted=count is not None, explained=explained),
        leverage=max(sums.typical, *unseen) / sums.rows,
    )


def grouped_rate(hits: Array, units: Array, weights: Array | None = None) -> Estimate:
    """Estimate the share of rows that are hits, without resampling. ``units`` numbers each row's group."""
    if not len(hits):
        return Estimate(note="no rows")
    h = np.bincount(units, hits if weights is None else hits * weights)
    m = np.bincount(units, weights).astype(np.float64)
    sums = GroupSums(h.sum(), m.sum(), float(h @ h), float(h @ m), float(m @ m), int(np.count_nonzero(m)))
    return exact_rate(sums, count=None if weights is None else len(hits))


def _bounds(sums: GroupSums, explained: float = 0.0, unseen: Sequence[float] = (0, 0)) -> Bounds:
    hits = _pessimistic_beta(sums, explained, max(sums.typical, unseen[0]))
    misses = _pessimistic_beta(sums.of_misses(), explained, max(sums.typical, unseen[1]))

    def bounds(tail: float) -> tuple[float, float]:
        low = float(betaincinv(*hits, tail)) if hits else 0.0
        return low, 1 - float(betaincinv(*misses, tail)) if misses else 1.0

    return bounds


def _pessimistic_beta(sums: GroupSums, explained: float, imagined: float) -> tuple[float, float] | None:
    """Add an ``imagined`` group of misses, and match a beta distribution to the rate and its variance.

    For independent rows its quantiles are Clopper and Pearson's lower bounds. Without hits there is none.
    """
    rows = sums.rows + imagined
    rate = sums.hits / rows
    if rate < 1e-12:
        return None
    scatter = max(sums.scatter(rate) - explained, 0) + (rate * imagined) ** 2
    size = rate * (1 - rate) * rows**2 / scatter
    return rate * size, (1 - rate) * size
