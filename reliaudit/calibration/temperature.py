"""Temperature scaling (Guo et al. 2017)."""

import warnings

import numpy as np

from reliaudit.arrays import Array
from reliaudit.calibration.affine import AffineCalibrator, warn_if_separable
from reliaudit.calibration.shared_scale import LEAST_SCALE, MOST_SCALE, fit_shared_scale
from reliaudit.errors import ThinDataWarning


class TemperatureScaling(AffineCalibrator):
    """Divide all logits by one temperature: ``softmax(z / T)``.

    T has the least negative log-likelihood between 0.01 and 100. It never changes the predicted class, and is
    the same for logits and for log-probabilities. It carries over to rows drawn like the calibration rows.

    Where no calibration row is wrong there is no least value. T is then fitted as if one row were, is at
    most 1, and comes with a `ThinDataWarning`.

    Attributes
    ----------
    temperature_ : float
        Above 1 for a model that was overconfident.

    Examples
    --------
    >>> logits, labels = [[4.0, 0.0]] * 10, [0] * 8 + [1] * 2
    >>> calibrator = TemperatureScaling().fit(logits, labels)
    >>> round(calibrator.temperature_, 3)
    2.885
    >>> calibrator.predict_proba([[4.0, 0.0]]).round(3)
    array([[0.8, 0.2]])
    """

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        warn_if_separable(logits, labels)
        self.temperature_ = 1 / fit_shared_scale(logits, labels, weights)
        warn_at_limits(np.array([self.temperature_]))

    def _scale_and_bias(self) -> tuple[float | Array, float | Array]:
        return 1 / self.temperature_, 0.0


def warn_at_limits(temperatures: Array) -> None:
    """Warn where a temperature stopped at the end of its range, short of the least NLL."""
    if np.any((temperatures >= 1 / LEAST_SCALE) | (temperatures <= 1 / MOST_SCALE)):
        warnings.warn(
            "A temperature stopped at its limit (0.01 or 100): the calibration rows are too few, or their "
            "logits say nothing of their labels. Check that labels and columns are in the same order.",
            ThinDataWarning,
            stacklevel=4,
        )
