"""Post-stratification: letting the unlabelled rows say how common each kind of output is."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from reliaudit.arrays import Array

# A stratum that tells nothing adds about one part in this many to the variance.
_FEWEST_LABELLED_GROUPS = 25
_MOST_BANDS = 4
_MOST_STRATA_OF_A_BAND = 10
_FEWEST_UNLABELLED_SHARE = 0.1
# How far the weights' sum may lie from the number of rows that they are to stand for.
_WEIGHT_TOLERANCE = 0.2
_SUSPECT_P_VALUE = 1e-3


class Strata(NamedTuple):
    """The labelled rows, sorted into strata whose sizes are known from all rows.

    Attributes
    ----------
    codes, weights : array of shape (labelled rows,)
        Each one's stratum, and how many rows it stands for.
    spreads : array of shape (strata,)
        The standard error of each stratum's size, relative to that size.
    """

    codes: Array
    weights: Array
    spreads: Array


def post_stratified(
    confidence: Array, answers: Array, units: Array, labelled: Array, weights: Array | None = None
) -> Strata | None:
    """Sort groups by the model's confidence and answer, and weigh the labelled rows up to all rows.

    Every argument has an entry for each row, labelled or not. The labels themselves play no part.

    Returns
    -------
    Strata or None
        None where it would gain nothing, and where the labelled rows, with their weights, are no random draw
        from these rows: reweighting would hide that, and could not be trusted to mend it.
    """
    if labelled.mean() > 1 - _FEWEST_UNLABELLED_SHARE or not labelled.any():
        return None
    if weights is not None and not _stand_for_all(weights):
        return None
    sizes = np.bincount(units).astype(np.float64)
    given = np.ones(labelled.sum()) if weights is None else weights[labelled]
    seen = np.bincount(units[labelled], given * len(units) / given.sum(), len(sizes))
    of_groups = _strata(np.bincount(units, confidence) / sizes, _most_common(answers, units), seen > 0)
    known, estimated = np.bincount(of_groups, sizes), np.bincount(of_groups, seen)
    if len(known) < 2:
        return None
    variances = np.bincount(of_groups, seen**2) * np.maximum(known / estimated, 1)
    if chdtrc(len(known) - 1, ((known - estimated) ** 2 / variances).sum()) < _SUSPECT_P_VALUE:
        return None
    codes = of_groups[units[labelled]]
    scaled = given * (known / np.bincount(codes, given))[codes]
    return Strata(codes, scaled, np.sqrt(np.bincount(of_groups, sizes**2)) / known)


def _stand_for_all(weights: Array) -> bool:
    """Tell whether the rows that have weights were chosen from these, and add up to about all of them."""
    return bool(np.isnan(weights).any() and abs(np.nansum(weights) / len(weights) - 1) <= _WEIGHT_TOLERANCE)


def _most_common(answers: Array, units: Array) -> Array:
    """Give each group's most common answer, or the last in a tie."""
    k = int(answers.max()) + 1
    pairs, counts = np.unique(units.astype(np.int64) * k + answers, return_counts=True)
    ordered = pairs[np.lexsort((counts, pairs // k))]
    return np.asarray(ordered[np.r_[np.diff(ordered // k) > 0, True]] % k)


def _strata(confidence: Array, answers: Array, labelled: Array) -> Array:
    """Number the groups' strata: bands of confidence, and within them each answer that is common enough."""
    bands, k = _bands(confidence, labelled), int(answers.max()) + 1
    strata = bands * (k + 1)
    for band in range(int(bands.max()) + 1):
        inside = bands == band
        counts = np.bincount(answers[inside & labelled], minlength=k)
        common = np.argsort(-counts, kind="stable")[: _MOST_STRATA_OF_A_BAND - 1]
        apart = common[
            np.minimum(counts[common], counts.sum() - counts[common].cumsum()) >= _FEWEST_LABELLED_GROUPS
        ]
        strata += np.where(inside & np.isin(answers, apart), answers + 1, 0)
    return np.asarray(np.unique(strata, return_inverse=True)[1])


def _bands(confidence: Array, labelled: Array) -> Array:
    """Cut the confidence, again and again, where that takes most off its variance within the bands."""
    # Rounding, so that the order in which a group's rows were added up decides no tie.
    _, level, groups = np.unique(confidence.round(9), return_inverse=True, return_counts=True)
    counts, sums, labels = (
        np.r_[0, part.cumsum()]
        for part in (groups, np.bincount(level, confidence), np.bincount(level, labelled))
    )
    edges, cuts = np.array([0, len(groups)]), np.arange(1, len(groups))

    def fit(start: Array, stop: Array) -> Array:
        return np.asarray((sums[stop] - sums[start]) ** 2 / (counts[stop] - counts[start]))

    while len(edges) <= _MOST_BANDS:
        after = edges.searchsorted(cuts)
        start, stop = edges[after - 1], edges[after]
        roomy = (
            np.minimum(labels[cuts] - labels[start], labels[stop] - labels[cuts]) >= _FEWEST_LABELLED_GROUPS
        )
        if not roomy.any():
            break
        start, cuts, stop = start[roomy], cuts[roomy], stop[roomy]
        edges = np.sort(np.r_[edges, cuts[(fit(start, cuts) + fit(cuts, stop) - fit(start, stop)).argmax()]])
    return np.asarray(edges[1:].searchsorted(level, "right"))
