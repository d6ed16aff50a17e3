"""Nonconformity scores: how badly a class fits a row of probabilities."""

from dataclasses import dataclass

import numpy as np

from reliaudit.arrays import Array, pick
from reliaudit.conformal.rows import row_keys, uniform_draws

# Calibration and prediction add the same probabilities in different orders. This covers their rounding.
_ROUNDING = 1e-13


class LeastAmbiguous:
    """LAC (Sadinle et al. 2019): ``1 - p_c``."""

    def of_labels(self, probs: Array, labels: Array) -> Array:
        """Score each row's label."""
        return np.subtract(1, pick(probs, labels), dtype=np.float64)

    def within(self, probs: Array, thresholds: Array) -> Array:
        """Say which classes score no more than their thresholds."""
        return np.subtract(1, probs, dtype=np.float64) <= thresholds


@dataclass(frozen=True)
class Adaptive:
    """APS (Romano et al. 2020) and, with a penalty, RAPS (Angelopoulos et al. 2021).

    The score is the mass of the likelier classes, plus ``u p_c``, plus ``penalty * max(0, rank -
    free_ranks)``. u is 1, or with a seed, a uniform draw for the row. Tied classes share a rank and a score.
    """

    penalty: float
    free_ranks: int
    seed: int | None

    def of_labels(self, probs: Array, labels: Array) -> Array:
        """Score each row's label, which needs no sort."""
        own = pick(probs, labels)
        likelier = probs > own[:, None]
        scores: Array = np.einsum("ij->i", probs * likelier, dtype=np.float64) + self._draws(probs) * own
        return scores + self._penalties(likelier.sum(axis=1)) if self.penalty else scores

    def within(self, probs: Array, thresholds: Array) -> Array:
        """Say which classes score no more than their thresholds."""
        order = np.argsort(-probs, axis=1)
        falling = np.take_along_axis(probs, order, axis=1).astype(np.float64)
        scores = np.cumsum(falling, axis=1) - falling + self._draws(probs)[:, None] * falling
        scores += self._penalties(np.arange(probs.shape[1]))
        scores[:, 1:][falling[:, 1:] == falling[:, :-1]] = -np.inf
        np.maximum.accumulate(scores, axis=1, out=scores)
        sets = np.empty(probs.shape, bool)
        np.put_along_axis(sets, order, scores <= thresholds[order] + _ROUNDING, axis=1)
        return sets

    def _draws(self, probs: Array) -> Array:
        return np.ones(len(probs)) if self.seed is None else uniform_draws(row_keys(probs), self.seed)

    def _penalties(self, likelier_classes: Array) -> Array:
        penalties: Array = self.penalty * np.maximum(likelier_classes + 1 - self.free_ranks, 0)
        return penalties
