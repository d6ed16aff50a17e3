"""The answer with the least expected cost."""

from collections.abc import Sequence

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError


class LeastCost:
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

    def describe(self) -> str:
        """Put the rule in words."""
        cut = "".join(f" ({name} above {value:.3g})" for name, value in self.thresholds_.items())
        return f"the class with the least expected cost{cut}"
