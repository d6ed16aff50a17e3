"""A gate that weighs errors among accepted cases against the cases it turns away."""

import math
from typing import Any, Self

import numpy as np

from reliaudit.arrays import as_column, as_floats, checked_number
from reliaudit.selective.base import ThresholdGate, quantile


class MinRiskGate(ThresholdGate):
    """Accept up to the threshold with the least ``error rate among accepted + penalty * share not accepted``.

    The error rate is the one on the fitting rows, so it is optimistic. For a promise, use the certified gate.

    Parameters
    ----------
    penalty : float
        The cost of turning a case away, where an accepted error costs 1.
    min_coverage : float
        The least share of the fitting rows to accept.
    review : float
        The quantile of risk up to which the others are reviewed.

    Examples
    --------
    >>> MinRiskGate(min_coverage=0.25).fit([1, 2, 3, 4], labels=[0, 0, 0, 1], predicted=[0, 0, 0, 0]).accept_
    3.0
    """

    def __init__(self, *, penalty: float = 0.1, min_coverage: float = 0.35, review: float = 0.80) -> None:
        self.penalty = checked_number("penalty", penalty, 0, 1e6, inclusive=True)
        self.min_coverage = checked_number("min_coverage", min_coverage, 0, 1, inclusive=True)
        self.review = checked_number("review", review, 0, 1, inclusive=True)

    def fit(self, risk: Any, labels: Any, predicted: Any, groups: Any = None, weights: Any = None) -> Self:
        """Learn the thresholds from each row's risk and its true and predicted class, all of shape (n,)."""
        risk = as_floats(risk, "risk", ndim=1).astype(np.float64)
        wrong = as_column(labels, len(risk), "labels") != as_column(predicted, len(risk), "predicted")
        thresholds, level = np.unique(risk, return_inverse=True)
        weights = np.ones(len(risk)) if weights is None else as_column(weights, len(risk), "weights")
        accepted = np.bincount(level, weights).cumsum()
        coverage = accepted / accepted[-1]
        cost = np.bincount(level, wrong * weights).cumsum() / accepted + self.penalty * (1 - coverage)
        cost[coverage < self.min_coverage] = math.inf
        self.accept_ = float(thresholds[cost == cost.min()][-1])
        self.review_ = max(self.accept_, quantile(risk, self.review, weights))
        return self
