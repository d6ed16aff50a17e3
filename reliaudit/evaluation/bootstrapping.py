"""Intervals for the metrics, on plain arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from reliaudit import arrays, limits
from reliaudit.evaluation.frame import Frame
from reliaudit.predictions import Predictions
from reliaudit.stats import Estimate


def bootstrap(
    metrics: str | Iterable[str],
    probs: Any,
    labels: Any,
    groups: Any = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Estimate metrics with 95% intervals that resample whole groups.

    Rates take exact binomial bounds at their effective size. Other metrics take a bootstrap that stays wide
    where rows are few or all alike. The intervals assume that groups are drawn independently.

    Parameters
    ----------
    metrics : names
        Any of accuracy, balanced_accuracy, macro_f1, weighted_f1, mcc, macro_auroc, nll, brier, ece,
        ece_positive, ece_adaptive, ece_classwise, ece_debiased, ece_noise_floor, calibration_slope,
        calibration_intercept and mean_confidence.
    probs : array-like of shape (n, k)
    labels : array-like of shape (n,)
        Class indices.
    groups : array-like of shape (n,), optional
        The patient or other unit whose rows are not independent of each other.
    resamples, seed : int

    Returns
    -------
    dict of name to estimate
        Each has ``value``, ``low`` and ``high``. One that cannot be computed is NaN, with the reason in
        ``note``.

    Examples
    --------
    >>> estimate = bootstrap(["accuracy"], [[0.9, 0.1]] * 20, [0] * 20)["accuracy"]
    >>> estimate.value, round(estimate.low, 3)
    (1.0, 0.832)
    """
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    arrays.checked_number("resamples", resamples, 1, limits.RESAMPLES, inclusive=True, whole=True)
    arrays.checked_number("seed", seed, 0, 2**63, inclusive=True, whole=True)
    probs = arrays.as_probabilities(probs)
    labels = arrays.as_labels(labels, *probs.shape)
    # Named classes, so that labels which happen to lack class 0 are not taken to count from 1.
    classes = np.char.add("class ", np.arange(probs.shape[1]).astype(str))
    rows = Predictions(probabilities=probs, labels=classes[labels], classes=classes, groups=groups)
    frame = Frame(rows, resamples=resamples, seed=seed)
    return {name: frame.estimate(name) for name in names}
