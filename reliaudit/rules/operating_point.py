"""A threshold that keeps a promise (Tong, Feng and Li 2018)."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import bdtr

from reliaudit.arrays import Array, as_column, as_labels, as_scores, checked_number
from reliaudit.errors import InputError
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.policy import aims_in_words, text_of
from reliaudit.rules.interface import BuiltInRule, class_index
from reliaudit.rules.stated import by_thresholds
from reliaudit.selective.certified import CertifiedGate, fewest_without_error, independent_rows
from reliaudit.selector import Selector

AIMS = ("sensitivity", "specificity", "precision")


class OperatingPoint(BuiltInRule):
    """Choose one class's threshold so that, with confidence ``1 - delta``, a figure is at least its aim.

    For a sensitivity s, the threshold is the k-th smallest score of n positive groups, for the largest k with
    ``BinomialCDF(k - 1; n, 1 - s) <= delta``. A specificity mirrors that, and a precision is certified as
    `CertifiedGate` certifies an error rate. With too few groups no threshold would do: the rule then flags
    every case (for a sensitivity) or none, and says how many are needed. 95% at 95% confidence takes 59.

    With a sensitivity and one of the others there are two thresholds: rule out below the first, rule in from
    the second, and unsure between. An unsure case is answered as the class, since it is not ruled out.

    One row of each group is used, so each promise is for a random row of a new group. It assumes that new
    groups are drawn like those it was fitted on: it does not carry over to another device or site.

    Parameters
    ----------
    positive : str, optional
        The class. By default the last of a binary task.
    sensitivity : float, optional
        The sensitivity to reach.
    specificity : float, optional
        The specificity to reach.
    precision : float, optional
        The precision to reach.
    delta : float
        The chance, over the fitting rows, that a promise is broken.
    seed : int
        Chooses each group's row.

    Attributes
    ----------
    low_ : float
        The probability from which the class is answered.
    high_ : float
        The probability from which it is ruled in.
    valid_ : bool
        Whether there were enough rows for every aim. If not, ``note_`` says what is lacking.

    Examples
    --------
    >>> risk = np.linspace(0, 1, 1001)
    >>> probs, labels = np.c_[1 - risk, risk], risk > 0.8
    >>> rule = OperatingPoint(sensitivity=0.95).bind(["no", "yes"]).fit(probs, labels)
    >>> round(rule.low_, 3), rule.valid_
    (0.805, True)
    """

    takes_ranks = True

    def __init__(
        self,
        *,
        positive: str | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        precision: float | None = None,
        delta: float = 0.05,
        seed: int = 0,
    ) -> None:
        self.positive = None if positive is None else str(positive)
        self.sensitivity, self.specificity, self.precision = sensitivity, specificity, precision
        for name, aim in self.aims.items():
            checked_number(name, aim, 0, 1)
        if not self.aims or {"specificity", "precision"} <= self.aims.keys():
            raise InputError(
                "An operating point needs a sensitivity, a specificity or a precision; or, to rule out and "
                "rule in, a sensitivity with one of the other two."
            )
        self.delta = checked_number("delta", delta, 0, 1)
        self.seed = checked_number("seed", seed, 0, 2**63, inclusive=True, whole=True)

    @property
    def aims(self) -> dict[str, float]:
        """The figures that are promised, with their least values."""
        return {name: aim for name in AIMS if (aim := getattr(self, name)) is not None}

    @property
    def promise(self) -> str:
        """What is aimed for, in words."""
        return aims_in_words({"aims": self.aims, "class": self.class_, "delta": self.delta})

    @property
    def thresholds_(self) -> dict[str, float]:
        return {self.class_: self.low_} if math.isfinite(self.low_) else {}

    def bind(self, classes: Sequence[str], costs: Array | None = None) -> Self:
        """Find the class."""
        self.column_ = class_index(self.positive, classes, "an operating point")
        self.class_ = classes[self.column_]
        return self

    def fit(self, probs: Any, labels: Any, groups: Any = None, weights: Any = None) -> Self:
        """Set the thresholds, on rows that nothing behind the order of ``probs`` was fitted on."""
        probs = as_scores(probs, "probs")
        if not hasattr(self, "column_"):
            self.bind([str(index) for index in range(probs.shape[1])])
        scores = probs[:, self.column_].astype(np.float64)
        positive = as_labels(labels, *probs.shape) == self.column_
        groups, weights = (
            None if column is None else as_column(column, len(scores), name)
            for name, column in (("groups", groups), ("weights", weights))
        )
        found = [self._threshold(name, scores, positive, groups, weights) for name in self.aims]
        cuts, lacking = [cut for cut, _ in found], [lack for _, lack in found if lack]
        self.low_, self.high_ = cuts[0], cuts[-1]
        if self.low_ > self.high_:  # any one threshold between them keeps both promises, but for a precision
            self.low_ = self.high_ = self.high_ if self.precision else (self.low_ + self.high_) / 2
        self.note_ = " ".join(map(text_of, lacking))
        self.valid_ = not lacking
        return self

    def choose(self, probs: Array) -> Array:
        """Return each row's class index."""
        return by_thresholds(probs, [self.column_], [self.low_])

    def zones(self, probs: Array) -> Array | None:
        """With two aims, return 0 to rule out, 1 for unsure and 2 to rule in."""
        if len(self.aims) == 1:
            return None
        scores = probs[:, self.column_]
        zones: Array = np.add(scores >= self.low_, scores >= self.high_, dtype=np.int8)
        return zones

    @property
    def terms(self) -> dict[str, Any]:
        return {
            "answers": "for_aims",
            "class": self.class_,
            "aims": self.aims,
            "delta": self.delta,
            "valid": self.valid_,
            "low": self.low_,
            "high": self.high_,
            "always": self.low_ == -math.inf,
        }

    def _threshold(
        self, name: str, scores: Array, positive: Array, groups: Array | None, weights: Array | None
    ) -> tuple[float, Outcome | None]:
        """Give one aim's threshold and, if the rows do not allow one, what is lacking."""
        aim = self.aims[name]
        if name == "precision":
            gate = CertifiedGate(max_error=1 - aim, delta=self.delta, seed=self.seed)
            if gate.fit(-scores, positive, np.ones_like(positive), groups, weights=weights).valid_:
                return -gate.accept_, None
            return math.inf, self._out_of_reach(name)
        sign, among = (1, positive) if name == "sensitivity" else (-1, ~positive)
        ranked = sign * scores[among]
        own = (None if column is None else column[among] for column in (groups, weights))
        ranked = np.sort(ranked[independent_rows([ranked], *own, seed=self.seed)])
        count = len(ranked)
        if spare := int((bdtr(np.arange(count), count, 1 - aim) <= self.delta).sum()):
            cut = sign * float(ranked[spare - 1])
            return cut if sign > 0 else math.nextafter(cut, math.inf), None
        return -sign * math.inf, self._out_of_reach(
            name, cases=count, reach=count and self.delta ** (1 / count)
        )

    def _out_of_reach(self, name: str, **counts: float) -> Outcome:
        aim = self.aims[name]
        needed = fewest_without_error(1 - aim, self.delta)
        numbers = {"aim": aim, "delta": self.delta, "needed": needed, "zones": len(self.aims) > 1, **counts}
        return Outcome("aim_out_of_reach", about=Selector(name, self.class_), numbers=numbers)
