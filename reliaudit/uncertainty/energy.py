"""The energy score (Liu et al. 2020)."""

from typing import TYPE_CHECKING

from reliaudit.arrays import Array
from reliaudit.uncertainty.interface import Evidence
from reliaudit.uncertainty.signals import check_raw_logits, energy, given_logits

if TYPE_CHECKING:
    from reliaudit.data.predictions import Predictions


class Energy:
    """``-logsumexp`` of the raw logits. It is constant on probabilities and on log-probabilities.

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
