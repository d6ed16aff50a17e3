"""netcal's scaling methods: a softmax of weighted log-probabilities."""

from abc import abstractmethod
from typing import Any

import numpy as np

from reliaudit.calibration import BaseCalibrator
from reliaudit_netcal.bridge import Array, fit_quietly, softmax, warn_thin

# netcal keeps probabilities this far from 0 and 1.
_EPSILON = np.finfo(np.float64).eps


class _Scaling(BaseCalibrator):
    """Keeps netcal's fitted ``weights_`` and ``biases_``, which is all that its model consists of."""

    def learn(self, logits: Array, labels: Array) -> None:
        if len(np.unique(labels)) < self.n_classes_ or (logits.argmax(axis=1) == labels).all():
            warn_thin(
                "The calibration rows lack a class or have no error. netcal's fit has no prior, so it may "
                "be far too sure of itself."
            )
        # netcal squeezes a single row into the wrong shape. Two copies of it have the same best fit.
        rows = np.arange(max(len(labels), 2)) % len(labels)
        sites = fit_quietly(self._model(), softmax(logits[rows]), labels[rows]).get_params()["_sites"]
        self.weights_ = sites["weights"]["values"]
        self.biases_ = sites["bias"]["values"] if "bias" in sites else np.zeros(1)

    def transform(self, logits: Array) -> Array:
        probs = softmax(logits).clip(_EPSILON, 1 - _EPSILON)
        if self.n_classes_ > 2:
            return softmax(self._logits(probs) + self.biases_)
        # With two classes, netcal models the second one's log-odds.
        log_odds = self._log_odds(probs[:, 1:]) + self.biases_
        return softmax(np.hstack([np.zeros_like(log_odds), log_odds]))

    @abstractmethod
    def _model(self) -> Any:
        """Build the netcal model. Its import brings in torch, so it waits until here."""

    def _logits(self, probs: Array) -> Array:
        logits: Array = self.weights_ * np.log(probs)
        return logits

    def _log_odds(self, probs: Array) -> Array:
        log_odds: Array = self.weights_ * (np.log(probs) - np.log(1 - probs))
        return log_odds


class Temperature(_Scaling):
    """netcal's temperature scaling, ``softmax(log(p) / T)``: a cross-check of `reliaudit.TemperatureScaling`.

    Examples
    --------
    >>> round(Temperature().fit([[4.0, 0.0]] * 10, [0] * 8 + [1] * 2).temperature_, 1)
    2.9
    """

    @property
    def temperature_(self) -> float:
        """T. What netcal itself calls ``temperature`` is 1 / T."""
        return float(1 / self.weights_[0])

    def _model(self) -> Any:
        from netcal.scaling import TemperatureScaling

        return TemperatureScaling()


class Logistic(_Scaling):
    """``softmax(a_c log(p_c) + b_c)``, which with two classes is Platt scaling on the log-odds."""

    def _model(self) -> Any:
        from netcal.scaling import LogisticCalibration

        return LogisticCalibration()


class Beta(_Scaling):
    """Beta calibration (Kull et al. 2017): ``softmax(a_c log(p_c) - b_c log(1 - p_c) + d_c)``.

    Unlike Platt scaling, it can bend the two ends of the probability scale by different amounts.
    """

    def _model(self) -> Any:
        from netcal.scaling import BetaCalibration

        return BetaCalibration()

    def _logits(self, probs: Array) -> Array:
        logits: Array = self.weights_[0::2] * np.log(probs) - self.weights_[1::2] * np.log(1 - probs)
        return logits

    _log_odds = _logits
