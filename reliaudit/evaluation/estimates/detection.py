"""How well a score finds a class, errors or out-of-distribution rows, with intervals."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from reliaudit.arrays import Array
from reliaudit.metrics.ranking import Levels, levels_of
from reliaudit.stats import Estimate, Resampler
from reliaudit.stats.influence import Influence, estimates_of

AUROC_REACH = 0.3
"""How far from the AUROC an imagined group is ranked, as a share of the other side's rows.

A sample often lacks the positive that is ranked badly, so the logit interval alone passes too often. One at
the very bottom would double the width. This is about the least that keeps a false PASS to 5% in simulations.
"""

# The value is exact. Its resamples pool neighbouring scores into about twice this many levels.
_RESAMPLED_LEVELS = 128
_TPR = 0.95
_LEVERAGE_OF_TWO_GROUPS = 0.5


class Detection:
    """A score, larger where a row is more likely to be ``positive``, against the truth."""

    def __init__(self, scores: Array, positive: Array, resampler: Resampler, lacking: str = "") -> None:
        self._scores, self._positive, self._resampler = scores, positive, resampler
        self._lacking = lacking if positive.all() or not positive.any() else None
        self._leverages = resampler.leverages(positive.astype(np.intp), 2)
        # No cached_property: in Python 3.11 that has one lock for all instances, so threads would queue.
        self._placed: tuple[Levels, Array] | None = None

    @property
    def exact(self) -> Levels:
        """The weight of the positive and of the negative rows at each distinct score."""
        return self._levels[0]

    def auroc(self) -> Estimate:
        return self._missing() or estimates_of(self._resampler, [self.auroc_influence()])[0]

    def average_precision(self) -> Estimate:
        return self._missing() or estimates_of(self._resampler, [self.precision_influence()])[0]

    def fpr95(self) -> Estimate:
        """Each bound imagines a positive group at its end of the ranking: few positives leave it open."""
        if missing := self._missing():
            return missing
        resampler, (of_negatives, of_positives) = self._resampler, self._leverages
        roc, pull = self._resampled.roc(), np.r_[0, resampler.pull(of_positives)][:, None]
        pooled = roc.fpr_at_tpr(_TPR)
        offset = self.exact.roc().fpr_at_tpr(_TPR) - pooled[0]
        lows, highs = (roc.fpr_at_tpr((_TPR - found) / (1 - pull))[1:] for found in (pull, 0))
        pull = resampler.pull(of_negatives)
        extremes = (lows + offset) * (1 - pull), highs + pull * (1 - highs)
        return resampler.between(
            pooled + offset, lambda: extremes, leverage=max(of_negatives, 2 * of_positives)
        )

    def aurc(self) -> Estimate:
        # One error at the lowest risk adds a harmonic sum to the area.
        return self._resampler.estimate(self._series(Levels.aurc), (0, 1), self._resampler.leverage * 2)

    def augrc(self) -> Estimate:
        return self._resampler.estimate(self._series(Levels.augrc), (0, 0.5), self._resampler.leverage * 2)

    def auroc_influence(self) -> Influence:
        """Place each row among the other side's. The variance is DeLong's or, for groups, Obuchowski's."""
        levels, cells = self._around_positives()
        totals = np.array([levels.negatives.sum(), levels.positives.sum()])
        above = 1 - (levels.positives.cumsum() - levels.positives / 2) / totals[1]
        below = (levels.negatives.cumsum() - levels.negatives / 2) / totals[0]
        value = _dot(levels.positives, below) / totals[1]
        # As a variance is divided by n - 1.
        scales = totals * np.sqrt(1 - np.minimum(self._leverages, _LEVERAGE_OF_TWO_GROUPS))
        moves = self._of_rows((above - value) / scales[0], (below - value) / scales[1], cells)
        return Influence.of_rows(self._resampler, value, moves, self._leverages.sum(), AUROC_REACH)

    def precision_influence(self) -> Influence:
        """A row moves the precision at each positive that it outranks, and a positive adds its own."""
        levels, cells = self._around_positives()
        found, flagged = (part[::-1].cumsum()[::-1] for part in (levels.positives, np.add(*levels)))
        flagged = np.where(flagged > 0, flagged, 1)
        precision, shares = found / flagged, levels.positives / found[0]
        value = _dot(shares, precision)
        of_negatives = -(shares * precision / flagged).cumsum()
        of_positives = (precision - value) / found[0] + (shares * (1 - precision) / flagged).cumsum()
        moves = self._of_rows(of_negatives, of_positives, cells)
        moves /= np.sqrt(1 - min(self._leverages[1], _LEVERAGE_OF_TWO_GROUPS))
        # A sample often lacks the negative that is ranked first, so the lower bound imagines a third of one.
        at_top = -of_negatives[-1] * self._leverages[0] * levels.negatives.sum() / 3
        influence = Influence.of_rows(self._resampler, value, moves, self._leverages[1])
        return influence._replace(fall=max(influence.fall, at_top / (1 + self._leverages[1])))

    def _missing(self) -> Estimate | None:
        if self._lacking is None:
            return None
        return Estimate(n=self._resampler.n, groups=self._resampler.groups, note=self._lacking)

    @staticmethod
    def _of_rows(of_negatives: Array, of_positives: Array, cells: Array) -> Array:
        return np.asarray(np.column_stack([of_negatives, of_positives]).take(cells))

    def _around_positives(self) -> tuple[Levels, Array]:
        """Give a level to each positive's score and to each gap between, and each row its level and side."""
        if self._placed is not None:
            return self._placed
        order, steps = self._scores.argsort(), np.unique(self._scores[self._positive])
        ordered, cells = self._scores.take(order), np.empty(len(order), dtype=np.intp)
        edges = np.column_stack([ordered.searchsorted(steps, side) for side in ("left", "right")])
        sizes = np.diff(edges.ravel(), prepend=0, append=len(order))
        cells[order] = np.repeat(2 * np.arange(len(sizes)), sizes)
        cells += self._positive
        sides = np.bincount(cells, self._resampler.weights, 2 * len(sizes))
        self._placed = Levels(sides[1::2], sides[::2]), cells
        return self._placed

    @cached_property
    def _levels(self) -> tuple[Levels, Array]:
        return levels_of(self._scores, self._positive, self._resampler.weights)

    @cached_property
    def _resampled(self) -> Levels:
        """Resample the levels, pooled so that none holds much of either side."""
        shares = sum((side.cumsum() - side / 2) / (side.sum() or 1) for side in self.exact)
        pooled = np.unique((np.asarray(shares) * _RESAMPLED_LEVELS).astype(np.intp), return_inverse=True)[1]
        cells, count = pooled[self._levels[1]], pooled[-1] + 1
        sides = self._resampler.sums(None, cells + count * self._positive, 2 * count)
        return Levels(sides[:, count:], sides[:, :count])

    def _series(self, figure: Callable[[Levels], Array]) -> Array:
        series = figure(self._resampled)
        return np.asarray(series + (figure(self.exact) - series[0]))


def _dot(first: Array, second: Array) -> float:
    """Do without BLAS, whose own threads would take the cores from those that rank the other classes."""
    return float(np.einsum("i,i", first, second))
