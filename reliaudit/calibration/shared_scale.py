"""The one factor on all logits with the least negative log-likelihood (NLL). It is 1 / temperature."""

import math

import numpy as np

from reliaudit.arrays import Array, pick, row_blocks, row_max

LEAST_SCALE, MOST_SCALE = 0.01, 100.0

# exp(-60) is nothing beside 1, and anything much smaller would be a float32 subnormal, which is slow.
_DEEPEST_GAP = -60.0
# Up to this many classes, numpy is quicker on a transposed copy, where its inner loops are long.
_FEW_CLASSES = 64
# A large fit starts from the answer on a small share of the rows.
_WARM_START_ROWS, _WARM_START_STRIDE = 3_000, 40
# Newton's steps can crawl, so the bracket is halved now and then.
_STEPS_PER_HALVING = 8
_MOST_STEPS = 300


def is_separable(logits: Array, labels: Array) -> bool:
    """Say whether every row's label has its largest logit. The NLL then falls for ever as the scale grows."""
    return all(
        (pick(logits[rows], labels[rows]) >= row_max(logits[rows])).all() for rows in row_blocks(logits)
    )


def fit_shared_scale(logits: Array, labels: Array, weights: Array | None = None) -> float:
    """Find the scale of least NLL, or on separable rows the one that expects a single error among them."""
    with np.errstate(over="ignore"):
        if is_separable(logits, labels):
            gaps = sum(float(_gaps(logits[rows]).sum(dtype=np.float64)) for rows in row_blocks(logits))
            return max(
                1.0, _solve(logits, labels, weights, 1.0, imagined_gap=gaps / (logits.size - len(logits)))
            )
        stride = min(len(logits) // _WARM_START_ROWS, _WARM_START_STRIDE)
        start = (
            fit_shared_scale(logits[::stride], labels[::stride]) if stride >= 8 and weights is None else 1.0
        )
        return _solve(logits, labels, weights, start)


def _solve(
    logits: Array, labels: Array, weights: Array | None, scale: float, imagined_gap: float = 0.0
) -> float:
    """Find where the NLL's slope is 0, to the logits' own precision, keeping inside a shrinking bracket."""
    low, high = LEAST_SCALE / 2, MOST_SCALE * 2
    tolerance = max(16 * float(np.finfo(logits.dtype).eps), 1e-10)
    for count in range(_MOST_STEPS):
        slope, *higher = _derivatives(logits, labels, weights, scale)
        slope -= imagined_gap * scale
        if slope == 0 or scale == (LEAST_SCALE if slope > 0 else MOST_SCALE):
            break
        low, high = (low, scale) if slope > 0 else (scale, high)
        step, error = _step_to_root(slope, *higher)
        guess = scale * (1 + step)
        if error < tolerance:
            return min(max(guess, LEAST_SCALE), MOST_SCALE)
        if not low < guess < high or count % _STEPS_PER_HALVING == _STEPS_PER_HALVING - 1:
            guess = math.sqrt(low * high)
        scale = min(max(guess, LEAST_SCALE), MOST_SCALE)
    return scale


def _step_to_root(slope: float, curvature: float, third: float, fourth: float) -> tuple[float, float]:
    """Return Newton's step and the size of its error. Near the root, two more terms correct the step.

    The error then falls with the step's fourth power, so after a warm start one pass over the rows is enough.
    """
    if curvature <= 0:
        return math.inf, math.inf
    step, square, cube = -slope / curvature, third / (2 * curvature), fourth / (6 * curvature)
    reach = abs(step) * max(1, abs(square), math.sqrt(abs(cube)))
    if reach > 0.4:
        return step, math.inf
    return step - square * step**2 + (2 * square**2 - cube) * step**3, abs(step) * reach**3


def _derivatives(logits: Array, labels: Array, weights: Array | None, scale: float) -> list[float]:
    """Return the total NLL's first four derivatives in a relative change of scale.

    They are the cumulants of the scaled logits under softmax. Blocks and slopes are totalled in float64.
    """
    totals = np.zeros(4)
    ones = np.ones(logits.shape[1], logits.dtype)
    for rows in row_blocks(logits):
        gaps = _gaps(logits[rows])
        of_labels = gaps[labels[rows], np.arange(gaps.shape[1])]
        gaps *= scale
        if gaps.min() < _DEEPEST_GAP:
            np.maximum(gaps, _DEEPEST_GAP, out=gaps)
        terms = np.exp(gaps)
        mass = ones @ terms
        m1, m2, m3, m4 = (ones @ np.multiply(terms, gaps, out=terms) / mass for _ in range(4))
        k2 = m2 - m1 * m1
        k3 = m3 - m1 * (m2 + 2 * k2)
        if weights is not None:
            k4 = m4 - m1 * m3 - 3 * (k2 * m2 + k3 * m1)
            totals += np.array([m1 - scale * of_labels.astype(np.float64), k2, k3, k4]) @ weights[rows]
            continue
        slope = m1.sum(dtype=np.float64) - scale * of_labels.sum(dtype=np.float64)
        totals += slope, k2.sum(), k3.sum(), m4.sum() - m1 @ m3 - 3 * (k2 @ m2) - 3 * (k3 @ m1)
    return [float(total) for total in totals]


def _gaps(block: Array) -> Array:
    """Return how far each logit lies below its row's largest, as classes x rows."""
    if block.shape[1] > _FEW_CLASSES:
        gaps: Array = block.T - block.max(axis=1)
    else:
        gaps = block.T.copy()
        gaps -= gaps.max(axis=0)
    return gaps
