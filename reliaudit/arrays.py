"""Turning anything array-like into checked numpy arrays, and the row-wise maths all parts share."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from reliaudit.errors import InputError, RowError

Array: TypeAlias = NDArray[Any]

# Logarithms take this in place of an exact zero, as scikit-learn's log loss does.
SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)
# How far from 1 a row may sum: room for probabilities that were rounded when they were saved.
SUM_TOLERANCE = 0.02
# How far past 0 or 1 arithmetic can leave a probability, as in 1 - (p + q).
FLOAT_ERROR = 1e-6
_BLOCK_CELLS = 2**16
_FEW_CELLS = 32
# Each thread holds a few columns of its own, so their number bounds the memory.
_ROWS_FOR_THREADS, _MOST_THREADS = 30_000, 4
_Item = TypeVar("_Item")
_Made = TypeVar("_Made")


class Matrix(Protocol):
    """Rows x classes values: an array, or something that computes them as they are read."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any: ...


def as_array(values: Any, name: str) -> Array:
    """Convert a list, a numpy or pandas object, or a torch tensor on any device, without importing torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        narrow = values.is_floating_point() and values.element_size() < 4  # numpy has no bfloat16
        values = (values.float() if narrow else values).numpy()
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not a rectangular array: {error}") from None


def as_floats(values: Any, name: str, *, ndim: int, empty: bool = False) -> Array:
    """Return finite floats with ``ndim`` axes, and a row unless ``empty``. float32 is kept, for its size."""
    array = as_array(values, name)
    if array.dtype.kind == "c":
        raise InputError(f"{name} must be real numbers, not {array.dtype}.")
    try:
        dtype = np.float32 if array.dtype.char in "ef" else np.float64
        array = np.asarray(array, dtype=dtype, order="C")
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if empty and array.ndim == ndim and not len(array):
        return array
    if array.ndim != ndim or array.size == 0:
        raise InputError(f"{name} must be a non-empty array with {ndim} axes; got shape {array.shape}.")
    if not all(map(math.isfinite, extremes(array))):
        where = np.argwhere(~np.isfinite(array))[0]
        raise RowError(f"{name} has {array[tuple(where)]}, but every value must be finite.", where[0])
    return array


def extremes(array: Array) -> tuple[float, float]:
    """Give the least and the largest value, or NaN if any is. On a row or two, plain Python is quicker."""
    if array.size > _FEW_CELLS:
        return float(array.min()), float(array.max())
    values = array.ravel().tolist()
    return (math.nan, math.nan) if any(map(math.isnan, values)) else (min(values), max(values))


def as_scores(values: Any, name: str = "logits") -> Array:
    """Return a finite rows x classes array with at least two classes."""
    scores = as_floats(values, name, ndim=2)
    if scores.shape[1] < 2:
        raise InputError(f"{name} needs a column for each of 2 or more classes; got shape {scores.shape}.")
    return scores


def as_probabilities(values: Any, name: str = "probs") -> Array:
    """Return rows x classes probabilities, or say why these are something else."""
    probs = as_array(values, name)
    if _plainly_probabilities(probs):
        return probs
    probs = as_scores(probs, name)
    if probs.min() < -FLOAT_ERROR or probs.max() > 1 + FLOAT_ERROR:
        raise InputError(
            f"{name} runs from {probs.min():g} to {probs.max():g}, but probabilities lie between 0 and 1. "
            "If these are logits, apply softmax first; if percentages, divide by 100."
        )
    sums = row_sums(probs)
    worst = int(np.abs(sums - 1).argmax())
    if abs(sums[worst] - 1) > SUM_TOLERANCE + FLOAT_ERROR:
        raise RowError(
            f"{name} sum to {sums[worst]:g}, not 1. "
            "If these are logits, apply softmax first; otherwise look for a missing or extra column.",
            worst,
        )
    return probs.clip(0, 1) if probs.min() < 0 or probs.max() > 1 else probs


def _plainly_probabilities(probs: Array) -> bool:
    """Pass the usual, sound input in one trip through memory. A NaN fails each comparison."""
    usual = probs.dtype in (np.float32, np.float64) and probs.ndim == 2 and probs.flags.c_contiguous
    if not (usual and len(probs) and probs.shape[1] > 1):
        return False
    if probs.size <= _FEW_CELLS:
        rows = probs.tolist()
        return all(abs(sum(row) - 1) <= SUM_TOLERANCE and min(row) >= 0 and max(row) <= 1 for row in rows)
    return all(is_sound_block(probs[rows]) for rows in row_blocks(probs))


def is_sound_block(probs: Array) -> bool:
    """Say whether some rows of floats lie between 0 and 1, and each sums to 1."""
    ones, bits = np.ones(probs.shape[1], probs.dtype), f"u{probs.itemsize}"
    # Read as unsigned integers, negative numbers, infinities and NaN all lie above 1.0.
    if probs.view(bits).max() > ones.view(bits)[0]:
        return False
    least, most = extremes(probs @ ones)
    return least >= 1 - SUM_TOLERANCE and most <= 1 + SUM_TOLERANCE


def as_labels(values: Any, rows: int, classes: int, name: str = "labels") -> Array:
    """Return one class index in ``range(classes)`` for each of ``rows`` rows."""
    labels = as_column(values, rows, name)
    if labels.dtype.kind == "O" and all(isinstance(label, numbers.Real) for label in labels):
        labels = labels.astype(np.float64)
    whole = labels.dtype.kind in "iub" or (labels.dtype.kind == "f" and np.all(labels == np.floor(labels)))
    if not whole or labels.min() < 0 or labels.max() >= classes:
        row = next((row for row, label in enumerate(labels.tolist()) if label not in range(classes)), 0)
        raise InputError(
            f"{name} must be class indices from 0 to {classes - 1}; row {row} has {labels.tolist()[row]!r}. "
            "For named or missing labels, use reliaudit.Predictions(..., classes=[...])."
        )
    return labels.astype(np.intp, copy=False)


def as_flags(values: Any, rows: int, name: str) -> Array:
    """Return one boolean for each of ``rows`` rows, from booleans or zeros and ones."""
    flags = as_column(values, rows, name)
    if flags.dtype.kind != "b" and not np.all((flags == 0) | (flags == 1)):
        raise InputError(f"{name} must be true or false (1 or 0) in every row; got {flags[:5].tolist()}...")
    return flags.astype(bool, copy=False)


def as_column(values: Any, rows: int, name: str) -> Array:
    """Return one value of any type for each of ``rows`` rows."""
    column = as_array(values, name)
    if column.dtype.kind == "U" and not isinstance(values, np.ndarray):
        column = np.asarray(values, dtype=object)  # or a NaN among names would become the name "nan"
    if column.shape != (rows,):
        raise InputError(f"{name} needs one value for each of the {rows:,} rows; got shape {column.shape}.")
    return column


def checked_number(
    name: str, value: Any, low: float, high: float, *, inclusive: bool = False, whole: bool = False
) -> Any:
    """Return a setting unchanged if it lies between ``low`` and ``high``."""
    right_type = isinstance(value, numbers.Integral if whole else numbers.Real) and not isinstance(
        value, bool
    )
    if not (right_type and (low <= value <= high if inclusive else low < value < high)):
        span = f"from {low:g} to {high:g}" if inclusive else f"above {low:g} and below {high:g}"
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number {span}; got {value!r}.")
    return value


def row_blocks(scores: Matrix) -> Iterator[slice]:
    """Yield row ranges small enough that work on one stays in the processor's cache."""
    step = max(1, _BLOCK_CELLS // scores.shape[1])
    return (slice(start, start + step) for start in range(0, len(scores), step))


def per_row(scores: Matrix, function: Callable[[Array], Array]) -> Array:
    """Apply a function that gives one value for each row, a block at a time."""
    return np.concatenate([function(scores[rows]) for rows in row_blocks(scores)])


def in_threads(function: Callable[[_Item], _Made], items: Iterable[_Item], rows: int) -> list[_Made]:
    """Map a function that works through so many ``rows``. On many, numpy leaves the interpreter free."""
    if rows < _ROWS_FOR_THREADS:
        return [*map(function, items)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return [*pool.map(function, items)]


def row_order(keys: Sequence[Array]) -> Array:
    """Give what ``np.lexsort`` does. It is quicker where the last key, which comes first, seldom ties."""
    order = keys[-1].argsort()
    first = keys[-1][order]
    same = ~(first[:-1] < first[1:])
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same]) if len(order) else order
    rows = np.sort(order[tied])
    order[tied] = rows[np.lexsort([key[rows] for key in keys])]
    return order


