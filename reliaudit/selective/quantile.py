"""The paper's gate: fixed shares of the source are accepted and reviewed."""

from typing import Any, Self

import numpy as np

from reliaudit.arrays import as_column, as_floats, checked_number
from reliaudit.selective.base import ThresholdGate, quantile


class QuantileGate(ThresholdGate):
    """Put the thresholds at two quantiles of the source's risk, with linear interpolation.

    It promises nothing about errors. On cases like the source it accepts about the share ``accept``.

    Parameters
    ----------
    accept, review : float
        The quantiles up to which cases are accepted, and reviewed.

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
