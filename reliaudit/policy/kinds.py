"""Checking that new scores are of the kind that a policy was fitted on."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import SUM_TOLERANCE, logsumexp
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError

if TYPE_CHECKING:
    from reliaudit.policy.policy import Policy

# Fewer rows of raw logits could all look like something else by chance, so they get a warning instead.
_ROWS_TO_TELL = 10
# About one row of raw logits in a thousand, or fewer, comes this close.
_CLOSE = 1e-3


def check_kind(policy: "Policy", predictions: Predictions) -> None:
    """Refuse scores of another kind. Where they are too few to be sure of that, warn."""
    if predictions.ranks_only != policy.ranks_only:
        names = ("a score that only ranks", policy.kind if predictions.ranks_only else predictions.kind)
        raise other_kind(names[predictions.ranks_only], names[policy.ranks_only])
    if policy.kind != predictions.kind:
        raise other_kind(policy.kind, predictions.kind)
    if policy.kind != "logits" or policy.ranks_only:
        return
    if policy.normalised:
        if not are_log_probabilities(predictions) and not _are_log_odds(predictions):
            raise other_kind("log-probabilities", "raw logits")
    elif len(predictions) >= _ROWS_TO_TELL:
        if are_log_probabilities(predictions):
            raise other_kind("raw logits", "log-probabilities")
    elif looks := _look_like(predictions):
        warnings.warn(
            f"These scores look like {looks}, but the policy was fitted on raw logits. If they are, its "
            "decisions on them are wrong: give it the logits.",
            stacklevel=4,
        )


def are_log_probabilities(predictions: Predictions) -> bool:
    """Say whether logits have been normalised. A rare class's log-odds, ``[0, z]``, only look so."""
    if len(predictions) == 1:
        normalised = abs(np.logaddexp.reduce(predictions.scores[0])) < SUM_TOLERANCE
    else:
        normalised = predictions.normalised
    return bool(normalised) and not _are_log_odds(predictions)


def top_class_only(predictions: Predictions) -> Predictions:
    """Undo the reading of a binary task's answer and confidence as full probabilities."""
    answers = predictions.predicted if predictions.answers is None else predictions.answers
    confidence = predictions.probabilities[np.arange(len(answers)), answers]
    names = np.array(predictions.classes)[answers]
    return predictions.replace(confidence=confidence, predicted=names, passes=None)


def other_kind(fitted: str, given: str) -> InputError:
    """Build the error for scores of the wrong kind."""
    return InputError(
        f"The policy was fitted on {fitted}, but these are {given}. Its calibration and risk do not carry "
        "over from one to the other: save both in the same form."
    )


def _are_log_odds(predictions: Predictions) -> bool:
    scores = predictions.scores
    return scores.shape[1] == 2 and not scores[:, 0].any() and scores[:, 1].max() < -1


def _look_like(predictions: Predictions) -> str:
    scores = predictions.scores
    top = scores[0, predictions.predicted[0]]
    if top > 1 + _CLOSE or (scores.shape[1] == 2 and not scores[:, 0].any()):
        return ""
    if top <= _CLOSE:
        return "log-probabilities" if np.abs(logsumexp(scores)).max() < _CLOSE else ""
    return "probabilities" if scores.min() >= 0 and np.abs(scores.sum(axis=1) - 1).max() < _CLOSE else ""
