"""Nonconformity scores: how badly a class fits a row of probabilities."""

from dataclasses import dataclass

import numpy as np

from reliaudit.arrays import Array, pick
from reliaudit.conformal.rows import checked_blocks, row_keys, uniform_draws

# Calibration and prediction add the same probabilities in different orders. This covers their rounding.
_ROUNDING = 1e-13
# Up to this many classes, adding whole columns is several times quicker than cumsum, and gives the same bits.
_FEW_CLASSES = 64


class LeastAmbiguous:
    """LAC (Sadinle et al. 2019): ``1 - p_c``."""

    def of_labels(self, probs: Array, labels: Array) -> Array:
        """Score each row's label."""
        return _complement(pick(probs, labels))

    def sets(self, probs: Array, thresholds: Array) -> Array:
        """Say which classes score no more than their thresholds."""
        # The least p whose 1 - p rounds to the threshold or less. Comparing with it saves converting each p.
        cutoffs = (1 - thresholds - 2.0**-54).astype(probs.dtype)
        cutoffs = np.where(_complement(cutoffs) > thresholds, np.nextafter(cutoffs, 2), cutoffs)
        sets = np.empty(probs.shape, bool)
        for rows, block in checked_blocks(probs):
            if rows.start == 0:  # Broadcasting over short rows is several times slower.
                cutoffs = np.tile(cutoffs, (len(block), 1))
            np.greater_equal(block, cutoffs[: len(block)], out=sets[rows])
        return sets


@dataclass(frozen=True)
class Adaptive:
    """APS (Romano et al. 2020) and, with a penalty, RAPS (Angelopoulos et al. 2021).

    The score is the likelier classes' mass, plus ``u p_c``, plus ``penalty * max(0, rank - free_ranks)``.
    u is 1, or with a seed, a uniform draw for the row. Tied classes share a rank and a score.
    """

    penalty: float
    free_ranks: int
    seed: int | None

    def of_labels(self, probs: Array, labels: Array) -> Array:
        """Score each row's label, which needs no sort."""
        own = pick(probs, labels)
        likelier = probs > own[:, None]
        scores: Array = (probs * likelier).astype(np.float64, copy=False) @ np.ones(probs.shape[1])
        scores += own if self.seed is None else own * uniform_draws(row_keys(probs), self.seed)
        if self.penalty:
            scores += self._penalties(likelier.sum(axis=1) + 1)
        return scores

    def sets(self, probs: Array, thresholds: Array) -> Array:
        """Say which classes score no more than their thresholds."""
        within = self._within_one if (thresholds == thresholds[0]).all() else self._within_each
        sets = np.empty(probs.shape, bool)
        for rows, block in checked_blocks(probs):
            sets[rows] = within(block, thresholds + _ROUNDING)
        return sets

    def _within_one(self, probs: Array, thresholds: Array) -> Array:
        """With one threshold a set is the row's top few classes, and sorting values beats sorting indices."""
        falling = np.sort(probs, axis=1)[:, ::-1]
        sizes = (self._scores(probs, falling) <= thresholds[0]).sum(axis=1, dtype=np.int32)
        least_in = np.where(sizes, pick(falling, sizes - 1), np.inf)
        sets: Array = probs >= least_in[:, None]
        return sets

    def _within_each(self, probs: Array, thresholds: Array) -> Array:
        order = np.argsort(-probs, axis=1)
        # Flat positions are read and written several times faster than pairs of row and column.
        cells = order + probs.shape[1] * np.arange(len(probs))[:, None]
        falling = probs.take(cells)
        scores = self._scores(probs, falling)
        if (tied := falling[:, 1:] == falling[:, :-1]).any():
            scores[:, 1:][tied] = -np.inf
            np.maximum.accumulate(scores, axis=1, out=scores)
        sets = np.empty(probs.size, bool)
        sets[cells] = scores <= thresholds.take(order)
        return sets.reshape(probs.shape)

    def _scores(self, probs: Array, falling: Array) -> Array:
        """Score each row's sorted probabilities. Of tied classes, only the first gets its true score."""
        left_out = None if self.seed is None else 1 - uniform_draws(row_keys(probs), self.seed)
        if probs.shape[1] <= _FEW_CLASSES:
            scores, total = np.empty(falling.shape, order="F"), np.zeros(len(falling))
            for column, own in zip(scores.T, falling.T, strict=True):
                column[:] = own
                total += column
                column *= 0 if left_out is None else left_out
                np.subtract(total, column, out=column)
        else:
            scores = falling.astype(np.float64)
            np.cumsum(scores, axis=1, out=scores)
            if left_out is not None:
                scores -= left_out[:, None] * falling
        if self.penalty:
            scores += self._penalties(np.arange(1, probs.shape[1] + 1))
        return scores

    def _penalties(self, ranks: Array) -> Array:
        penalties: Array = self.penalty * np.maximum(ranks - self.free_ranks, 0)
        return penalties


def _complement(probs: Array) -> Array:
    return 1 - probs.astype(np.float64)
