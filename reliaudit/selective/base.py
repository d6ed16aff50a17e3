"""The interface of a gate."""

from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from reliaudit.arrays import Array, as_floats
from reliaudit.errors import InputError

ACTIONS = ("accept", "review", "defer")
ACCEPT, REVIEW, DEFER = range(3)


@runtime_checkable
class Gate(Protocol):
    """Learns from held-out source rows which risks to accept, review and defer.

    A gate may also have these:

    ``note_``
        A sentence for the report.
    a ``classes`` parameter in ``fit``
        It is handed the class names.
    a ``weights`` parameter in ``fit``
        It is handed the sampling weights, if there are any.
    ``counts_outside_rows = True``
        It is also fitted on the rows whose label is outside the classes. Their label is -2.
    ``needs_fresh_rows = True``
        The risk's signals are then scaled on the conformal partition rather than on the gate's own rows, and
        a ``reference_risk`` parameter in ``fit`` is handed the risk on those other rows.
    """

    def fit(self, risk: Any, labels: Any, predicted: Any, groups: Any = None) -> Self:
        """Learn from each row's risk and its true and predicted class index, all of shape (n,)."""

    def decide(self, risk: Any) -> Array:
        """Return each row's index into `ACTIONS`: 0 to accept, 1 to review, 2 to defer."""


class ThresholdGate:
    """The base of gates that learn two thresholds: accept up to ``accept_``, review up to ``review_``."""

    accept_: float
    review_: float

    def decide(self, risk: Any) -> Array:
        """Return each row's index into `ACTIONS`: 0 to accept, 1 to review, 2 to defer."""
        if not hasattr(self, "accept_"):
            raise InputError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        risk = as_floats(risk, "risk", ndim=1).astype(np.float64, copy=False)
        actions = np.full(len(risk), DEFER, np.int8)
        actions[risk <= self.review_] = REVIEW
        actions[risk <= self.accept_] = ACCEPT
        return actions


def quantile(risk: Array, share: float, weights: Array | None = None) -> float:
    """Give the risk up to which a share of the cases lie, each row standing for its weight in cases."""
    if weights is None or weights.min() == weights.max():
        return float(np.quantile(risk, share))
    return float(np.quantile(risk, share, weights=weights, method="inverted_cdf"))
