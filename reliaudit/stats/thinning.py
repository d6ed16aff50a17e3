"""Keeping some of the rows: one of each group, all of some groups, or each as often as its weight says."""

from collections.abc import Sequence

import numpy as np

from reliaudit.arrays import Array, row_order


def one_row_per_group(groups: Array | None, keys: Sequence[Array], rng: np.random.Generator) -> Array:
    """Give the positions of one random row of each group. The rows' order has no effect on the choice.

    ``keys`` are the columns that tell rows apart. Without ``groups``, every row is kept.
    """
    if groups is None:
        return row_order(keys)
    codes = np.unique(groups if groups.dtype.kind != "O" else groups.astype(str), return_inverse=True)[1]
    sizes = np.bincount(codes)
    chosen: Array = np.lexsort([*keys, codes])[sizes.cumsum() - sizes + rng.integers(sizes)]
    return chosen


def some_groups(units: Array, most_rows: int, seed: int) -> Array | slice:
    """Select whole groups at random, with about ``most_rows`` rows in all. ``units`` counts from 0."""
    if len(units) <= most_rows:
        return slice(None)
    groups = int(units.max()) + 1
    return np.asarray(
        np.random.default_rng(seed).permutation(groups)[units] < groups * most_rows / len(units)
    )


def in_proportion(weights: Array | None, rows: int, seed: int, kinds: Array | None = None) -> Array:
    """Mark weighted rows in proportion to their weights, so that those kept need none.

    With ``kinds``, numbered from 0, that holds within each kind, and so a rare one keeps its rows. Where some
    rows have no weight, as the unlabelled ones beside a worklist, all of them together are the population.
    """
    if weights is None or not np.isfinite(weights).all():
        return np.ones(rows, dtype=bool)
    kinds = np.zeros(rows, dtype=int) if kinds is None else kinds
    heaviest = np.zeros(kinds.max(initial=0) + 1)
    np.maximum.at(heaviest, kinds, weights)
    return np.asarray(np.random.default_rng([seed, 4]).random(rows) * heaviest[kinds] < weights)
