"""OOD scores read from the model's raw outputs. They learn nothing."""

from typing import TYPE_CHECKING, Self

import numpy as np

from reliaudit.arrays import Array, row_blocks, row_max
from reliaudit.uncertainty.signals import check_raw_logits, energy, entropy, given_logits

if TYPE_CHECKING:
    from reliaudit.data.predictions import Predictions


class MaxSoftmax:
    """One minus the largest uncalibrated probability (Hendrycks and Gimpel 2017).

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> MaxSoftmax().score(Predictions(probabilities=[[0.75, 0.25]]))
    array([0.25])
    """

    def fit(self, source: "Predictions") -> Self:
        """Accept any predictions."""
        return self

    def score(self, predictions: "Predictions") -> Array:
        """Return a value from 0 to 1 for each row."""
        if predictions.kind == "top1":
            return np.asarray(1 - predictions.scores.astype(np.float64))
        blocks = row_blocks(predictions.scores)
        return np.concatenate([1 - row_max(predictions.subset(rows).probabilities) for rows in blocks])


class Entropy:
    """The entropy of the uncalibrated probabilities, in nats.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> Entropy().score(Predictions(probabilities=[[0.5, 0.5]])).round(3)
    array([0.693])
    """

    def fit(self, source: "Predictions") -> Self:
        """Raise `NotAvailable` for top-1 predictions."""
        self.score(source.subset(slice(1)))
        return self

    def score(self, predictions: "Predictions") -> Array:
        """Return a value from 0 to log k for each row."""
        blocks = row_blocks(predictions.scores.reshape(len(predictions), -1))
        return np.concatenate([entropy(predictions.subset(rows).probabilities) for rows in blocks])


class Energy:
    """``-logsumexp`` of the raw logits (Liu et al. 2020).

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> Energy().score(Predictions(logits=[[9.0, 0.0], [0.0, 0.0]])).round(2)
    array([-9.  , -0.69])
    """

    def fit(self, source: "Predictions") -> Self:
        """Raise `NotAvailable` unless these are raw logits."""
        check_raw_logits(source)
        return self

    def score(self, predictions: "Predictions") -> Array:
        """Return each row's energy."""
        return energy(given_logits(predictions))


class MaxLogit:
    """The largest raw logit, negated (Hendrycks et al. 2022).

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> MaxLogit().score(Predictions(logits=[[9.0, 0.0], [1.0, 2.0]]))
    array([-9., -2.])
    """

    def fit(self, source: "Predictions") -> Self:
        """Raise `NotAvailable` unless these are raw logits."""
        check_raw_logits(source)
        return self

    def score(self, predictions: "Predictions") -> Array:
        """Return each row's largest logit, negated."""
        return -row_max(given_logits(predictions)).astype(np.float64)
