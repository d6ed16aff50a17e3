"""The group bootstrap behind every interval."""

import dataclasses
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from reliaudit.arrays import Array, row_blocks
from reliaudit.stats.binomial import GroupSums, exact_rate
from reliaudit.stats.estimate import Estimate
from reliaudit.stats.strata import Strata

# Beyond this many groups, random pools of them are resampled instead: the variance is the same, at a fixed
# cost.
_MOST_BUCKETS = 1024
# A quantile with fewer draws than this beyond it is too noisy to read off.
_FEWEST_TAIL_DRAWS = 10
_MOST_DENSE_CELLS = 100_000
_LEAST_SAVING = 8
# A sparse product pays from this many cells, where at most one in as many of the buckets' totals is filled.
_LEAST_SPARSITY = 50
UNIT_SPAN = (0.0, 1.0)


class Resampler:
    """Reweights whole groups at random, and turns the reweighted totals into intervals.

    Each resample gives each group an exponential weight (the Bayesian bootstrap), so a rare class never drops
    out. Every figure is a function of totals, so all resamples together cost one matrix product.

    Parameters
    ----------
    units : array of shape (n,)
        Each row's group, numbered from 0 without gaps.
    weights : array of shape (n,), optional
        How many cases each row stands for. Every total honours them.
    strata : Strata, optional
        What unlabelled rows tell of these ones. Its weights take the place of ``weights``.
    blind : bool
        Whether the weights were set without the labels. A class can then lack its heavy rows by chance.

    Attributes
    ----------
    weights : array of shape (n,) or None
        Scaled to add up to ``n``. None where all rows weigh the same.
    plain : bool
        Whether each row is a group of its own, and all weigh the same.
    """

    def __init__(
        self,
        units: Array,
        resamples: int = 1000,
        seed: int = 0,
        weights: Array | None = None,
        strata: Strata | None = None,
        blind: bool = False,
    ) -> None:
        self.units = units
        self.n = len(units)
        self.groups = int(units.max()) + 1
        self.grouped = self.groups < self.n
        self.resamples = resamples
        self.seed = seed
        self.strata = strata
        if strata is not None:
            weights = strata.weights
        elif weights is not None and weights.min() == weights.max():
            weights = None
        self.weights: Array | None = None if weights is None else weights / weights.mean()
        self.blind = blind and weights is not None
        self.plain = not self.grouped and weights is None
        self._count = min(self.groups, _MOST_BUCKETS)

    @cached_property
    def buckets(self) -> Array:
        """Each row's resampled unit: its group, or its group's pool."""
        pools: Array = np.random.default_rng([self.seed, 0]).permutation(self.groups) % self._count
        return pools[self.units]

    @cached_property
    def sizes(self) -> Array:
        """Each group's rows, weighted."""
        return np.bincount(self.units, self.weights).astype(np.float64)

    @cached_property
    def _exponentials(self) -> Array:
        """A weight for each resample and bucket, and a last column for the imagined group in `pull`."""
        return _exponentials(self.seed, self.resamples, self._count + 1)

    @cached_property
    def _multipliers(self) -> Array:
        """Each bucket's weight in each resample. Strata are held to their known sizes, within their error."""
        free = self._exponentials[:, :-1]
        if self.strata is None:
            return free
        by_stratum, solver = self._by_stratum
        sizes = by_stratum.sum(axis=0)
        noise = np.random.default_rng([self.seed, 3]).standard_normal((self.resamples, len(sizes)))
        shortfalls = noise * self.strata.spreads - np.log(free @ by_stratum / sizes)
        return np.asarray(free * np.exp((shortfalls * sizes) @ solver))

    @cached_property
    def _by_stratum(self) -> tuple[Array, Array]:
        """Each bucket's rows in each stratum, and the matrix that regresses a bucket's total on them."""
        assert self.strata is not None
        totals = self.totals(None, self.strata.codes, len(self.strata.spreads))
        return totals, np.linalg.pinv(totals)

    def follow(self, whole: "Resampler", rows: Array) -> None:
        """Resample these ``rows`` of a larger sample as that one does, so that their figures are paired."""
        self._count = whole._count
        self.buckets, self._exponentials = whole.buckets[rows], whole._exponentials
        self._multipliers = whole._multipliers

    def explained(self, influence: Array) -> Array:
        """Give what the strata take off the sum of squares of each column of the buckets' ``influence``."""
        if self.strata is None:
            return np.zeros(influence.shape[1])
        by_stratum, solver = self._by_stratum
        slopes = solver @ influence
        squares, fitted = (influence**2).sum(axis=0), ((by_stratum @ slopes) ** 2).sum(axis=0)
        by_chance = (squares - fitted) * len(slopes) / (self._count - len(slopes))
        uncertain = (self.strata.spreads * by_stratum.sum(axis=0)) ** 2 @ slopes**2
        return np.asarray(fitted - by_chance - uncertain)

    def weighted(self, values: Any = None, rows: Any = slice(None)) -> Any:
        """Multiply the ``values`` of some rows by their weights. None stands for ones, in and out."""
        if self.weights is None:
            return values
        return self.weights[rows] if values is None else values * self.weights[rows]

    def totals(self, values: Any = None, cells: Any = 0, count: int = 1, rows: Any = slice(None)) -> Array:
        """Sum ``values`` (or count rows) by bucket and cell. With ``rows``, both cover only those."""
        index = self.buckets[rows] * count + cells if count > 1 else self.buckets[rows]
        totals = np.bincount(index, self.weighted(values, rows), self._count * count)
        return totals.reshape(self._count, count).astype(np.float64, copy=False)

    def reweighted(self, totals: Array) -> Array:
        """Add up the buckets' totals: in row 0 as observed, and in each further row as resampled."""
        # Stored by column, since NumPy is slow along a short last axis.
        sums = np.zeros((1 + self.resamples, totals.shape[1]), order="F")
        sums[0] = totals.sum(axis=0)
        # Most totals are of a class or a bin, and leave most buckets or columns empty.
        buckets, columns = _unless_most(totals.any(axis=1)), totals.any(axis=0)
        sums[1:, columns] = self._multipliers[:, buckets] @ totals[buckets][:, columns]
        return sums

    def sums(self, values: Any = None, cells: Any = 0, count: int = 1, rows: Any = slice(None)) -> Array:
        """Sum ``values`` by cell, as observed and then resampled, in the shape (1 + resamples, count)."""
        buckets = self.buckets[rows]
        if count < _LEAST_SPARSITY or len(buckets) * _LEAST_SPARSITY > self._count * count:
            return self.reweighted(self.totals(values, cells, count, rows))
        entries = np.full(len(buckets), self.weighted(1.0 if values is None else values, rows), np.float64)
        totals = sparse.csr_array((entries, (np.full(len(buckets), cells), buckets)), (count, self._count))
        sums = np.empty((count, 1 + self.resamples))
        sums[:, 0] = totals.sum(axis=1)
        for block in row_blocks(self._multipliers):
            sums[:, 1:][:, block] = totals @ self._multipliers[block].T
        return sums.T

    @cached_property
    def all_rows(self) -> Array:
        """The rows, as observed and then resampled, in the shape (1 + resamples, 1)."""
        return self.sums(None)

    def by_group(self, values: Any = 1.0, cells: Any = 0, count: int = 1, rows: Any = slice(None)) -> Any:
        """Sum ``values`` by group and cell, as a matrix that is sparse unless it is small."""
        units = self.units[rows]
        entries = np.full(len(units), self.weighted(values, rows), dtype=np.float64)
        if self.groups * count <= _MOST_DENSE_CELLS:
            return np.bincount(units * count + cells, entries, self.groups * count).reshape(-1, count)
        return sparse.csr_array((entries, (units, np.broadcast_to(cells, units.shape))), (self.groups, count))

    def squares(self, values: Any, cells: Any, count: int) -> Array:
        """Sum, for each cell, the squares of the groups' totals of ``values``."""
        if self.grouped:
            totals = self.by_group(values, cells, count)
            return np.asarray((totals * totals).sum(axis=0))
        squares = self._each_row(np.square(self.weighted(values), dtype=np.float64))
        return np.bincount(self._each_row(cells), squares, count) if count > 1 else squares.sum(keepdims=True)

    def leverages(self, cells: Any = 0, count: int = 1) -> Array:
        """Give the share of each cell's rows that one typical group holds, or 0 where it has no rows."""
        rows = np.bincount(self._each_row(cells), self.weights, count)
        squares = rows if self.plain else self.squares(1.0, cells, count)
        if self.blind:
            squares = np.maximum(squares, rows * self.typical_weight())
        return np.asarray(squares / np.where(rows > 0, rows, 1) ** 2)

    def typical_weight(self, rows: Any = slice(None)) -> float:
        """Give the weight of the row that stands for a random case, among some rows."""
        weights = np.ones(self.n)[rows] if self.weights is None else self.weights[rows]
        return float(weights @ weights / weights.sum()) if len(weights) else 0.0

    def _each_row(self, values: Any) -> Array:
        return np.asarray(values) if np.ndim(values) else np.full(self.n, values)

    @cached_property
    def leverage(self) -> float:
        """The share of all rows that one typical group holds."""
        return float(self.leverages()[0])

    def rate(self, hits: Array, among: Array | None = None, empty: str = "no rows") -> Estimate:
        """Estimate the share of rows, or of those ``among``, that are hits."""
        return self.rates(hits, 0, 1, among, empty)[0]

    def rates(
        self,
        hits: Array,
        cells: Any,
        count: int,
        among: Array | None = None,
        empty: str = "no rows",
        unseen: Array | None = None,
    ) -> list[Estimate]:
        """Estimate a rate in each cell, with bounds that are exact for independent rows.

        ``unseen`` has, for each cell, what a miss and a hit that the sample lacks might weigh.
        """
        # Positions are quicker than a mask, to use thrice.
        rows = slice(None) if among is None or among.all() else np.flatnonzero(among)
        hits, cells = hits[rows], cells[rows] if np.ndim(cells) else cells
        by_group = None
        if not self.plain:
            h, m = self.by_group(hits, cells, count, rows), self.by_group(1.0, cells, count, rows)
            by_group = [part.sum(0) for part in (h * h, h * m, m * m, m > 0)]
        misses, found = (
            self.totals(None, 2 * cells + hits, 2 * count, rows).reshape(-1, count, 2).transpose(2, 0, 1)
        )
        counts = (found + misses).sum(axis=0)
        if self.weights is not None:
            counts = np.bincount(cells, minlength=count) if np.ndim(cells) else np.array([len(hits)])
        return self.rates_of(found.copy(), found + misses, by_group, counts, empty, unseen)

    def rates_of(
        self,
        hits: Array,
        rows: Array,
        by_group: list[Array] | None,
        counts: Array,
        empty: str,
        unseen: Array | None = None,
    ) -> list[Estimate]:
        """Estimate a rate for each column of the buckets' totals of ``hits`` and ``rows``.

        One column of ``rows`` may serve for all. ``by_group`` has the last four of `GroupSums`, or is None
        where the rows are `plain`. ``counts`` has the number of each column's rows.
        """
        h, m = np.broadcast_arrays(hits.sum(axis=0), rows.sum(axis=0))
        explained = self.explained(hits - h / np.where(counts > 0, m, 1) * rows)
        kept = _put_aside(hits), _put_aside(rows)

        @cache
        def shares() -> Array:
            sums = self.reweighted(np.hstack([totals() for totals in kept]))
            hit_sums, row_sums = np.hsplit(sums, [len(counts)])
            return np.asarray(hit_sums / np.where(counts > 0, row_sums, 1))

        return [
            exact_rate(
                GroupSums(*sums),
                partial(lambda cell: shares()[1:, cell], cell),
                count=None if self.weights is None else counts[cell],
                explained=explained[cell],
                unseen=(0, 0) if unseen is None else unseen[cell],
            )
            if counts[cell]
            else Estimate(note=empty)
            for cell, sums in enumerate(np.column_stack([h, m, *(by_group or (h, h, m, m))]).tolist())
        ]

    def mean(self, values: Array, span: tuple[float, float]) -> Estimate:
        """Estimate the mean of a value that lies within ``span`` in each row."""
        return self.estimate((self.sums(values) / self.all_rows)[:, 0], span, self.leverage)

    def estimate(
        self, series: Array, span: tuple[float, float] = UNIT_SPAN, leverage: float | None = None
    ) -> Estimate:
        """Turn a figure, observed in ``series[0]`` and resampled in the rest, into an estimate.

        A plain bootstrap knows only what it has seen: on zero errors its interval has no width. So each bound
        imagines one more group, with the share ``leverage`` of the figure, at that bound's end of ``span``.
        For a rate this is the Clopper-Pearson interval.
        """

        def extremes() -> tuple[Array, Array]:
            (lows, highs), pull = widened_by_bias(series), self.pull(leverage)
            return lows + pull * (span[0] - lows), highs + pull * (span[1] - highs)

        return self.between(series, extremes, span, leverage)

    def pull(self, leverage: float | None = None) -> Array:
        """Give, for each resample, the share of a figure that falls to one imagined group."""
        imagined: Array = self._exponentials[:, -1] * (self.leverage if leverage is None else leverage)
        return np.asarray(imagined / (1 + imagined))

    def between(
        self,
        series: Array,
        extremes: Callable[[], tuple[Array, Array]],
        span: tuple[float, float] = UNIT_SPAN,
        leverage: float | None = None,
    ) -> Estimate:
        """Build an estimate whose bounds are quantiles of the pessimistic and the optimistic ``extremes``.

        These are computed when a bound is asked for, so that a thousand classes do not each keep two copies.
        """
        value = float(series[0])

        def bounds(tail: float) -> tuple[float, float]:
            lows, highs = extremes()
            low, high = -_upper_quantile(np.sort(-lows), tail), _upper_quantile(np.sort(highs), tail)
            return min(max(low, span[0]), value), max(min(high, span[1]), value)

        estimate = Estimate.within(bounds, value, self.n, self.groups, series[1:])
        return dataclasses.replace(estimate, leverage=self.leverage if leverage is None else leverage)

    def paired_difference(self, first: Estimate, second: Estimate, reach: float = 1.0) -> Estimate:
        """Estimate ``first - second`` for figures on these groups that can differ by at most ``reach``."""
        if first.draws is None or second.draws is None:
            return Estimate(note=first.note if first.draws is None else second.note)
        series = np.r_[first.value - second.value, first.draws - second.draws]
        reach = max(reach, abs(series[0]))
        return self.estimate(series, (-reach, reach), max(self.leverage, first.leverage, second.leverage))


