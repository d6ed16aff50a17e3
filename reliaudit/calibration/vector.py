"""Vector scaling (Guo et al. 2017)."""

from reliaudit.arrays import Array, checked_number
from reliaudit.calibration.affine import AffineCalibrator, fit_affine, warn_of_absent_classes


class VectorScaling(AffineCalibrator):
    """A scale and a bias per class: ``softmax(a_c z_c + b_c)``. With two classes it is Platt scaling.

    The fit has the least negative log-likelihood under mild normal priors: each bias about 0, each scale
    about the best shared one. Scales lie between 0.01 and 100. It can change the predicted class, depends on
    the logits' offset, and needs some tens of rows in each class.

    Parameters
    ----------
    bias_sd : float
        The standard deviation of the biases' prior. Larger trusts the rows more.

    Attributes
    ----------
    scales_, biases_ : ndarray of shape (k,)

    Examples
    --------
    >>> logits = [[4.0, 0.0]] * 1000 + [[0.0, 4.0]] * 1000
    >>> labels = [0] * 900 + [1] * 800 + [0] * 300
    >>> VectorScaling().fit(logits, labels).predict_proba([[4.0, 0.0], [0.0, 4.0]]).round(2)
    array([[0.9, 0.1],
           [0.3, 0.7]])
    """

    def __init__(self, *, bias_sd: float = 2.0) -> None:
        self.bias_sd = checked_number("bias_sd", bias_sd, 0.001, 1000, inclusive=True)

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        warn_of_absent_classes(labels, self.n_classes_, "the scale of all rows together stands in")
        self.scales_, self.biases_ = fit_affine(
            logits, labels, weights, per_class=True, scale_sd=1.0, bias_sd=self.bias_sd
        )

    def _scale_and_bias(self) -> tuple[float | Array, float | Array]:
        return self.scales_, self.biases_
