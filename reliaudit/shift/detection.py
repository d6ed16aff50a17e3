"""Tests of whether a target's outputs could have come from the source, as it is or with another class mix."""

from typing import Any, NamedTuple

import numpy as np
import scipy  # whose modules load on first use
from scipy.special import chdtrc

from reliaudit.arrays import Array, as_column
from reliaudit.errors import NotAvailable
from reliaudit.shift.estimates import Top, tops_of
from reliaudit.stats.thinning import one_row_per_group

# What the smaller sample must be expected to have in a cell, for the chi-square distribution to hold.
_ROWS_PER_CELL = 10
_MOST_CELLS_PER_CLASS = 5
_MOST_MIXED_CLASSES = 100
_REWEIGHTINGS = 4


class ShiftTest(NamedTuple):
    """A p-value, and the total variation distance (0 to 1) between the two sides' shares of the cells."""

    p_value: float
    distance: float


def shift_test(
    source_probs: Any, target_probs: Any, source_groups: Any = None, target_groups: Any = None, seed: int = 0
) -> ShiftTest:
    """Test whether the model's outputs are distributed alike on source and target.

    Rows are sorted into cells by predicted class and by quantile of confidence, and the two sides compared by
    a chi-square test on one random row of each group. A shift that leaves the outputs alike, such as a change
    in how cases are labelled, is invisible to it.

    Parameters
    ----------
    source_probs : array-like of shape (n, k)
        The probabilities on the source's cases.
    target_probs : array-like of shape (m, k)
        The probabilities on the target's cases.
    source_groups : array-like of shape (n,), optional
        The patient, or other unit, of each source case.
    target_groups : array-like of shape (m,), optional
        The patient, or other unit, of each target case.
    seed : int
        It fixes which row of each group is used.

    Raises
    ------
    NotAvailable
        If either side has under 20 groups, or all outputs are the same.

    Examples
    --------
    >>> sure, unsure = [0.9, 0.1], [0.6, 0.4]
    >>> test = shift_test([sure] * 80 + [unsure] * 20, [sure] * 30 + [unsure] * 70)
    >>> test.p_value < 0.001, round(test.distance, 2)
    (True, 0.5)
    """
    source, target = tops_of(source_probs, target_probs)
    rng = np.random.default_rng(seed)
    source = source.subset(_independent(source, source_groups, "source_groups", rng))
    target = target.subset(_independent(target, target_groups, "target_groups", rng))
    return _mixture_test(source, np.zeros(len(source.predicted), dtype=np.intp), target)


def label_shift_test(
    source_probs: Any,
    source_labels: Any,
    target_probs: Any,
    source_groups: Any = None,
    target_groups: Any = None,
    seed: int = 0,
) -> ShiftTest:
    """Test the assumption behind the label-free estimates: that only the class frequencies have changed.

    The source's classes are reweighted to match the target's outputs as closely as they can, in the cells of
    `shift_test`. A small p-value says that no class mix explains the target, so the cases themselves differ.
    A large one does not show that the assumption holds.

    Parameters
    ----------
    source_probs : array-like of shape (n, k)
        The probabilities on the source's cases.
    source_labels : array-like of shape (n,)
        The index of each source case's true class.
    target_probs : array-like of shape (m, k)
        The probabilities on the target's cases.
    source_groups : array-like of shape (n,), optional
        The patient, or other unit, of each source case.
    target_groups : array-like of shape (m,), optional
        The patient, or other unit, of each target case.
    seed : int
        It fixes which row of each group is used.

    Raises
    ------
    NotAvailable
        If the rows are too few to fill more cells than there are classes, or there are over 100 classes.

    Examples
    --------
    >>> a, b, unsure = [0.9, 0.1], [0.1, 0.9], [0.6, 0.4]
    >>> source, labels = [a] * 90 + [b] * 90 + [unsure] * 20, [0] * 90 + [1] * 90 + [0, 1] * 10
    >>> label_shift_test(source, labels, [a] * 160 + [b] * 20 + [unsure] * 20).p_value > 0.05
    True
    >>> label_shift_test(source, labels, [a] * 50 + [b] * 50 + [unsure] * 100).p_value < 0.001
    True
    """
    source, target = tops_of(source_probs, target_probs)
    labels, rng = source.checked(source_labels), np.random.default_rng(seed)
    if source.classes > _MOST_MIXED_CLASSES:
        raise NotAvailable(f"fits a frequency for each class, which is done for up to {_MOST_MIXED_CLASSES}")
    rows = _independent(source, source_groups, "source_groups", rng, labels)
    target = target.subset(_independent(target, target_groups, "target_groups", rng))
    return _mixture_test(source.subset(rows), np.unique(labels[rows], return_inverse=True)[1], target)


