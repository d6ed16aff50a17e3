"""A conformal predictor around any of MAPIE's scores."""

import math
import warnings
from abc import ABC, abstractmethod
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reliaudit import InputError, Predictions, ThinDataWarning

Array: TypeAlias = NDArray[Any]


class MapieConformal(ABC):
    """Sets of the classes whose MAPIE score is at most MAPIE's quantile of the calibration scores.

    Calibration and prediction use the very same score, so coverage is at least ``1 - alpha`` on exchangeable
    rows, and no higher than ties make it. It learns ``thresholds_``, one for each class.

    Parameters
    ----------
    alpha : float
        The share of rows whose set may miss the true class.
    by : "class" or None
        A threshold for each class, which MAPIE itself does not offer, or one for all.
    """

    def __init__(self, *, alpha: float = 0.1, by: str | None = None) -> None:
        if not (isinstance(alpha, float) and 0 < alpha < 1):
            raise InputError(f"alpha must be a number above 0 and below 1; got {alpha!r}.")
        if by not in ("class", None):
            raise InputError(f"by must be 'class' or None; got {by!r}.")
        self.alpha = alpha
        self.by = by

    @abstractmethod
    def scores(self, probs: Array, labels: Array) -> Array:
        """Score one class of each row. MAPIE sees only column numbers, so class names need no sorting."""

    def fit(self, probs: Any, labels: Any, domains: Any = None, groups: Any = None) -> Self:
        """Set the thresholds from probabilities (n, k) and class indices (n,), pooling domains and groups."""
        self.columns_ = [str(name) for name in getattr(probs, "columns", ())]  # a frame's, to match by name
        rows = Predictions(probabilities=probs, labels=labels, classes=self.columns_ or None)
        if not rows.known.all():
            raise InputError(f"labels must be class indices from 0 to {len(rows.classes) - 1} in every row.")
        scores = self.scores(rows.probabilities, rows.labels)
        classes = range(len(rows.classes))
        if self.by == "class":
            self.thresholds_ = np.array([self._quantile(scores[rows.labels == index]) for index in classes])
        else:
            self.thresholds_ = np.full(len(classes), self._quantile(scores))
        if infinite := np.flatnonzero(np.isinf(self.thresholds_)).tolist():
            message = (
                f"Too few calibration rows: at alpha {self.alpha:g}, {math.ceil(1 / self.alpha) - 1} are "
                f"needed {'for each class' if self.by else 'in all'}. Every set holds class {{classes}}."
            )
            warnings.warn(ThinDataWarning(message, infinite), stacklevel=2)
        return self

    def predict_set(self, probs: Any) -> Array:
        """Return booleans of shape (n, k): which classes are in each row's set."""
        if not hasattr(self, "thresholds_"):
            raise InputError(f"This {type(self).__name__} is not fitted. Call fit(probs, labels) first.")
        columns = getattr(self, "columns_", None) if hasattr(probs, "columns") else None
        probs = Predictions(probabilities=probs, classes=columns or None).probabilities
        rows, classes = probs.shape
        if classes != len(self.thresholds_):
            raise InputError(f"probs has {classes} columns, but {len(self.thresholds_)} were fitted.")
        scores = np.column_stack([self.scores(probs, np.full(rows, index)) for index in range(classes)])
        sets: Array = scores <= self.thresholds_
        return sets

    def _quantile(self, scores: Array) -> float:
        from mapie.conformity_scores import LACConformityScore

        if math.ceil((len(scores) + 1) * (1 - self.alpha)) > len(scores):  # MAPIE would raise an error.
            return math.inf
        alphas = np.array([self.alpha])
        return float(LACConformityScore().get_conformity_score_quantiles(scores, alphas, cv="prefit")[0])
