"""Isotonic regression of each class against the rest (Zadrozny and Elkan 2002)."""

import numpy as np
import scipy  # whose modules load on first use

from reliaudit.arrays import SMALLEST_PROBABILITY, Array
from reliaudit.calibration.affine import affine_softmax, warn_of_absent_classes
from reliaudit.calibration.interface import WeightedCalibrator


class IsotonicCalibration(WeightedCalibrator):
    """Map each class's probability through the rising curve that best fits its labels, then rescale each row.

    It assumes only that a higher probability means a likelier class, and pays for that with data: it needs
    hundreds of rows in each class. The model's own probabilities are mixed in with the weight of one row,
    1 / (n + 1), so that a flat stretch of the curve gives neither ties nor false certainty. A class with no
    rows keeps its probabilities, with a `ThinDataWarning`.

    Attributes
    ----------
    knots_ : list of k ndarrays
        For each class, the probabilities at which its curve bends. The curve is straight between them.
    values_ : list of k ndarrays
        For each class, the curve's height at those knots.
    n_rows_ : int
        The number of rows that it was fitted on.

    Examples
    --------
    >>> logits, labels = [[4.0, 0.0]] * 1000, [0] * 800 + [1] * 200
    >>> IsotonicCalibration().fit(logits, labels).predict_proba([[4.0, 0.0]]).round(2)
    array([[0.8, 0.2]])
    """

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        warn_of_absent_classes(labels, self.n_classes_, "the model's own probability stands in")
        probs = affine_softmax(logits, 1.0)
        curves = [_rising_curve(column, labels == index, weights) for index, column in enumerate(probs.T)]
        self.knots_ = [knots for knots, _ in curves]
        self.values_ = [values for _, values in curves]
        self.n_rows_ = len(labels) if weights is None else round(weights.sum())

    def transform(self, logits: Array) -> Array:
        probs = affine_softmax(logits, 1.0)
        for column, knots, values in zip(probs.T, self.knots_, self.values_, strict=True):
            column += self.n_rows_ * np.interp(column, knots, values)
        probs /= probs.sum(axis=1, keepdims=True)
        return probs


def _rising_curve(probs: Array, positive: Array, weights: Array | None) -> tuple[Array, Array]:
    if not positive.any():
        return np.array([0.0, 1.0]), np.array([0.0, 1.0])
    # The floor keeps knots far enough apart for the slopes between them to be finite.
    knots, knot_of = np.unique(np.maximum(probs, SMALLEST_PROBABILITY), return_inverse=True)
    counts = np.bincount(knot_of, weights)
    hits = np.bincount(knot_of, positive if weights is None else positive * weights)
    fitted = scipy.optimize.isotonic_regression(hits / counts, weights=counts)
    corners = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
    return knots[corners], fitted.x[corners]
