"""Labelled predictions, with the totals that several estimates share."""

from functools import cached_property

import numpy as np

from reliaudit.arrays import Array, Matrix
from reliaudit.errors import NotAvailable
from reliaudit.metrics.confusion import Counts
from reliaudit.metrics.ranking import share_below
from reliaudit.stats import Resampler


class Outcomes:
    """What was predicted for n rows of k classes, and what was true. Top-1 rows have no ``probs``."""

    def __init__(
        self,
        *,
        probs: Matrix | None,
        predicted: Array,
        confidence: Array,
        labels: Array,
        k: int,
        resampler: Resampler,
        bins: int = 15,
    ) -> None:
        self._probs = probs
        self.predicted = predicted
        self.confidence = confidence
        self.labels = labels
        self.k = k
        self.resampler = resampler
        self.bins = bins
        self.right: Array = predicted == labels

    @property
    def probs(self) -> Matrix:
        if self._probs is None:
            raise NotAvailable("needs every class's score, and only the top class's was given")
        return self._probs

    @cached_property
    def counts(self) -> Counts:
        """Rows per class, as observed and then resampled."""
        sums = self.resampler.sums
        return Counts(
            sums(self.right, self.labels, self.k),
            sums(None, self.predicted, self.k),
            sums(None, self.labels, self.k),
        )

    @cached_property
    def class_leverages(self) -> Array:
        """The share of each class's rows that one typical group holds."""
        return self.resampler.leverages(self.labels, self.k)

    @cached_property
    def class_groups(self) -> Array:
        """How many groups each class's rows come from."""
        if not self.resampler.grouped:
            return np.bincount(self.labels, minlength=self.k)
        return np.asarray((self.resampler.by_group(1.0, self.labels, self.k) > 0).sum(axis=0))

    @cached_property
    def class_aurocs(self) -> Array:
        """Each class's AUROC, as observed and then resampled; NaN where it has no rows, or has them all.

        Each row is placed among the other side's rows once, and the resamples reweight those placements
        (DeLong).
        """
        actual = self.counts.actual
        rest = actual.sum(axis=1, keepdims=True) - actual
        usable = np.flatnonzero((actual[0] > 0) & (rest[0] > 0))
        series = np.full(actual.shape, np.nan)
        if usable.size:
            placed = [self._placements(c) for c in usable.tolist()]
            above, below = (self.resampler.reweighted(np.hstack(side)) for side in zip(*placed, strict=True))
            above, below = above / actual[:, usable], below / rest[:, usable]
            series[:, usable] = above + below - below[0]
        return series

    def _placements(self, c: int) -> tuple[Array, Array]:
        column = np.ascontiguousarray(self.probs[:, c])
        order = column.argsort()
        is_positive = (self.labels == c)[order]
        positives, negatives = order[is_positive], order[~is_positive]
        high, low = column[positives], column[negatives]
        totals = self.resampler.totals
        return totals(share_below(low, high), rows=positives), totals(
            1 - share_below(high, low), rows=negatives
        )
