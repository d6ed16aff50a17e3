"""Disagreement between stochastic passes (Houlsby et al. 2011; Gal et al. 2017)."""

import numpy as np

from reliaudit.arrays import Array, row_blocks, softmax
from reliaudit.errors import NotAvailable
from reliaudit.uncertainty.interface import TOP1_ONLY, Evidence
from reliaudit.uncertainty.signals import entropy

# Identical passes differ by rounding alone, which standardising would blow up into a signal.
_ROUNDING = 1e-12


class MutualInformation:
    """The entropy of the passes' mean probabilities, less the mean of their entropies, in nats.

    It reads ``Predictions.passes``, from MC dropout or an ensemble, uncalibrated. With one pass it is 0.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> passes = [[[1.0, 0.0], [0.0, 1.0]], [[0.5, 0.5], [0.5, 0.5]]]
    >>> predictions = Predictions(probabilities=[[0.5, 0.5], [0.5, 0.5]], passes=passes)
    >>> MutualInformation().score(Evidence(predictions)).round(3)
    array([0.693, 0.   ])
    """

    def score(self, evidence: Evidence) -> Array:
        """Return a value from 0 to log k for each row."""
        predictions, passes = evidence.predictions, evidence.predictions.passes
        if predictions.kind == "top1":
            raise NotAvailable(TOP1_ONLY)
        information = np.zeros(len(predictions))
        if passes is None:
            return information
        count, classes = passes.shape[1:]
        for rows in row_blocks(passes.reshape(len(passes), -1)):
            flat = passes[rows].reshape(-1, classes).astype(np.float64)
            probs = softmax(flat) if predictions.kind == "logits" else flat / flat.sum(axis=1, keepdims=True)
            of_mean = entropy(probs.reshape(-1, count, classes).mean(axis=1))
            information[rows] = of_mean - entropy(probs).reshape(-1, count).mean(axis=1)
        return np.where(information < _ROUNDING, 0.0, information)
