"""One temperature per class."""

import numpy as np

from reliaudit.arrays import Array
from reliaudit.calibration.affine import (
    AffineCalibrator,
    fit_affine,
    warn_if_separable,
    warn_of_absent_classes,
)
from reliaudit.calibration.shared_scale import fit_shared_scale
from reliaudit.calibration.temperature import warn_at_limits

# So wide a prior decides only what the rows leave open.
_SCALE_SD = 100.0


class ClassTemperatureScaling(AffineCalibrator):
    """Divide each class's logit by a temperature of its own: ``softmax(z_c / T_c)``.

    The temperatures have the least negative log-likelihood between 0.01 and 100. They can change the
    predicted class, and they depend on the logits' offset, so logits and log-probabilities give different
    results. They carry over to rows drawn like the calibration rows, and need some tens of those in each
    class.

    A class with no rows takes the temperature of `TemperatureScaling`, as all do where no row is wrong. Both
    come with a `ThinDataWarning`.

    Attributes
    ----------
    temperatures_ : ndarray of shape (k,)

    Examples
    --------
    >>> logits = [[4.0, 0.0]] * 10 + [[0.0, 4.0]] * 10
    >>> labels = [0] * 9 + [1] * 8 + [0] * 3
    >>> ClassTemperatureScaling().fit(logits, labels).temperatures_.round(2)
    array([1.82, 4.72])
    """

    def learn(self, logits: Array, labels: Array, weights: Array | None = None) -> None:
        if warn_if_separable(logits, labels):
            scales = np.full(self.n_classes_, fit_shared_scale(logits, labels, weights))
        else:
            warn_of_absent_classes(labels, self.n_classes_, "the temperature of all rows together stands in")
            scales, _ = fit_affine(logits, labels, weights, per_class=True, scale_sd=_SCALE_SD)
        self.temperatures_ = 1 / scales
        # Of two classes, one temperature can do all the work, as it does for a rare class's probabilities.
        by_need = self.temperatures_[np.abs(np.log(scales)).argsort()]
        warn_at_limits(by_need[:1] if self.n_classes_ == 2 else by_need)

    def _scale_and_bias(self) -> tuple[float | Array, float | Array]:
        return 1 / self.temperatures_, 0.0
