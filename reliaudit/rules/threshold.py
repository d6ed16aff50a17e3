"""A stated threshold."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from reliaudit.arrays import Array, checked_number
from reliaudit.errors import InputError
from reliaudit.rules.interface import class_index

_LARGEST = float(np.finfo(np.float32).max)


class Threshold:
    """Answer a class when its probability is at least its threshold, and else the likeliest of the others.

    Where several classes reach their thresholds, the likeliest of those is answered.

    Parameters
    ----------
    at : float, or mapping of class name to float
        A bare number is for the last class of a binary task. For a score that only ranks the cases, it is on
        that score's scale.

    Examples
    --------
    >>> rule = Threshold(at={"MEL": 0.1}).bind(["NEV", "BK", "MEL"])
    >>> rule.choose(np.array([[0.7, 0.2, 0.1], [0.3, 0.65, 0.05]])).tolist()
    [2, 1]
    """

    takes_ranks = True

    def __init__(self, *, at: float | Mapping[str, float] = 0.5) -> None:
        for value in at.values() if isinstance(at, Mapping) else [at]:
            checked_number("A threshold", value, -_LARGEST, _LARGEST)
        if isinstance(at, Mapping) and not at:
            raise InputError("A threshold needs a number, as in 0.1 or {MEL: 0.05}.")
        self.at = {str(name): value for name, value in at.items()} if isinstance(at, Mapping) else at

    def bind(self, classes: Sequence[str], costs: Array | None = None) -> "Threshold":
        """Find the classes that the thresholds name."""
        named = self.at.items() if isinstance(self.at, dict) else [(None, self.at)]
        found = {class_index(name, classes, "a threshold"): float(value) for name, value in named}
        self.columns_ = list(found)
        self.thresholds_ = {classes[column]: value for column, value in found.items()}
        return self

    def choose(self, probs: Array) -> Array:
        """Return each row's class index."""
        return by_thresholds(probs, self.columns_, [lenient(value) for value in self.thresholds_.values()])

    def describe(self) -> str:
        """Put the rule in words."""
        return " or ".join(f"{name} at {value:g} or above" for name, value in self.thresholds_.items())


def by_thresholds(probs: Array, columns: Sequence[int], thresholds: Sequence[float]) -> Array:
    """Answer the likeliest class that reaches its threshold, or else the likeliest that has none."""
    if probs.shape[1] == 2 and len(columns) == 1:
        return np.where(probs[:, columns[0]] >= thresholds[0], columns[0], 1 - columns[0])
    named = probs[:, columns]
    reached = named >= np.asarray(thresholds)
    others = probs.copy()
    others[:, columns] -= 2  # last in line, and still in order if every class has a threshold
    flagged = np.asarray(columns)[np.where(reached, named, -math.inf).argmax(axis=1)]
    return np.asarray(np.where(reached.any(axis=1), flagged, others.argmax(axis=1)))


def lenient(threshold: float) -> float:
    """Let a score that was written as the threshold reach it, also after float32 or a logarithm."""
    return min(threshold, float(np.float32(threshold))) - 1e-12 * abs(threshold)
