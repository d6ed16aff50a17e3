"""Bias-corrected temperature scaling (Alexandari et al. 2020)."""

from reliaudit.arrays import Array, checked_number
from reliaudit.calibration.affine import AffineCalibrator, fit_affine


class TemperatureBiasScaling(AffineCalibrator):
    """One temperature and a bias per class: ``softmax(z / T + b)``.

    The biases take up a change in class frequencies, so this is the first choice for a few labels from a new
    site. It can change the predicted class, and is the same for logits and for log-probabilities.

    The fit has the least negative log-likelihood under mild normal priors: each bias about 0, and 1 / T about
    its value without biases. They keep everything finite on a handful of rows, or for a class with none.

    Parameters
    ----------
    bias_sd : float
        The standard deviation of the biases' prior. Larger trusts the rows more.

    Attributes
    ----------
    temperature_ : float
    biases_ : ndarray of shape (k,)
        They sum to 0.

    Examples
    --------
    >>> logits, labels = [[0.0, 0.0]] * 1000, [0] * 800 + [1] * 200
    >>> TemperatureBiasScaling().fit(logits, labels).predict_proba([[0.0, 0.0]]).round(2)
    array([[0.8, 0.2]])
    """

    def __init__(self, *, bias_sd: float = 2.0) -> None:
        self.bias_sd = checked_number("bias_sd", bias_sd, 0.001, 1000, inclusive=True)

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        scale, self.biases_ = fit_affine(
            logits, labels, weights, per_class=False, scale_sd=1.0, bias_sd=self.bias_sd
        )
        self.temperature_ = 1 / float(scale[0])

    def _scale_and_bias(self) -> tuple[float | Array, float | Array]:
        return 1 / self.temperature_, self.biases_
