"""The distance to the k-th nearest source row (Sun et al. 2022)."""

import math
import warnings
from typing import Any, Self

import numpy as np

from reliaudit.arrays import Array, checked_number
from reliaudit.errors import InputError, ThinDataWarning
from reliaudit.ood.features import (
    feature_blocks,
    features_of,
    in_distribution,
    kth_distance,
    on_grid,
    refuse_unfitted,
)


class NearestNeighbours:
    """The Euclidean distance from a row's features to the k-th nearest source row's.

    It assumes nothing of the classes' shapes, and needs no labels.

    Parameters
    ----------
    k : int
        With fewer source rows than this, the farthest counts, with a `ThinDataWarning`.
    normalise : bool
        Scale every vector to length 1 first, which suits a network's features. Turn it off for measurements.
    most_rows : int
        A larger source is thinned evenly to this many rows, which bounds time and memory.

    Examples
    --------
    >>> scorer = NearestNeighbours(k=1, normalise=False).fit([[0.0, 0.0], [1.0, 0.0]])
    >>> scorer.score([[1.0, 0.0], [4.0, 4.0]])
    array([0., 5.])
    """

    def __init__(self, *, k: int = 10, normalise: bool = True, most_rows: int = 20_000) -> None:
        if not isinstance(normalise, bool):
            raise InputError(f"normalise must be true or false; got {normalise!r}.")
        self.k = checked_number("k", k, 1, math.inf, inclusive=True, whole=True)
        self.normalise = normalise
        self.most_rows = checked_number("most_rows", most_rows, k, math.inf, inclusive=True, whole=True)

    def fit(self, source: Any) -> Self:
        """Keep the features of `Predictions`, or an array of shape (n, d)."""
        features = features_of(in_distribution(source))
        if len(features) < self.k:
            message = (
                f"The source has {len(features)} rows, fewer than k = {self.k}: the farthest one is used."
            )
            warnings.warn(message, ThinDataWarning, stacklevel=2)
        # Sorted first, so that which rows are kept does not depend on their order.
        order = np.lexsort((features[:, -1], features[:, 0], features.sum(axis=1)))
        kept = np.linspace(0, len(order) - 1, min(len(order), self.most_rows)).round().astype(np.intp)
        points = self._scaled(features[order[kept]].astype(np.float64))
        self.centre_ = points.mean(axis=0)
        self.points_ = on_grid(points - self.centre_)
        return self

    def score(self, predictions: Any) -> Array:
        """Return the distance of each row of `Predictions`, or of an array of shape (n, d)."""
        refuse_unfitted(self)
        k = min(self.k, len(self.points_))
        blocks = feature_blocks(self, predictions, len(self.points_))
        return np.concatenate(
            [kth_distance(self._scaled(block) - self.centre_, self.points_, k) for block in blocks]
        )

    def _scaled(self, vectors: Array) -> Array:
        if not self.normalise:
            return vectors
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        scaled: Array = vectors / np.where(lengths > 0, lengths, 1)
        return scaled
