"""What reliaudit asks of a calibrator, and a base class that does the input checks."""

from abc import ABC, abstractmethod
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from reliaudit.arrays import SUM_TOLERANCE, Array, as_labels, as_scores, row_sums
from reliaudit.errors import InputError

# Fewer rows of real logits could look like probabilities by chance, and must not be refused.
_ROWS_TO_TELL = 5


@runtime_checkable
class Calibrator(Protocol):
    """Maps logits to probabilities. Where a model gave probabilities, it is handed their logarithms."""

    def fit(self, logits: Any, labels: Any) -> Self:
        """Learn from logits of shape (n, k) and class indices of shape (n,)."""

    def predict_proba(self, logits: Any) -> Array:
        """Return float64 probabilities of shape (n, k). No row's result depends on another row."""


class BaseCalibrator(ABC):
    """A `Calibrator` that checks its inputs, then hands numpy arrays to ``learn`` and ``transform``.

    Attributes
    ----------
    n_classes_ : int
        The number of logit columns that it was fitted on.

    Examples
    --------
    >>> class ClassFrequencies(BaseCalibrator):
    ...     def learn(self, logits, labels):
    ...         self.shares_ = np.bincount(labels, minlength=self.n_classes_) / len(labels)
    ...
    ...     def transform(self, logits):
    ...         return np.tile(self.shares_, (len(logits), 1))
    >>> ClassFrequencies().fit([[2, 0], [0, 3]], [0, 1]).predict_proba([[5, 1]])
    array([[0.5, 0.5]])
    """

    n_classes_: int

    def fit(self, logits: Any, labels: Any) -> Self:
        """Learn from logits of shape (n, k) and class indices of shape (n,)."""
        logits = _as_logits(logits)
        labels = as_labels(labels, *logits.shape)
        self.n_classes_ = logits.shape[1]
        self.learn(logits, labels)
        return self

    def predict_proba(self, logits: Any) -> Array:
        """Return float64 probabilities of shape (n, k)."""
        name = type(self).__name__
        if not hasattr(self, "n_classes_"):
            raise InputError(f"This {name} is not fitted. Call fit(logits, labels) first.")
        logits = _as_logits(logits)
        if logits.shape[1] != self.n_classes_:
            raise InputError(
                f"logits has {logits.shape[1]} columns, but this {name} was fitted on {self.n_classes_}."
            )
        return self.transform(logits)

    @abstractmethod
    def learn(self, logits: Array, labels: Array) -> None:
        """Set the learned attributes from finite float32 or float64 logits, and class indices."""

    @abstractmethod
    def transform(self, logits: Array) -> Array:
        """Turn finite float32 or float64 logits into float64 probabilities."""


def _as_logits(values: Any) -> Array:
    logits = as_scores(values)
    if len(logits) >= _ROWS_TO_TELL and _are_probabilities(logits[:1]) and _are_probabilities(logits):
        raise InputError(
            "logits holds probabilities: every row lies between 0 and 1 and sums to 1. A calibrator takes "
            "logits or log-probabilities, so pass np.log(np.maximum(probs, 1e-16))."
        )
    return logits


def _are_probabilities(scores: Array) -> bool:
    in_range = scores.min() >= 0 and scores.max() <= 1
    return bool(in_range and np.abs(row_sums(scores) - 1).max() <= SUM_TOLERANCE)
