"""The conformal quantile: a score itself or infinity, never interpolated or clipped."""

import math
import warnings

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import ThinDataWarning

# Without it, rounding would put (n + 1) alpha just under a whole number that it equals.
_SLACK = 1 + 1e-9


def conformal_quantile(scores: Array, alpha: float) -> float:
    """Return the ceil((n + 1)(1 - alpha))-th smallest of n scores, or infinity if there is none."""
    rank = max(1, len(scores) + 1 - math.floor((len(scores) + 1) * alpha * _SLACK))
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf


def weighted_quantiles(scores: Array, weights: Array, at_infinity: Array, alpha: float) -> Array:
    """For each weight ``at_infinity``, return the least score with at most alpha of all weight above it."""
    order = np.argsort(scores)[::-1]
    candidates = np.concatenate([[math.inf], scores[order]])
    above = np.concatenate([[0], np.cumsum(weights[order])])
    allowed = alpha * _SLACK * (above[-1] + at_infinity) - at_infinity
    return np.asarray(candidates[np.searchsorted(above[:-1], allowed, side="right")])


def rows_needed(alpha: float) -> int:
    """Return the fewest scores whose conformal quantile is finite."""
    return max(1, math.ceil(1 / (alpha * _SLACK)) - 1)


def warn_if_infinite(thresholds: Array, alpha: float, unit: str, scope: str) -> None:
    """Warn of infinite thresholds, saying how many rows or groups (``unit``) are needed where (``scope``)."""
    infinite = np.flatnonzero(np.isinf(thresholds))
    if infinite.size:
        which = "every class" if infinite.size == len(thresholds) else "class {classes}"
        message = (
            f"Too few calibration {unit}: at alpha {alpha:g}, {rows_needed(alpha):,} are needed {scope}. "
            f"The conformal threshold is infinite for {which}, which is therefore in every set."
        )
        warnings.warn(ThinDataWarning(message, infinite), stacklevel=3)
