"""Reading rows of probabilities a block at a time, and sorting rows into cells."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reliaudit.arrays import (
    Array,
    as_array,
    as_column,
    as_probabilities,
    is_sound_block,
    row_blocks,
)


def as_table(values: Any) -> Array:
    """Return rows x classes floats whose values `checked_blocks` has yet to check."""
    probs = as_array(values, "probs")
    ready = probs.dtype in (np.float32, np.float64) and probs.ndim == 2 and probs.flags.c_contiguous
    return probs if ready and len(probs) and probs.shape[1] > 1 else as_probabilities(probs)


def checked_blocks(probs: Array) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of rows, refusing what `as_probabilities` refuses, but in the one pass over memory."""
    checked = False
    for rows in row_blocks(probs):
        block = probs[rows]
        if not checked and not is_sound_block(block):
            as_probabilities(probs)
            checked = True
        yield rows, block


def as_codes(values: Any, rows: int, name: str) -> Array:
    """Number a column's distinct values in sorted order."""
    column = as_column(values, rows, name)
    return np.unique(column.astype(str) if column.dtype.kind == "O" else column, return_inverse=True)[1]


def rows_of_each(codes: Array, count: int) -> list[Array]:
    """List the rows that have each code from 0 to ``count`` - 1."""
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")  # Narrow codes sort by radix.
    return np.split(order, np.cumsum(np.bincount(codes, minlength=count))[:-1])


def row_keys(probs: Array) -> Array:
    """Sum each row's bits: a key that ignores class order, and all but ignores float64 rounding."""
    keys: Array = np.einsum("ij->i", np.abs(probs, dtype=np.float32).view(np.uint32), dtype=np.uint64)
    return keys


def uniform_draws(keys: Array, seed: int) -> Array:
    """Turn integer keys into numbers that look uniform on [0, 1), by the SplitMix64 mixer."""
    mixed = (keys.astype(np.uint64) + np.uint64((int(seed) + 1) << 44 & (2**64 - 1))) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    draws: Array = ((mixed ^ (mixed >> 31)) >> 11) / 2**53
    return draws
