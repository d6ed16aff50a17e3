"""The synthetic predictions that are timed, and the wrapper that scikit-learn and MAPIE need around them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.measure import Options

Array = NDArray[Any]
# Enough for the least time to settle, where one call takes a fraction of a second.
REPEATS = 7


class Shape(NamedTuple):
    rows: int
    classes: int

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.classes:,}"


def shapes(options: Options) -> tuple[Shape, Shape]:
    """Return the long shape and the wide one."""
    return (Shape(4000, 3), Shape(2000, 12)) if options.quick else (Shape(1_000_000, 10), Shape(50_000, 1000))


def drawn_logits(shape: Shape, seed: int = 0, noise: float = 0.0) -> tuple[Array, Array]:
    """Draw an overconfident model's float32 logits, and labels. Without ``noise`` about 3 in 4 are right."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(shape.classes, size=shape.rows)
    # With this lead over unit normal scores, softmax(lead * scores) is the true posterior.
    lead = 1.63 + 0.33 * float(np.log(shape.classes))
    logits = rng.standard_normal(shape, dtype=np.float32)
    logits *= float(np.hypot(1, noise))
    logits[np.arange(shape.rows), labels] += lead
    logits *= 1.5 * lead
    return logits, labels


def drawn_probabilities(shape: Shape) -> tuple[Array, Array]:
    """Return the float32 softmax of `drawn_logits`."""
    probs, labels = drawn_logits(shape)
    probs -= probs.max(axis=1, keepdims=True)
    np.exp(probs, out=probs)
    probs /= probs.sum(axis=1, keepdims=True)
    return probs, labels


class Passthrough(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose inputs are its scores, so that a peer's time holds no model's."""

    def fit(self, scores: Array, labels: Array) -> Self:
        self.classes_ = np.arange(scores.shape[1])
        self.n_features_in_ = scores.shape[1]
        return self

    def predict(self, scores: Array) -> Any:
        return scores.argmax(axis=1)

    def decision_function(self, scores: Array) -> Array:
        return scores

    def predict_proba(self, scores: Array) -> Array:
        return scores
