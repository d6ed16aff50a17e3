"""The model's own probabilities."""

from reliaudit.arrays import Array
from reliaudit.calibration.affine import affine_softmax
from reliaudit.calibration.interface import WeightedCalibrator


class NoCalibration(WeightedCalibrator):
    """Apply softmax and nothing else.

    Examples
    --------
    >>> NoCalibration().fit([[2, 0]], [0]).predict_proba([[3, 3]])
    array([[0.5, 0.5]])
    """

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        """There is nothing to learn but the number of classes."""

    def transform(self, logits: Array) -> Array:
        return affine_softmax(logits, 1.0)
