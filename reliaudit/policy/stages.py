"""Running a calibrator and a conformal predictor, and checking what they return."""

import numpy as np

from reliaudit.arrays import Array, as_probabilities, pick
from reliaudit.errors import InputError
from reliaudit.plugins.state import Named
from reliaudit.predictions import Predictions
from reliaudit.uncertainty import Evidence


def calibrated(calibrator: Named, predictions: Predictions) -> Array:
    """Give the calibrated probabilities."""
    name = f"the output of the calibrator {calibrator.name!r}"
    probs = as_probabilities(calibrator.component.predict_proba(predictions.logits), name)
    return _shaped_like(predictions, probs, name).astype(np.float64, copy=False)


def evidence_for(predictions: Predictions, calibrator: Named | None, conformal: Named | None) -> Evidence:
    """Gather the probabilities and sets that the risk signals read."""
    probs = None if calibrator is None else calibrated(calibrator, predictions)
    if conformal is None:
        return Evidence(predictions, probs)
    sets = np.asarray(conformal.component.predict_set(probs), dtype=bool)
    return Evidence(predictions, probs, _shaped_like(predictions, sets, f"the output of {conformal.name!r}"))


def top_class(evidence: Evidence) -> tuple[Array, Array]:
    """Give each row's predicted class and its confidence."""
    if evidence.probs is None:
        return evidence.predictions.predicted, evidence.predictions.scores.astype(np.float64)
    predicted = evidence.probs.argmax(axis=1)
    return predicted, pick(evidence.probs, predicted)


def _shaped_like(predictions: Predictions, output: Array, name: str) -> Array:
    if output.shape != predictions.scores.shape:
        raise InputError(f"Expected the shape {predictions.scores.shape} for {name}; got {output.shape}.")
    return output
