"""What reliaudit asks of a conformal predictor."""

from typing import Any, Protocol, Self, runtime_checkable

from reliaudit.arrays import Array


@runtime_checkable
class ConformalPredictor(Protocol):
    """Maps probabilities to sets of classes that miss the true one at most ``alpha`` of the time.

    Where the rows are too few for that promise, the sets hold every class in doubt and ``fit`` gives a
    `ThinDataWarning`. One that can honour sampling weights gives ``fit`` a keyword ``weights``.
    """

    alpha: float

    def fit(self, probs: Any, labels: Any, domains: Any = None, groups: Any = None) -> Self:
        """Learn from probabilities (n, k), class indices (n,) and each row's domain and group, if known."""

    def predict_set(self, probs: Any) -> Array:
        """Return booleans of shape (n, k). No row's result depends on another row."""
