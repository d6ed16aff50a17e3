"""How badly a class fits a row, and the quantile of those scores that a set may reach."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from reliaudit.arrays import Array, pick
from reliaudit.conformal.rows import checked_blocks, row_keys, uniform_draws
from reliaudit.errors import ThinDataWarning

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
        np.nextafter(cutoffs, 2, out=cutoffs, where=_complement(cutoffs) > thresholds)
        sets = np.empty(probs.shape, bool)
        for rows, block in checked_blocks(probs):
            if rows.start == 0:  # Broadcasting over short rows is several times slower.
                cutoffs = cutoffs[None].repeat(len(block), axis=0)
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
    return np.asarray(np.subtract(1, probs, dtype=np.float64))


# Without it, rounding would put (n + 1) alpha just under a whole number that it equals.
_SLACK = 1 + 1e-9


def conformal_quantile(scores: Array, alpha: float) -> float:
    """Return the ceil((n + 1)(1 - alpha))-th smallest of n scores, or infinity if there is none."""
    rank = max(1, len(scores) + 1 - math.floor((len(scores) + 1) * alpha * _SLACK))
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf


def weighted_quantiles(scores: Array, weights: Array, at_infinity: Array, alpha: float) -> Array:
    """For each weight ``at_infinity``, return the least score with at most alpha of all weight above it."""
    order = np.argsort(scores)[::-1]
    candidates = np.concatenate([[math.inf], scores[order]])
    above = np.concatenate([[0], np.cumsum(weights[order])])
    allowed = alpha * _SLACK * (above[-1] + at_infinity) - at_infinity
    return np.asarray(candidates[np.searchsorted(above[:-1], allowed, side="right")])


def rows_needed(alpha: float) -> int:
    """Return the fewest scores whose conformal quantile is finite."""
    return max(1, math.ceil(1 / (alpha * _SLACK)) - 1)


def warn_if_infinite(thresholds: Array, alpha: float, unit: str, scope: str) -> None:
    """Warn of infinite thresholds, saying how many rows or groups (``unit``) are needed where (``scope``)."""
    infinite = np.flatnonzero(np.isinf(thresholds))
    if infinite.size:
        which = "every class" if infinite.size == len(thresholds) else "class {classes}"
        message = (
            f"Too few calibration {unit}: at alpha {alpha:g}, {rows_needed(alpha):,} are needed {scope}. "
            f"The conformal threshold is infinite for {which}, which is therefore in every set."
        )
        warnings.warn(ThinDataWarning(message, infinite), stacklevel=3)
