"""Whether the conformal sets hold the true class as often as promised."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln

from reliaudit.arrays import Array
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.stats import Resampler
from reliaudit.table import CALIBRATED, Key, Row

_CHANCE = "the promise, and the 95% range of coverage by chance alone on cases like the source"


def conformal_sets(study: Study) -> Iterator[Row]:
    """Measure coverage and set size, and how far chance alone moves coverage."""
    if study.policy is None:
        return
    for dataset in study.datasets:
        yield from dataset.rows(("coverage", "set_size", "singleton_rate"))
        yield from dataset.class_rows(("coverage",))
        if study.policy.conformal is not None and study.fitting and dataset.measured.labelled:
            yield from _chance(dataset, study.policy.conformal.settings, study)


def _chance(dataset: Frame, settings: Mapping[str, Any], study: Study) -> Iterator[Row]:
    fitting, frame = study.fitting["conformal"], dataset.measured
    alpha, fitted = settings.get("alpha", study.policy_settings.alpha), Resampler(fitting.units)
    row = partial(Row, dataset.name, CALIBRATED)
    pooled, tested = _sizes(fitted.leverages())[0], _sizes(frame.resampler.leverages())[0]
    yield row(
        Key("coverage_chance"), 1 - alpha, *chance_band(pooled, tested, alpha), frame.resampler.n, _CHANCE
    )
    if settings.get("by") == "class":
        fitted_sizes, note = _sizes(fitted.leverages(fitting.labels, frame.k)), _CHANCE
    else:
        fitted_sizes = np.full(frame.k, pooled)
        note = f"{_CHANCE}, if all classes were covered alike, which is not promised"
    for c, tested in enumerate(_sizes(frame.class_leverages)):
        if tested:
            band = chance_band(fitted_sizes[c], tested, alpha)
            yield row(
                Key("coverage_chance", fitting.classes[c]),
                1 - alpha,
                *band,
                int(frame.counts.actual[0, c]),
                note,
            )


def chance_band(fitted: int, tested: int, alpha: float) -> tuple[float, float]:
    """Give the 95% range of coverage on ``tested`` rows, for a threshold from ``fitted`` exchangeable ones.

    True coverage is Beta(n + 1 - l, l) with l = floor((n + 1) alpha) (Vovk 2012), so the count is
    beta-binomial.
    """
    left_out = int((fitted + 1) * alpha + 1e-9)
    if not left_out:
        return 1.0, 1.0
    covered, a = np.arange(tested + 1), fitted + 1 - left_out
    log_weights = (
        betaln(covered + a, tested - covered + left_out)
        - gammaln(covered + 1)
        - gammaln(tested - covered + 1)
    )
    cumulative = np.exp(log_weights - log_weights.max()).cumsum()
    low, high = cumulative.searchsorted(np.array([0.025, 0.975]) * cumulative[-1]) / tested
    return float(low), float(high)


def _sizes(leverages: Array) -> Array:
    """Count independent rows as if a group's rows were copies of each other."""
    return np.rint(1 / np.where(leverages > 0, leverages, np.inf)).astype(int)