def _independent(top: Top, groups: Any, name: str, rng: np.random.Generator, *keys: Array) -> Array:
    if groups is None:
        return np.arange(len(top.predicted))
    groups = as_column(groups, len(top.predicted), name)
    return one_row_per_group(groups, (*keys, top.predicted, top.confidence), rng)


def _cells(source: Top, target: Top) -> tuple[Array, Array]:
    """Number each side's cells. The edges come from both sides pooled, so they favour neither."""
    predicted, confidence = (np.r_[source[field], target[field]] for field in (0, 1))
    smaller_share = min(len(source.predicted), len(target.predicted)) / len(predicted)
    counts = np.bincount(predicted, minlength=source.classes)
    strata = np.where(counts[predicted] * smaller_share >= _ROWS_PER_CELL, predicted, source.classes)
    cells = strata * _MOST_CELLS_PER_CLASS
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        bins = int(np.clip(len(rows) * smaller_share / _ROWS_PER_CELL, 1, _MOST_CELLS_PER_CLASS))
        _, level, ties = np.unique(confidence[rows], return_inverse=True, return_counts=True)
        cells[rows] += ((ties.cumsum() - ties / 2) * bins / len(rows)).astype(np.intp)[level]
    cells = np.unique(cells, return_inverse=True)[1]
    return cells[: len(source.predicted)], cells[len(source.predicted) :]


def _mixture_test(source: Top, components: Array, target: Top) -> ShiftTest:
    """Test by minimum chi-square whether the target is a mixture of the source's ``components``.

    With one component this is Pearson's test of two samples.
    """
    source_cells, target_cells = _cells(source, target)
    count, mixed, rows = (
        max(source_cells.max(), target_cells.max()) + 1,
        components.max() + 1,
        len(target_cells),
    )
    if count <= mixed:
        raise NotAvailable("needs more groups, or outputs that vary more")
    tallies = np.bincount(source_cells * mixed + components, minlength=count * mixed).reshape(count, mixed)
    sizes = tallies.sum(axis=0)
    profiles, observed = tallies / sizes, np.bincount(target_cells, minlength=count) / rows
    mix = sizes / sizes.sum()
    for _ in range(_REWEIGHTINGS):
        # How many independent source rows stand behind each cell's fitted share. Half a row is imagined in
        # every cell, or a rare class that happens to have none there would seem known exactly.
        weights = np.maximum(mix, 1e-9) / sizes
        source_rows = ((tallies + 0.5) @ weights) / ((tallies + 0.5) @ weights**2)
        pooled = (observed * rows + (profiles @ mix) * source_rows) / (rows + source_rows)
        errors = np.sqrt(np.maximum(pooled, 0.5 / (rows + source_rows)) * (1 / rows + 1 / source_rows))
        mix = scipy.optimize.nnls(profiles / errors[:, None], observed / errors)[0] if mixed > 1 else mix
    fitted = profiles @ mix
    statistic = (((observed - fitted) / errors) ** 2).sum()
    distance = np.abs(observed - fitted / max(fitted.sum(), 1e-9)).sum() / 2
    return ShiftTest(float(chdtrc(count - np.count_nonzero(mix), statistic)), float(distance))
