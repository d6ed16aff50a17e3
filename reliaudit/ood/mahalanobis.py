"""The Mahalanobis distance to the nearest class (Lee et al. 2018)."""

from typing import Any, Self

import numpy as np

from reliaudit.arrays import Array, as_column, checked_number
from reliaudit.ood.features import (
    feature_blocks,
    features_of,
    in_distribution,
    is_predictions,
    kth_distance,
    on_grid,
    refuse_unfitted,
)

_LEAST_SHRINKAGE = 1e-6
# A feature whose spread is less than this share of its size varies by rounding alone.
_CONSTANT = 1e-9


class Mahalanobis:
    """The least, over classes, of ``sqrt((x - m_c)' S^-1 (x - m_c))`` for the features x.

    The classes share one covariance S. Its correlations are shrunk towards 0, so it is never singular, even
    with fewer rows than features. It assumes that each class is one roughly normal cloud.

    Parameters
    ----------
    shrinkage : float, optional
        From 0 (the sample covariance) to 1 (its diagonal). By default, Ledoit and Wolf's estimate.

    Examples
    --------
    >>> scorer = Mahalanobis().fit([[-1.0, 0.0], [1.0, 0.0]])
    >>> scorer.score([[0.0, 0.0], [2.0, 0.0]]).round(2)
    array([0., 2.])
    """

    def __init__(self, *, shrinkage: float | None = None) -> None:
        self.shrinkage = (
            None if shrinkage is None else checked_number("shrinkage", shrinkage, 0, 1, inclusive=True)
        )

    def fit(self, source: Any, labels: Any = None) -> Self:
        """Learn from `Predictions` with features, or from an array of shape (n, d) and optional labels.

        An unlabelled row of `Predictions` counts as its predicted class. An array without labels is one
        class.
        """
        if is_predictions(source) and labels is None:
            source = in_distribution(source)
            labels = np.where(source.known, source.labels, source.predicted)
        features = features_of(source).astype(np.float64)
        names = np.zeros(len(features)) if labels is None else as_column(labels, len(features), "labels")
        _, class_of, counts = np.unique(names.astype(str), return_inverse=True, return_counts=True)

        self.centre_ = features.mean(axis=0)
        features -= self.centre_
        means = np.array([features[class_of == index].mean(axis=0) for index in range(len(counts))])
        features -= means[class_of]
        spread = features.std(axis=0)
        varies = spread > _CONSTANT * (np.abs(self.centre_) + np.abs(means).max(axis=0)) + 1e-50
        self.scale_ = np.where(varies, spread, spread[varies].mean() if varies.any() else 1.0)
        features /= self.scale_
        self.whitener_ = on_grid(self._whitener(features))
        self.means_ = on_grid(self._whitened(means))
        return self

    def score(self, predictions: Any) -> Array:
        """Return the distance of each row of `Predictions`, or of an array of shape (n, d)."""
        refuse_unfitted(self)
        blocks = feature_blocks(self, predictions, len(self.means_))
        return np.concatenate(
            [kth_distance(self._whitened(block - self.centre_), self.means_, 1) for block in blocks]
        )

    def _whitener(self, residuals: Array) -> Array:
        from sklearn.covariance import ledoit_wolf_shrinkage

        shrinkage = self.shrinkage
        if shrinkage is None:
            shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True) if len(residuals) > 1 else 1.0
        shrinkage = max(shrinkage, _LEAST_SHRINKAGE)
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        # Turned back to the features' own axes, it is the same whichever eigenvectors came out.
        whitener: Array = axes / np.sqrt((1 - shrinkage) * variances + shrinkage) @ axes.T
        return whitener

    def _whitened(self, centred: Array) -> Array:
        whitened: Array = on_grid(centred / self.scale_) @ self.whitener_.T
        return whitened
