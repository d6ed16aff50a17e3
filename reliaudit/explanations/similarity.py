"""The built-in stability metrics: how alike two attribution maps are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reliaudit.arrays import Array, checked_number
from reliaudit.errors import NotAvailable
from reliaudit.explanations.maps import checked_pair


@dataclass(kw_only=True)
class Ess:
    """The explanation stability score, (Spearman's rank correlation + 1) / 2.

    It is 1 for maps that rank the pixels alike, 0.5 for uncorrelated ones and 0 for opposite ones. Tied
    pixels share their mean rank. A constant map raises `NotAvailable`.

    Examples
    --------
    >>> round(Ess().compare([[1, 2], [3, 4]], [[1, 3], [2, 4]]), 6)
    0.9
    """

    def compare(self, first: Any, second: Any) -> float:
        """Score two maps of shape (height, width)."""
        ranks = [_mean_ranks(values) for values in checked_pair(first, second)]
        return float(np.corrcoef(ranks)[0, 1] + 1) / 2


@dataclass(kw_only=True)
class TopKOverlap:
    """The share of the strongest pixels that two maps have in common.

    Unrelated maps score about ``fraction``. Pixels tied for the last places share them. A pixel without
    positive attribution is never among the strongest, and the share is of the larger of the two sets, so
    that sparse maps do not agree merely by being empty. A constant map raises `NotAvailable`.

    Parameters
    ----------
    fraction : float
        The share of all pixels that counts as strongest: k is this times their number, and at least 1.

    Examples
    --------
    >>> TopKOverlap(fraction=0.5).compare([[1, 2], [3, 4]], [[1, 3], [2, 4]])
    0.5
    """

    fraction: float = 0.1

    def __post_init__(self) -> None:
        checked_number("fraction", self.fraction, 0, 1)

    def compare(self, first: Any, second: Any) -> float:
        """Score two maps of shape (height, width)."""
        first, second = (self._strongest(values) for values in checked_pair(first, second))
        return float(np.minimum(first, second).sum() / max(first.sum(), second.sum()))

    def _strongest(self, values: Array) -> Array:
        places = min(max(1, round(self.fraction * len(values))), int(np.sum(values > 0)))
        if places == 0:
            raise NotAvailable("A map without positive attribution has no strongest pixels.")
        last = np.partition(values, -places)[-places]
        above, tied = values > last, values == last
        membership: Array = above + tied * (places - above.sum()) / tied.sum()
        return membership


STABILITY_METRICS = {"ess": Ess, "top_k_overlap": TopKOverlap}


def _mean_ranks(values: Array) -> Array:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (np.cumsum(counts) - (counts - 1) / 2)[inverse]
    return ranks
