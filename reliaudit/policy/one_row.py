"""Deciding on one case, as a service does, without the cost of working in blocks.

Each step gives the same bits as the batch's, by doing the same operations in the same order. A part that has
no shortcut here, such as a plugin's, runs as it does in a batch.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from reliaudit.arrays import Array
from reliaudit.calibration import ClassTemperatureScaling, TemperatureScaling
from reliaudit.calibration.none import NoCalibration
from reliaudit.calibration.temperature_bias import TemperatureBiasScaling
from reliaudit.calibration.vector import VectorScaling
from reliaudit.conformal.base import ThresholdSets
from reliaudit.data.predictions import Predictions
from reliaudit.policy.answering import answers_of
from reliaudit.policy.decisions import Decisions
from reliaudit.policy.risk import signal_values
from reliaudit.policy.stages import calibrated, logits_under, sets_of
from reliaudit.rules.interface import UNSURE
from reliaudit.selective.base import ACCEPT, DEFER, REVIEW, ThresholdGate
from reliaudit.uncertainty import Evidence
from reliaudit.uncertainty.energy import Energy
from reliaudit.uncertainty.probabilities import Confidence, Entropy
from reliaudit.uncertainty.set_size import SetSize
from reliaudit.uncertainty.signals import TINY

if TYPE_CHECKING:
    from reliaudit.policy.policy import Policy

_add = np.add.reduce
_SCALE_AND_BIAS: dict[type, Callable[[Any], tuple[Any, Any]]] = {
    NoCalibration: lambda fitted: (1.0, None),
    TemperatureScaling: lambda fitted: (1 / fitted.temperature_, None),
    ClassTemperatureScaling: lambda fitted: (1 / fitted.temperatures_, None),
    TemperatureBiasScaling: lambda fitted: (1 / fitted.temperature_, fitted.biases_),
    VectorScaling: lambda fitted: (fitted.scales_, fitted.biases_),
}


def decide_one(policy: "Policy", row: Predictions) -> Decisions:
    """Decide on accepted predictions of one case, which have every class's score."""
    probs = _probabilities(policy, row)
    sets = _sets(policy, row, probs)
    answers, zones = answers_of(policy.rule, row, probs)
    confidence, risk = probs[0, answers], 0.0
    for signal in policy.risk.signals:
        if not signal.sd:
            continue
        kind = type(signal.scorer.component)
        if kind is Confidence:
            value = 1 - confidence.item()
        elif kind is Entropy:
            value = abs(float(_add(np.log(np.maximum(probs[0], TINY)) * probs[0])))
        elif kind is Energy and row.kind == "logits":
            logits = row.scores[0].astype(np.float64, copy=False)
            top = logits[row.predicted[0]]
            value = -float(top + np.log(_add(np.exp(logits - top))))
        elif kind is SetSize:
            value = np.count_nonzero(sets) or sets.size
        else:
            value = signal_values(signal.scorer, Evidence(row, probs, sets, answers, zones)).item()
        risk += signal.weight * (value - signal.mean) / signal.sd
    risks, gate = np.array([risk]), policy.gate.component
    if type(gate).decide is ThresholdGate.decide and abs(risk) < np.inf:
        action = ACCEPT if risk <= gate.accept_ else REVIEW if risk <= gate.review_ else DEFER
    else:
        action = policy.actions(risks).item()
    if action == ACCEPT and zones is not None and zones[0] == UNSURE:
        action = REVIEW
    return Decisions(probs, answers, confidence, sets, risks, np.array([action], np.int8), zones)


def _probabilities(policy: "Policy", row: Predictions) -> Array:
    assert policy.calibrator is not None
    calibrator = policy.calibrator.component
    if (parameters := _SCALE_AND_BIAS.get(type(calibrator))) is None:
        return calibrated(policy.calibrator, row, policy.head)
    scale, bias = parameters(calibrator)
    logits: Array = np.multiply(logits_under(policy.head, row), scale, dtype=np.float64)
    values = logits[0]
    if bias is not None:
        values += bias
    values -= values[values.argmax()]
    np.exp(values, out=values)
    total = _add(values)
    if not total >= 1:  # absurd numbers overflowed, and the batch's checks have the words for that
        return calibrated(policy.calibrator, row, policy.head)
    values /= total
    return logits


def _sets(policy: "Policy", row: Predictions, probs: Array) -> Array:
    assert policy.conformal is not None
    conformal = policy.conformal.component
    if type(conformal).predict_set is ThresholdSets.predict_set and conformal.score == "lac":
        sets: Array = 1 - probs <= conformal.thresholds_
        return sets
    return sets_of(policy.conformal, row, probs)
