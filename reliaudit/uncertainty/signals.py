"""The row-wise quantities that uncertainty and OOD scorers share."""

from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import SUM_TOLERANCE, Array, logsumexp, row_blocks
from reliaudit.errors import NotAvailable

if TYPE_CHECKING:
    from reliaudit.data.predictions import Predictions

TINY = float(np.finfo(np.float64).tiny)


def entropy(probs: Array) -> Array:
    """Return each row's entropy in nats."""
    values = np.empty(len(probs))
    for rows in row_blocks(probs):
        terms = np.maximum(probs[rows], TINY, dtype=np.float64, order="C")
        np.log(terms, out=terms)
        terms *= probs[rows]
        values[rows] = np.abs(terms.sum(axis=1))
    return values


def energy(logits: Array) -> Array:
    """Return each row's ``-logsumexp``."""
    with np.errstate(over="ignore"):
        return -logsumexp(logits)


def given_logits(predictions: "Predictions") -> Array:
    """Return the logits, or raise `NotAvailable` where the model gave none."""
    if predictions.ranks_only:
        raise NotAvailable("needs raw logits, and the model gave a score that only ranks the cases")
    if predictions.kind != "logits":
        given = "probabilities" if predictions.kind == "probabilities" else "only the top class's score"
        raise NotAvailable(f"needs raw logits, and the model gave {given}")
    return predictions.scores


def check_raw_logits(predictions: "Predictions") -> None:
    """Raise `NotAvailable` where there are no logits, or where normalising has taken their size away."""
    logits = given_logits(predictions)
    if all(np.abs(energy(logits[rows])).max() <= SUM_TOLERANCE for rows in row_blocks(logits)):
        raise NotAvailable("needs raw logits, and these are log-probabilities, whose energy is constant")
