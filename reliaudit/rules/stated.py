"""The rules that need no fitting: the likeliest class, the model's own answer, a threshold, or least cost."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reliaudit.arrays import Array, checked_number
from reliaudit.errors import InputError, listing
from reliaudit.rules.interface import BuiltInRule, class_index


class Argmax(BuiltInRule):
    """Answer the likeliest class.

    Examples
    --------
    >>> import numpy as np
    >>> Argmax().choose(np.array([[0.2, 0.7, 0.1]])).tolist()
    [1]
    """

    def choose(self, probs: Array) -> Array:
        """Return each row's class index."""
        answers: Array = probs.argmax(axis=1)
        return answers

    @property
    def terms(self) -> dict[str, Any]:
        return {"answers": "likeliest"}


class OwnAnswers(Argmax):
    """Keep the decisions that came with the scores. A policy reads them from ``Predictions.answers``.

    Examples
    --------
    >>> OwnAnswers().describe()
    "the model's own decision"
    """

    @property
    def terms(self) -> dict[str, Any]:
        return {"answers": "own"}


_LARGEST = float(np.finfo(np.float32).max)


class Threshold(BuiltInRule):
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

    @property
    def terms(self) -> dict[str, Any]:
        return {"answers": "from_threshold", "thresholds": self.thresholds_}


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


Table = Mapping[str, Mapping[str, float]]
LAYOUT = "It needs a row for each true class, named in the first column, and a column for each answer."


def class_costs(missed: Mapping[str, float], classes: Sequence[str]) -> Array:
    """Build the table in which missing a named class costs what is given, and any other mistake 1.

    Examples
    --------
    >>> class_costs({"MEL": 20}, ["NEV", "MEL"]).tolist()
    [[0.0, 1.0], [20.0, 0.0]]
    """
    costs = 1 - np.eye(len(classes))
    for name, cost in missed.items():
        costs[class_index(name, classes, "the costs")] *= cost
    return costs


def table_costs(table: Table, classes: Sequence[str]) -> Array:
    """Put a full table in the order of the classes. A right answer that it leaves out costs nothing."""
    costs = np.where(np.eye(len(classes)), 0, math.nan)
    for true, row in table.items():
        for answer, cost in row.items():
            costs[class_index(true, classes, "the costs"), class_index(answer, classes, "the costs")] = cost
    if len(gaps := np.argwhere(np.isnan(costs))):
        missing = listing(f"{classes[true]} taken for {classes[answer]}" for true, answer in gaps)
        raise InputError(f"The table of costs has none for {missing}. {LAYOUT}")
    if len(odd := np.argwhere(costs < costs.diagonal()[:, None])):
        true, answer = (classes[index] for index in odd[0])
        raise InputError(
            f"In the table of costs, taking {true} for {answer} costs less than the right answer. "
            "Larger must be worse: if these are gains, change their signs."
        )
    return costs


class LeastCost(BuiltInRule):
    """Answer ``argmin_a sum_y p_y C[y, a]``, for the costs C of answering a when the truth is y.

    No rule costs less on average, provided that the probabilities are calibrated where it is used.

    Examples
    --------
    >>> rule = LeastCost().bind(["benign", "malignant"], np.array([[0, 1], [9, 0]]))
    >>> rule.choose(np.array([[0.95, 0.05], [0.8, 0.2]])).tolist(), rule.thresholds_
    ([0, 1], {'malignant': 0.1})
    """

    def bind(self, classes: Sequence[str], costs: Array | None = None) -> "LeastCost":
        """Take the costs, of shape (k, k), true by answered."""
        if costs is None:
            raise InputError("The least_cost rule needs costs: give --cost CLASS=COST or --costs FILE.")
        self.costs_ = np.asarray(costs, dtype=np.float64)
        self.thresholds_: dict[str, float] = {}
        if len(classes) == 2:
            false_alarm, miss = (float(self.costs_[y, 1 - y] - self.costs_[y, y]) for y in (0, 1))
            if min(false_alarm, miss) > 0:
                self.thresholds_ = {classes[1]: false_alarm / (false_alarm + miss)}
        return self

    def choose(self, probs: Array) -> Array:
        """Return each row's class index."""
        # A product for each row, as one for the batch would round differently with the batch's size.
        answers: Array = (probs[:, None, :] @ self.costs_)[:, 0].argmin(axis=1)
        return answers

    @property
    def terms(self) -> dict[str, Any]:
        return {"answers": "least_cost", "thresholds": self.thresholds_}
