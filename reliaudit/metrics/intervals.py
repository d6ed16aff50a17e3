"""Intervals for the metrics, on plain arrays."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from reliaudit import arrays, limits
from reliaudit.errors import NotAvailable, unknown_name
from reliaudit.metrics.estimates import calibration, discrimination, slope
from reliaudit.metrics.estimates.outcomes import Outcomes
from reliaudit.predictions import Predictions
from reliaudit.stats import Estimate, Resampler

ESTIMATORS: dict[str, Callable[[Outcomes], Estimate]] = {
    estimator.__name__: estimator
    for estimator in (
        *(discrimination.accuracy, discrimination.balanced_accuracy, discrimination.macro_f1),
        *(discrimination.weighted_f1, discrimination.mcc, discrimination.macro_auroc),
        *(
            calibration.nll,
            calibration.brier,
            calibration.ece,
            calibration.ece_positive,
            calibration.ece_adaptive,
        ),
        *(calibration.ece_classwise, calibration.ece_debiased, calibration.ece_noise_floor),
        *(slope.calibration_slope, slope.calibration_intercept, calibration.mean_confidence),
    )
}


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
    for name in set(names) - set(ESTIMATORS):
        raise unknown_name("metric", name, ESTIMATORS)
    arrays.checked_number("resamples", resamples, 1, limits.RESAMPLES, inclusive=True, whole=True)
    arrays.checked_number("seed", seed, 0, 2**63, inclusive=True, whole=True)
    probs = arrays.as_probabilities(probs)
    labels = arrays.as_labels(labels, *probs.shape)
    # Named classes, so that labels which happen to lack class 0 are not taken to count from 1.
    classes = np.char.add("class ", np.arange(probs.shape[1]).astype(str))
    rows = Predictions(probabilities=probs, labels=classes[labels], classes=classes, groups=groups)
    outcomes = Outcomes(
        probs=probs,
        predicted=rows.predicted,
        confidence=arrays.pick(probs, rows.predicted).astype(np.float64),
        labels=labels,
        k=probs.shape[1],
        resampler=Resampler(rows.units, resamples, seed),
    )
    estimates = {}
    for name in names:
        try:
            estimates[name] = ESTIMATORS[name](outcomes)
        except NotAvailable as reason:
            estimates[name] = Estimate(n=len(labels), groups=outcomes.resampler.groups, note=str(reason))
    return estimates
