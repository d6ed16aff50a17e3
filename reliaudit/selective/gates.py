"""The gates that promise no error rate: by quantiles of the risk, by least risk, and closed."""

import math
from typing import Any, Self

import numpy as np

from reliaudit.arrays import as_column, as_floats, checked_number
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.policy import text_of
from reliaudit.selective.base import ThresholdGate, quantile


class QuantileGate(ThresholdGate):
    """Put the thresholds at two quantiles of the source's risk, with linear interpolation.

    It promises nothing about errors. On cases like the source it accepts about the share ``accept``.

    Parameters
    ----------
    accept : float
        The share of the source's cases to accept, taking the least risky first.
    review : float
        The share of the source's cases to accept or review. The rest are deferred.

    Examples
    --------
    >>> gate = QuantileGate(accept=0.25, review=0.75).fit([0, 1, 2, 3, 4])
    >>> gate.decide([1, 3, 3.5]).tolist()
    [0, 1, 2]
    """

    def __init__(self, *, accept: float = 0.35, review: float = 0.80) -> None:
        self.accept = checked_number("accept", accept, 0, 1, inclusive=True)
        self.review = checked_number("review", review, accept, 1, inclusive=True)

    def fit(
        self, risk: Any, labels: Any = None, predicted: Any = None, groups: Any = None, weights: Any = None
    ) -> Self:
        """Learn the thresholds from the risk alone, of shape (n,)."""
        risk = as_floats(risk, "risk", ndim=1).astype(np.float64)
        weights = None if weights is None else as_column(weights, len(risk), "weights")
        self.accept_, self.review_ = (quantile(risk, share, weights) for share in (self.accept, self.review))
        return self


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


class ClosedGate(ThresholdGate):
    """Accept nothing: every case goes to review.

    Examples
    --------
    >>> ClosedGate().decide([-5.0, 5.0]).tolist()
    [1, 1]
    """

    accept_, review_ = -math.inf, math.inf
    remark = Outcome("accepts_nothing")
    note_ = text_of(remark)

    def fit(self, risk: Any = None, labels: Any = None, predicted: Any = None, groups: Any = None) -> Self:
        """There is nothing to learn."""
        return self
