"""The one factor on all logits with the least negative log-likelihood (NLL). It is 1 / temperature."""

import math

import numpy as np

from reliaudit.arrays import Array, pick, row_blocks

LEAST_SCALE, MOST_SCALE = 0.01, 100.0

# A logit this far below its row's largest has probability 0 at every scale, and its cube fits in a float32.
_DEEPEST_GAP = -1e5
# Up to this many classes, numpy is quicker on a transposed copy, where its inner loops are long.
_FEW_CLASSES = 64
_WARM_START_ROWS = 2_000
# Halley's method cubes its error, so a relative step this small leaves about 1e-9.
_LAST_STEP = 1e-3
_MOST_STEPS = 100


def is_separable(logits: Array, labels: Array) -> bool:
    """Say whether every row's label has its largest logit. The NLL then falls for ever as the scale grows."""
    return all(
        (pick(logits[rows], labels[rows]) >= logits[rows].max(axis=1)).all() for rows in row_blocks(logits)
    )


def fit_shared_scale(logits: Array, labels: Array) -> float:
    """Find the scale of least NLL, or on separable rows the one that expects a single error among them."""
    if is_separable(logits, labels):
        typical_wrong_gap = sum(
            float(_gaps(logits[rows]).sum(dtype=np.float64)) for rows in row_blocks(logits)
        ) / (logits.size - len(logits))
        return max(1.0, _solve(logits, typical_wrong_gap, 1.0))
    stride = min(len(logits) // _WARM_START_ROWS, 25)
    start = fit_shared_scale(logits[::stride], labels[::stride]) if stride >= 8 else 1.0
    return _solve(logits, _total_label_gap(logits, labels), start)


def _solve(logits: Array, label_gap: float, scale: float) -> float:
    """Find where the expected gaps total ``label_gap``, by Halley steps kept inside a shrinking bracket."""
    low, high = LEAST_SCALE / 2, MOST_SCALE * 2
    last_step = math.inf
    for _ in range(_MOST_STEPS):
        mean, variance, skew = _gap_cumulants(logits, scale)
        slope = mean - label_gap
        if slope == 0 or (scale == LEAST_SCALE and slope > 0) or (scale == MOST_SCALE and slope < 0):
            break
        low, high = (low, scale) if slope > 0 else (scale, high)
        newton = slope / variance if variance > 0 else math.inf
        bend = newton * skew / (2 * variance) if variance > 0 else math.inf
        guess = scale - (newton / (1 - bend) if abs(bend) < 0.5 else newton)
        step = abs(guess - scale)
        if step < _LAST_STEP * scale and abs(bend) < _LAST_STEP:
            return min(max(guess, LEAST_SCALE), MOST_SCALE)
        if not (low < guess < high and step < last_step):
            guess = math.sqrt(low * high)
        last_step = abs(guess - scale)
        scale = min(max(guess, LEAST_SCALE), MOST_SCALE)
    return scale


def _gaps(block: Array) -> Array:
    """Return how far each logit lies below its row's largest, as classes x rows."""
    gaps = block.T.copy(order="C" if block.shape[1] <= _FEW_CLASSES else "K")
    with np.errstate(over="ignore"):
        gaps -= gaps.max(axis=0)
    return np.maximum(gaps, _DEEPEST_GAP, out=gaps) if gaps.min() < _DEEPEST_GAP else gaps


def _total_label_gap(logits: Array, labels: Array) -> float:
    total = 0.0
    with np.errstate(over="ignore"):
        for rows in row_blocks(logits):
            block = logits[rows]
            gaps = np.subtract(pick(block, labels[rows]), pick(block, block.argmax(axis=1)), dtype=np.float64)
            total += float(gaps.sum())
    return total


def _gap_cumulants(logits: Array, scale: float) -> tuple[float, float, float]:
    """Total the gaps' first three cumulants under softmax: the derivatives of the log-partition function."""
    mean = variance = skew = 0.0
    for rows in row_blocks(logits):
        gaps = _gaps(logits[rows])
        weights = gaps * scale
        np.exp(weights, out=weights)
        mass = np.einsum("ij->j", weights).astype(np.float64)
        first = np.einsum("ij,ij->j", weights, gaps) / mass
        weights *= gaps
        weights *= gaps
        second = np.einsum("ij->j", weights) / mass
        third = np.einsum("ij,ij->j", weights, gaps) / mass
        spread = second - first * first
        mean += float(first.sum())
        variance += float(spread.sum())
        skew += float((third - first * (second + 2 * spread)).sum())
    return mean, variance, skew
