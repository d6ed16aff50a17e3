"""The gate of a policy that can promise nothing."""

import math
from typing import Any, Self

from reliaudit.selective.base import ThresholdGate


class ClosedGate(ThresholdGate):
    """Accept nothing: every case goes to review.

    Examples
    --------
    >>> ClosedGate().decide([-5.0, 5.0]).tolist()
    [1, 1]
    """

    accept_, review_ = -math.inf, math.inf
    note_ = "The gate is closed: it accepts nothing."

    def fit(self, risk: Any = None, labels: Any = None, predicted: Any = None, groups: Any = None) -> Self:
        """There is nothing to learn."""
        return self
