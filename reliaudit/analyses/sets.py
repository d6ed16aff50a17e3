"""Whether the conformal sets hold the true class as often as promised."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betaln, gammaln

from reliaudit.analyses.study import Study
from reliaudit.arrays import Array
from reliaudit.stats import Resampler
from reliaudit.table import CALIBRATED, Row

_CHANCE = "the promise, and the 95% range of coverage by chance alone on cases like the source"


def conformal_sets(study: Study) -> Iterator[Row]:
    """Measure coverage and set size, and how far chance alone moves coverage."""
    for dataset in study.datasets:
        yield from dataset.sample.rows(dataset.name, ("coverage", "set_size", "singleton_rate"))
        yield from dataset.sample.class_rows(dataset.name, ("coverage",))
    if study.policy.conformal is None:
        return
    settings, fitting = study.policy.conformal.settings, study.fitting["conformal"]
    alpha, k = settings.get("alpha", study.policy_settings.alpha), len(fitting.classes)
    fitted = Resampler(fitting.units)
    # A pooled threshold rests on all the conformal rows, and promises nothing for any one class.
    by_class = settings.get("by") == "class"
    fitted_sizes = (
        _sizes(fitted.leverages(fitting.labels, k)) if by_class else np.repeat(_sizes(fitted.leverages()), k)
    )
    for dataset in study.datasets:
        if not dataset.sample.labelled:
            continue
        outcomes = dataset.sample.outcomes
        band = chance_band(_sizes(fitted.leverages())[0], _sizes(outcomes.resampler.leverages())[0], alpha)
        yield Row(
            dataset.name, CALIBRATED, "coverage_chance", 1 - alpha, *band, outcomes.resampler.n, _CHANCE
        )
        note = _CHANCE if by_class else f"{_CHANCE}, if all classes were covered alike, which is not promised"
        for c, tested in enumerate(_sizes(outcomes.class_leverages)):
            if tested:
                band, n = chance_band(fitted_sizes[c], tested, alpha), int(outcomes.counts.actual[0, c])
                yield Row(
                    dataset.name,
                    CALIBRATED,
                    "coverage_chance",
                    1 - alpha,
                    *band,
                    n,
                    note,
                    "",
                    fitting.classes[c],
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
