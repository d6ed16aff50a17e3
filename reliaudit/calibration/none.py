"""The model's own probabilities."""

from reliaudit.arrays import Array
from reliaudit.calibration.affine import AffineCalibrator


class NoCalibration(AffineCalibrator):
    """Apply softmax and nothing else.

    Examples
    --------
    >>> NoCalibration().fit([[2, 0]], [0]).predict_proba([[3, 3]])
    array([[0.5, 0.5]])
    """

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        """There is nothing to learn but the number of classes."""

    def _scale_and_bias(self) -> tuple[float | Array, float | Array]:
        return 1.0, 0.0
