"""The part of a model's output that most label-free estimates need, and that top-1 predictions have too."""

from typing import Any, NamedTuple

import numpy as np

from reliaudit.arrays import Array, as_labels, as_probabilities, pick
from reliaudit.errors import InputError


class Top(NamedTuple):
    """Each row's predicted class, among ``classes`` many, and its confidence."""

    predicted: Array
    confidence: Array
    classes: int

    def subset(self, rows: Array | slice) -> "Top":
        return Top(self.predicted[rows], self.confidence[rows], self.classes)

    def checked(self, labels: Any) -> Array:
        """Check that there is a class index for each row."""
        return as_labels(labels, len(self.predicted), self.classes, "source_labels")


def top_of(probs: Any, name: str) -> Top:
    """Check probabilities and reduce them to their top class."""
    if isinstance(probs, Top):
        return probs
    probs = as_probabilities(probs, name)
    predicted = probs.argmax(axis=1)
    return Top(predicted, pick(probs, predicted).astype(np.float64), probs.shape[1])


def tops_of(source_probs: Any, target_probs: Any) -> tuple[Top, Top]:
    """Check that source and target have the same classes, and reduce both."""
    source, target = top_of(source_probs, "source_probs"), top_of(target_probs, "target_probs")
    if source.classes != target.classes:
        raise InputError(f"source_probs has {source.classes} columns, but target_probs has {target.classes}.")
    return source, target
