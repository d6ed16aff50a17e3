"""`SplitConformal` under the names that a protocol uses."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

from reliaudit.conformal.split import SplitConformal
from reliaudit.errors import ThinDataWarning


class GroupWeightedConformal(SplitConformal):
    """Sets for data with several rows a patient (Lee, Barber and Willett 2023).

    With K groups, each of a group's N scores weighs ``1 / ((K + 1) N)``, and infinity weighs ``1 / (K + 1)``.
    A row of a new group is covered with probability at least ``1 - alpha``, assuming that groups are
    exchangeable, however alike their rows are. It takes the parameters of `SplitConformal`, and differs from
    it only in warning when there are no groups.

    Examples
    --------
    >>> probs = [[0.9, 0.1]] * 100 + [[0.6, 0.4]] * 9
    >>> patients = [0] * 100 + list(range(1, 10))
    >>> conformal = GroupWeightedConformal(alpha=0.2, by=None).fit(probs, [0] * 109, groups=patients)
    >>> conformal.thresholds_.round(2)  # Counting rows would give 0.1.
    array([0.4, 0.4])
    """

    def fit(
        self,
        probs: Any,
        labels: Any,
        domains: Any = None,
        groups: Any = None,
        *,
        weights: Any = None,
        classes: Any = None,
    ) -> Self:
        """Set the thresholds, as `SplitConformal.fit` does."""
        if groups is None:
            message = "Group-weighted conformal sets were given no groups, so each row counts as its own."
            warnings.warn(message, ThinDataWarning, stacklevel=2)
        return super().fit(probs, labels, domains, groups, weights=weights, classes=classes)


class _RowWeighted(SplitConformal):
    def fit(
        self,
        probs: Any,
        labels: Any,
        domains: Any = None,
        groups: Any = None,
        *,
        weights: Any = None,
        classes: Any = None,
    ) -> Self:
        """Set the thresholds with each row counting for itself, whatever its group."""
        return super().fit(probs, labels, domains, weights=weights, classes=classes)


class LacConformal(_RowWeighted):
    """Split conformal sets on the score 1 - p, which gives the smallest sets."""

    def __init__(
        self,
        *,
        alpha: float = 0.1,
        by: str | None = "class",
        min_cell: int = 20,
        label_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(alpha=alpha, score="lac", by=by, min_cell=min_cell, label_weights=label_weights)


class ApsConformal(_RowWeighted):
    """Adaptive split conformal sets, which grow on hard rows."""

    def __init__(
        self,
        *,
        alpha: float = 0.1,
        by: str | None = "class",
        randomised: bool = False,
        min_cell: int = 20,
        label_weights: Sequence[float] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(
            alpha=alpha,
            score="aps",
            by=by,
            randomised=randomised,
            min_cell=min_cell,
            label_weights=label_weights,
            seed=seed,
        )


class RapsConformal(_RowWeighted):
    """Adaptive split conformal sets with a penalty on long ones."""

    def __init__(
        self,
        *,
        alpha: float = 0.1,
        by: str | None = "class",
        randomised: bool = False,
        penalty: float = 0.01,
        free_ranks: int = 1,
        min_cell: int = 20,
        label_weights: Sequence[float] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(
            alpha=alpha,
            score="raps",
            by=by,
            randomised=randomised,
            penalty=penalty,
            free_ranks=free_ranks,
            min_cell=min_cell,
            label_weights=label_weights,
            seed=seed,
        )
