"""Mapping one device's scores to another's by their quantiles, with no labels (Roschewitz et al. 2023)."""

from typing import Any, Self

import numpy as np
import scipy  # whose modules load on first use

from reliaudit.arrays import Array, as_floats
from reliaudit.calibration.affine import affine_softmax
from reliaudit.calibration.interface import WeightedCalibrator
from reliaudit.data.weights import as_weights

_MOST_KNOTS = 257
# Where the reference's scores tie, this slope still keeps the cases in their order.
_LEAST_SLOPE = 1e-9


class QuantileAlignment(WeightedCalibrator):
    """Map a binary task's log-odds to the reference's log-odds of the same quantile.

    The map is ``interp(d, knots_, values_) + d - clip(d, knots_[0], knots_[-1])`` for ``d = z[1] - z[0]``:
    straight between its knots, and of slope 1 beyond them. It keeps the ranking, so it mends a shifted score
    and never a lost AUROC. It assumes that both sets of scores come from the same class mix.

    Labels teach it nothing. Until `align` sets its knots, it leaves the probabilities as they are.

    Attributes
    ----------
    knots_ : ndarray of shape (m,)
        The log-odds before alignment, in rising order.
    values_ : ndarray of shape (m,)
        The log-odds that they are mapped to.

    Examples
    --------
    >>> shifted, reference = [1.0, 2.0, 3.0], [-1.0, 0.0, 1.0]
    >>> QuantileAlignment().align(shifted, reference).predict_proba([[0.0, 2.0]]).round(2)
    array([[0.5, 0.5]])
    """

    def align(
        self, scores: Any, reference: Any, *, weights: Any = None, reference_weights: Any = None
    ) -> Self:
        """Learn the map from log-odds of shape (n,) to the ``reference``'s, of shape (m,)."""
        scores, reference = as_floats(scores, "scores", ndim=1), as_floats(reference, "reference", ndim=1)
        weights = None if weights is None else as_weights(weights, len(scores))
        self.knots_, values = matching_quantiles(scores, reference, weights, reference_weights)
        self.values_, self.n_classes_ = values + _LEAST_SLOPE * self.knots_, 2
        return self

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        self.knots_ = self.values_ = np.empty(0)

    def transform(self, logits: Array) -> Array:
        if not len(self.knots_):
            return affine_softmax(logits, 1.0)
        odds = logits[:, 1].astype(np.float64) - logits[:, 0]
        beyond = odds - odds.clip(self.knots_[0], self.knots_[-1])
        aligned = np.interp(odds, self.knots_, self.values_) + beyond
        return np.column_stack([scipy.special.expit(-aligned), scipy.special.expit(aligned)])


def matching_quantiles(
    scores: Array, reference: Array, weights: Array | None = None, reference_weights: Array | None = None
) -> tuple[Array, Array]:
    """Pick rising knots among the scores, and give the reference's value at each one's quantile."""
    distinct, levels = _quantile_levels(scores, weights)
    # Even steps in the logit of the quantile put knots in the tails too, where a rare class's threshold lies.
    wanted = scipy.special.expit(np.linspace(-1, 1, _MOST_KNOTS) * np.log(2 * len(scores)))
    kept = np.unique(levels.searchsorted(wanted).clip(max=len(levels) - 1))
    values, own_levels = _quantile_levels(reference, reference_weights)
    return distinct[kept], np.interp(levels[kept], own_levels, values)


def _quantile_levels(scores: Array, weights: Array | None) -> tuple[Array, Array]:
    """Give each distinct score, and the share of cases below it, where its own cases count half."""
    distinct, which = np.unique(scores.astype(np.float64), return_inverse=True)
    sizes = np.bincount(which, weights)
    return distinct[sizes > 0], ((sizes.cumsum() - sizes / 2) / sizes.sum())[sizes > 0]
