"""Running a policy's head, calibrator, sets and rule in order, and checking what they return."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reliaudit.arrays import Array, as_floats, as_probabilities, checked_number, row_blocks
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError
from reliaudit.plugins.state import Named
from reliaudit.policy.answering import ARGMAX, answers_of
from reliaudit.uncertainty import Evidence


@dataclass(frozen=True, eq=False)
class Head:
    """New logits, ``scale * z + biases + features @ weights``, which the calibrator then reads.

    ``biases`` has the shape (k,), and ``weights`` (d, k). Without ``weights`` it needs no features.

    Examples
    --------
    >>> head = Head(2.0, np.array([0.0, 1.0]), np.array([[1.0, -1.0]]))
    >>> head.logits(Predictions(logits=[[1.0, 0.0]], features=[[3.0]])).tolist()
    [[5.0, -2.0]]
    """

    scale: float
    biases: Array
    weights: Array | None = None

    def logits(self, predictions: Predictions) -> Array:
        """Give the new logits, in float64."""
        logits: Array = np.multiply(predictions.logits, self.scale, dtype=np.float64) + self.biases
        if self.weights is not None:
            features = self.checked_features(predictions)
            for rows in row_blocks(features):
                # A product for each row, as one for the batch would round differently with its size.
                logits[rows] += (features[rows, None, :].astype(np.float64) @ self.weights)[:, 0]
        return logits

    def checked_features(self, predictions: Predictions) -> Array:
        """Return the features that the weights are for, or say what is needed."""
        assert self.weights is not None
        features = predictions.features
        if features is None or features.shape[1] != len(self.weights):
            given = "none" if features is None else f"{features.shape[1]:,}"
            raise InputError(
                f"The policy has a refitted head, which needs the model's {len(self.weights):,} features for "
                f"each case; these have {given}. Give them as `features`, in an NPZ file or in Predictions."
            )
        return features

    def to_json(self) -> dict[str, Any]:
        weights = None if self.weights is None else self.weights.tolist()
        return {"scale": float(self.scale), "biases": self.biases.tolist(), "weights": weights}

    @classmethod
    def from_json(cls, content: dict[str, Any], classes: int) -> "Head":
        scale = checked_number("The head's scale", content["scale"], -1e300, 1e300)
        biases, weights = as_floats(content["biases"], "The head's biases", ndim=1), content["weights"]
        weights = None if weights is None else as_floats(weights, "The head's weights", ndim=2)
        if len(biases) != classes or (weights is not None and weights.shape[1] != classes):
            raise InputError(f"The head's biases and weights need a value for each of {classes} classes.")
        return cls(scale, biases, weights)


def logits_under(head: Head | None, predictions: Predictions) -> Array:
    """Give the logits that the calibrator reads."""
    return predictions.logits if head is None else head.logits(predictions)


def calibrated(calibrator: Named, predictions: Predictions, head: Head | None = None) -> Array:
    """Give the calibrated probabilities."""
    name = f"the output of the calibrator {calibrator.name!r}"
    probs = as_probabilities(calibrator.component.predict_proba(logits_under(head, predictions)), name)
    return _shaped_like(predictions, probs, name).astype(np.float64, copy=False)


def sets_of(conformal: Named, predictions: Predictions, probs: Array | None) -> Array:
    """Give the conformal sets."""
    sets = np.asarray(conformal.component.predict_set(probs), dtype=bool)
    return _shaped_like(predictions, sets, f"the output of {conformal.name!r}")


def evidence_for(
    predictions: Predictions,
    calibrator: Named | None,
    conformal: Named | None,
    head: Head | None = None,
    rule: Named = ARGMAX,
) -> Evidence:
    """Gather the probabilities, sets and answers that the risk signals read."""
    probs: Array | None
    if calibrator is not None:
        probs = calibrated(calibrator, predictions, head)
    else:
        probs = None if predictions.kind == "top1" else predictions.probabilities
    sets = None if conformal is None else sets_of(conformal, predictions, probs)
    return Evidence(predictions, probs, sets, *answers_of(rule, predictions, probs))


def _shaped_like(predictions: Predictions, output: Array, name: str) -> Array:
    if output.shape != predictions.scores.shape:
        raise InputError(f"Expected the shape {predictions.scores.shape} for {name}; got {output.shape}.")
    return output