def renumbered(codes: Array) -> Array:
    """Number the distinct values of these non-negative integers from 0, in their order."""
    return np.asarray((np.bincount(codes) > 0).cumsum()[codes] - 1)


def row_sums(scores: Array) -> Array:
    """Sum each row. On short rows einsum is several times faster than ``sum(axis=1)``."""
    sums: Array = np.einsum("ij->i", scores)
    return sums


def pick(scores: Matrix, columns: Array) -> Array:
    """Take one column's value from each row."""
    picked: Array = scores[np.arange(len(scores)), columns]
    return picked


def row_max(scores: Array) -> Array:
    """Take each row's largest value. On short rows argmax is several times faster than ``max(axis=1)``."""
    return pick(scores, scores.argmax(axis=1))


def softmax(logits: Array) -> Array:
    """Turn rows of logits into float64 probabilities. A row's result does not depend on the other rows."""
    probs = np.empty(logits.shape)
    for rows in row_blocks(logits):
        block = probs[rows]
        np.subtract(logits[rows], row_max(logits[rows])[:, None], out=block, dtype=np.float64)
        np.exp(block, out=block)
        block /= block.sum(axis=1, keepdims=True)
    return probs


def logsumexp(logits: Array) -> Array:
    """Compute each row's log of summed exponentials, in float64."""
    totals = np.empty(len(logits))
    for rows in row_blocks(logits):
        top = row_max(logits[rows]).astype(np.float64)
        totals[rows] = top + np.log(np.exp(logits[rows] - top[:, None]).sum(axis=1))
    return totals


def safe_log(probs: Array) -> Array:
    """Take float64 logarithms, with exact zeros raised to ``SMALLEST_PROBABILITY``."""
    logs: Array = np.maximum(probs, SMALLEST_PROBABILITY, dtype=np.float64)
    np.log(logs, out=logs)
    return logs
