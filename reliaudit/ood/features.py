"""Distances between feature vectors, the same to the last bit in any batch."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from reliaudit.arrays import Array, as_floats
from reliaudit.errors import InputError, NotAvailable

_BLOCK_CELLS = 2**21
_LARGEST_FEATURE = 1e50


def is_predictions(source: Any) -> bool:
    """Tell `Predictions` from a plain array."""
    from reliaudit.data.predictions import (
        Predictions,
    )  # Not at the top: listing the plugins must not wait for pandas.

    return isinstance(source, Predictions)


def features_of(source: Any) -> Array:
    """Take the features from `Predictions`, or check a plain array of shape (n, d)."""
    if is_predictions(source):
        if source.features is None:
            raise NotAvailable("needs the model's features, and none were given")
        source = source.features
    features = as_floats(source, "features", ndim=2)
    if (largest := max(float(features.max()), -float(features.min()))) > _LARGEST_FEATURE:
        raise InputError(f"features reach {largest:g}, too large to square. Divide them by a constant.")
    return features


def in_distribution(source: Any) -> Any:
    """Drop the rows of `Predictions` whose labels lie outside the classes."""
    if not is_predictions(source) or not source.outside.any():
        return source
    if source.outside.all():
        raise NotAvailable("needs source rows of the known classes, and there are none")
    return source.subset(~source.outside)


def feature_blocks(scorer: Any, source: Any, widest: int) -> Iterator[Array]:
    """Yield float64 features for a fitted scorer, in blocks that stay small with ``widest`` values a row."""
    features = features_of(source)
    if features.shape[1] != len(scorer.centre_):
        raise InputError(
            f"features has {features.shape[1]} columns, but this {type(scorer).__name__} was fitted on "
            f"{len(scorer.centre_)}."
        )
    step = max(1, _BLOCK_CELLS // max(widest, features.shape[1]))
    return (features[start : start + step].astype(np.float64) for start in range(0, len(features), step))


def refuse_unfitted(scorer: Any) -> None:
    """Raise `InputError` if ``fit`` has not been called."""
    if not hasattr(scorer, "centre_"):
        raise InputError(f"This {type(scorer).__name__} is not fitted. Call fit(source) first.")


def on_grid(vectors: Array) -> Array:
    """Round each row to so few bits (about as many as float32 has) that dot products of such rows are exact.

    A matrix product adds in an order that depends on the batch. With nothing to round, the order cannot
    matter.
    """
    bits = (53 - math.ceil(math.log2(vectors.shape[1]))) // 2
    exponents = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))[1] - bits
    rounded: Array = np.ldexp(np.rint(np.ldexp(vectors, -exponents)), exponents)
    return rounded


def kth_distance(queries: Array, points: Array, k: int) -> Array:
    """Return each query's Euclidean distance to the k-th nearest of ``points``, which are `on_grid`."""
    queries = on_grid(queries)
    squares = queries @ points.T
    squares *= -2
    squares += np.einsum("ij,ij->i", points, points)
    squares.partition(k - 1, axis=1)
    distances: Array = np.sqrt(np.maximum(squares[:, k - 1] + np.einsum("ij,ij->i", queries, queries), 0))
    return distances
