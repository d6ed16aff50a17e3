"""Clustered conformal prediction (Ding et al. 2023), for many classes with few rows each."""

import math
import warnings
from typing import Any, Self

import numpy as np
import scipy  # whose modules load on first use

from reliaudit.arrays import Array, checked_number, row_blocks
from reliaudit.conformal.interface import ThresholdSets
from reliaudit.conformal.rows import as_codes, row_keys, rows_of_each, uniform_draws
from reliaudit.conformal.scores import conformal_quantile, rows_needed, warn_if_infinite
from reliaudit.errors import ThinDataWarning

_PROFILE_QUANTILES = (0.5, 0.6, 0.7, 0.8, 0.9)
# With 100 scores, a cluster's coverage has a standard deviation of 0.03 at alpha 0.1.
_ROWS_PER_CLUSTER = 100
_MOST_CLUSTERS = 20
_UNCLUSTERED = -1


class ClusteredConformal(ThresholdSets):
    """Sets in which classes with like scores share a threshold.

    One part of the rows sorts the classes into clusters, by Ward's method on quantiles of their scores. The
    other part gives each cluster its conformal quantile. Classes too rare to place form one more cluster. A
    cluster with too few rows for a quantile takes its largest score or the quantile of all rows, whichever is
    more. It has no promise of its own, and `fit` says so with a `ThinDataWarning`.

    Each cluster is covered with probability at least ``1 - alpha``, assuming exchangeable rows. A class is
    covered only as far as it is like the rest of its cluster. Domains are not told apart.

    Parameters
    ----------
    alpha : float
        The share of rows whose set may miss the true class.
    score : {"lac", "aps", "raps"}
        The conformal score, as in `SplitConformal`.
    randomised : bool
        Whether "aps" and "raps" are randomised, as in `SplitConformal`.
    penalty : float
        For "raps": what each rank past ``free_ranks`` adds to a class's score.
    free_ranks : int
        For "raps": how many of the likeliest classes get no penalty.
    clusters : int, optional
        The most clusters to form. By default, one for each 100 rows of the second part, up to 20.
    clustering_share : float
        The share of rows that sorts the classes. With groups, it is made of whole groups.
    seed : int
        Drives that split, and randomised scores.

    Attributes
    ----------
    thresholds_ : ndarray of shape (k,)
        A class is in a row's set if its score is at most its threshold.
    cluster_of_ : ndarray of shape (k,)
        Each class's cluster, or -1 for one too rare to place.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> labels = np.arange(4000) % 20
    >>> weights = rng.random((4000, 20))
    >>> weights[np.arange(4000), labels] += np.where(labels < 10, 50, 2)  # Ten easy classes, ten hard ones.
    >>> probs = weights / weights.sum(axis=1, keepdims=True)
    >>> ClusteredConformal(clusters=2).fit(probs, labels).thresholds_.round(1)[[0, 9, 10, 19]]
    array([0.2, 0.2, 0.8, 0.8])
    """

    def __init__(
        self,
        *,
        alpha: float = 0.1,
        score: str = "lac",
        clusters: int | None = None,
        clustering_share: float = 0.5,
        randomised: bool = False,
        penalty: float = 0.01,
        free_ranks: int = 1,
        seed: int = 0,
    ) -> None:
        super().__init__(
            alpha=alpha, score=score, randomised=randomised, penalty=penalty, free_ranks=free_ranks, seed=seed
        )
        if clusters is not None:
            checked_number("clusters", clusters, 1, math.inf, inclusive=True, whole=True)
        self.clusters = clusters
        self.clustering_share = checked_number("clustering_share", clustering_share, 0, 1)

    def fit(
        self, probs: Any, labels: Any, domains: Any = None, groups: Any = None, *, classes: Any = None
    ) -> Self:
        """Cluster the classes and set the thresholds, from what `SplitConformal.fit` takes but weights."""
        probs, labels, scores = self._score_labels(probs, labels, classes)
        count, classes = probs.shape
        if groups is None:
            keys = np.concatenate([row_keys(probs[rows]) for rows in row_blocks(probs)])
        else:
            keys = as_codes(groups, count, "groups")
        # Another seed than a randomised score's, or the split would depend on the scores.
        first = uniform_draws(keys, self.seed + 1) < self.clustering_share
        most = self.clusters or min(max(int((~first).sum()) // _ROWS_PER_CLUSTER, 1), _MOST_CLUSTERS)
        self.cluster_of_ = _cluster_classes(scores[first], labels[first], classes, most)

        self.thresholds_ = np.full(classes, conformal_quantile(scores, self.alpha))
        warn_if_infinite(self.thresholds_, self.alpha, "rows", "in all")
        clusters = np.unique(self.cluster_of_)
        if len(clusters) == 1 or len(scores) < rows_needed(self.alpha):
            return self
        thin = np.zeros(classes, bool)
        for cluster in clusters:
            members = self.cluster_of_ == cluster
            held_out = scores[~first & members[labels]]
            if len(held_out) >= rows_needed(self.alpha):
                self.thresholds_[members] = conformal_quantile(held_out, self.alpha)
            else:  # Thin clusters tend to be lone hard classes, which the quantile of all rows would miss.
                self.thresholds_[members] = scores[members[labels]].max(initial=self.thresholds_[members][0])
                thin |= members
        if thin.any():
            message = (
                f"Coverage is not promised for class {{classes}}: at alpha {self.alpha:g} a cluster needs "
                f"{rows_needed(self.alpha):,} held-out rows, and theirs have fewer."
            )
            warnings.warn(ThinDataWarning(message, np.flatnonzero(thin)), stacklevel=2)
        return self


def _cluster_classes(scores: Array, labels: Array, classes: int, most: int) -> Array:
    rows_of = rows_of_each(labels, classes)
    placed = [index for index, rows in enumerate(rows_of) if len(rows) >= len(_PROFILE_QUANTILES)]
    cluster_of = np.full(classes, _UNCLUSTERED)
    if len(placed) > 1:
        profiles = np.array([np.quantile(scores[rows_of[index]], _PROFILE_QUANTILES) for index in placed])
        order = np.lexsort(profiles.T)  # Ties between distances then break alike in any class order.
        tree = scipy.cluster.hierarchy.linkage(profiles[order], "ward")
        cluster_of[np.array(placed)[order]] = scipy.cluster.hierarchy.fcluster(tree, most, "maxclust") - 1
    return cluster_of
