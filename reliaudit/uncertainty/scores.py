"""The built-in uncertainty scores. Each is larger where an answer is riskier."""

from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import Array, pick, row_blocks, softmax
from reliaudit.errors import NotAvailable
from reliaudit.uncertainty.interface import TOP1_ONLY, Evidence
from reliaudit.uncertainty.signals import check_raw_logits, energy, entropy, given_logits

if TYPE_CHECKING:
    from reliaudit.data.predictions import Predictions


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


# Identical passes differ by rounding alone, which standardising would blow up into a signal.
_ROUNDING = 1e-12


class MutualInformation:
    """The entropy of the passes' mean probabilities, less the mean of their entropies, in nats.

    It measures how much stochastic passes disagree (Houlsby et al. 2011; Gal et al. 2017).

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


class Energy:
    """``-logsumexp`` of the raw logits (Liu et al. 2020). It is constant on log-probabilities.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> Energy().score(Evidence(Predictions(logits=[[9.0, 0.0], [0.0, 0.0]]))).round(2)
    array([-9.  , -0.69])
    """

    def check(self, predictions: "Predictions") -> None:
        """Raise `NotAvailable` unless these are raw logits."""
        check_raw_logits(predictions)

    def score(self, evidence: Evidence) -> Array:
        """Return each row's energy."""
        return energy(given_logits(evidence.predictions))


class SetSize:
    """The number of classes in the conformal set. An empty set fits no class, so it counts as all of them.

    Examples
    --------
    >>> from reliaudit import Predictions
    >>> sets = np.array([[True, False, False], [False, False, False]])
    >>> SetSize().score(Evidence(Predictions(logits=np.zeros((2, 3))), sets=sets))
    array([1., 3.])
    """

    def score(self, evidence: Evidence) -> Array:
        """Return a value from 1 to k for each row."""
        if evidence.sets is None:
            raise NotAvailable(TOP1_ONLY if evidence.predictions.kind == "top1" else "needs conformal sets")
        sizes = evidence.sets.sum(axis=1)
        return np.asarray(np.where(sizes == 0, evidence.sets.shape[1], sizes), np.float64)
