"""What reliaudit asks of an out-of-distribution scorer."""

from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

from reliaudit.arrays import Array

if TYPE_CHECKING:
    from reliaudit.data.predictions import Predictions


@runtime_checkable
class OodScorer(Protocol):
    """Scores each row, larger being less like the source. For inputs that it cannot use, either method raises
    `NotAvailable`."""

    def fit(self, source: "Predictions") -> Self:
        """Learn what the source looks like, from its rows outside the test partition."""

    def score(self, predictions: "Predictions") -> Array:
        """Return finite floats of shape (n,), without reading labels. No row's result depends on another."""
