"""Signals read from each row's calibrated probabilities."""

import numpy as np

from reliaudit.arrays import Array, pick, row_blocks
from reliaudit.uncertainty.interface import Evidence
from reliaudit.uncertainty.signals import entropy


class Confidence:
    """One minus the answer's probability. It is the one signal that top-1 predictions give.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> Confidence().score(Evidence(Predictions(probabilities=[[0.75, 0.25]])))
    array([0.25])
    """

    def score(self, evidence: Evidence) -> Array:
        """Return a value from 0 to 1 for each row."""
        risk: Array = np.subtract(1, evidence.confidence(), dtype=np.float64)
        return risk


class Entropy:
    """The entropy of the probabilities in nats, ``-sum(p log p)``.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> Entropy().score(Evidence(Predictions(probabilities=[[0.5, 0.5], [1.0, 0.0]]))).round(3)
    array([0.693, 0.   ])
    """

    def score(self, evidence: Evidence) -> Array:
        """Return a value from 0 to log k for each row."""
        return entropy(evidence.probabilities())


class Margin:
    """One minus the lead of the answer's probability over the likeliest other class.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> Margin().score(Evidence(Predictions(probabilities=[[0.5, 0.25, 0.25], [0.5, 0.5, 0.0]])))
    array([0.75, 1.  ])
    """

    def score(self, evidence: Evidence) -> Array:
        """Return a value from 0 to 1 for each row, or up to 2 where the answer is not the likeliest class."""
        probs, answers = evidence.probabilities(), evidence.answered()
        risk = np.empty(len(probs))
        for rows in row_blocks(probs):
            second, first = np.partition(probs[rows], -2, axis=1)[:, -2:].astype(np.float64).T
            own = pick(probs[rows], answers[rows])
            risk[rows] = 1 - (own - np.where(own == first, second, first))
        return risk