@lru_cache(maxsize=4)
def _exponentials(seed: int, resamples: int, columns: int) -> Array:
    """Draw once for all the resamplers of one size, such as those of each label and stage."""
    drawn = np.random.default_rng([seed, 1]).standard_exponential((resamples, columns))
    drawn.flags.writeable = False
    return drawn


def widened_by_bias(series: Array) -> tuple[Array, Array]:
    """Give draws for the lower and the upper bound. The resamples' bias widens the side it points to."""
    draws = series[1:]
    bias = draws.mean() - series[0]
    return draws - bias - max(bias, 0), draws - bias - min(bias, 0)


def _put_aside(totals: Array) -> Callable[[], Array]:
    """Keep totals for later. Those of very many classes are mostly 0, and are packed."""
    if totals.size > _MOST_DENSE_CELLS and np.count_nonzero(totals) * _LEAST_SAVING < totals.size:
        packed = sparse.csr_array(totals)
        return lambda: np.asarray(packed.toarray())
    return lambda: totals


def _unless_most(kept: Any) -> Array | slice:
    """Select by a mask only where that saves more than the copy costs."""
    return kept if np.count_nonzero(kept) * _LEAST_SAVING < len(kept) else slice(None)


def _upper_quantile(ordered: Array, tail: float) -> float:
    """Read a quantile off sorted draws; past their reach, stretch the last sound one as a normal's."""
    readable = max(tail, min(_FEWEST_TAIL_DRAWS / len(ordered), 0.025))
    quantile = float(ordered[min(int((1 - readable) * (len(ordered) + 1)), len(ordered) - 1)])
    if readable == tail:
        return quantile
    middle = float(ordered[len(ordered) // 2])
    return middle + (quantile - middle) * float(ndtri(tail) / ndtri(readable))
