"""The catalogue of metrics that can be asked of a sample, and that requirements can name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from reliaudit.analyses.gated import GatedOutcomes
from reliaudit.arrays import Array
from reliaudit.metrics.estimates import discrimination
from reliaudit.metrics.intervals import ESTIMATORS
from reliaudit.stats import Estimate

Better = Literal["higher", "lower"] | None


@dataclass(frozen=True)
class Measure:
    """How a metric is estimated: over all rows, for each class, or both.

    Attributes
    ----------
    better : "higher", "lower" or None
    fraction : bool
        Whether it lies between 0 and 1.
    needs_labels : bool
        Whether its overall value does. Values by true class always do.
    """

    overall: Callable[[GatedOutcomes], Estimate] | None
    by_class: Callable[[GatedOutcomes], list[Estimate]] | None = None
    better: Better = "higher"
    fraction: bool = True
    needs_labels: bool = True


def _rate(hits: Callable[[GatedOutcomes], Array], better: Better, *, needs_labels: bool = False) -> Measure:
    return Measure(
        lambda o: o.rate(hits(o)), lambda o: o.class_rates(hits(o)), better, needs_labels=needs_labels
    )


def _accepted_rate(hits: Callable[[GatedOutcomes], Array], better: Better) -> Measure:
    return Measure(lambda o: o.accepted_rate(hits(o)), lambda o: o.accepted_class_rates(hits(o)), better)


MEASURES: dict[str, Measure] = {
    "accuracy": Measure(ESTIMATORS["accuracy"], discrimination.sensitivity),
    "error_rate": _rate(lambda o: ~o.right, "lower", needs_labels=True),
    **{
        name: Measure(ESTIMATORS[name])
        for name in ("balanced_accuracy", "macro_f1", "weighted_f1", "macro_auroc")
    },
    "mcc": Measure(ESTIMATORS["mcc"], fraction=False),
    **{name: Measure(ESTIMATORS[name], better="lower", fraction=False) for name in ("nll", "brier")},
    **{
        name: Measure(ESTIMATORS[name], better="lower")
        for name in ("ece", "ece_positive", "ece_adaptive", "ece_classwise", "ece_debiased")
    },
    "ece_noise_floor": Measure(ESTIMATORS["ece_noise_floor"], better=None),
    "calibration_slope": Measure(ESTIMATORS["calibration_slope"], better=None, fraction=False),
    "calibration_intercept": Measure(ESTIMATORS["calibration_intercept"], better=None, fraction=False),
    "mean_confidence": Measure(ESTIMATORS["mean_confidence"], better=None, needs_labels=False),
    "prevalence": Measure(None, discrimination.prevalence, None),
    "predicted_share": Measure(None, discrimination.predicted_share, None, needs_labels=False),
    "precision": Measure(None, discrimination.precision),
    "sensitivity": Measure(None, discrimination.sensitivity),
    "specificity": Measure(None, discrimination.specificity),
    "f1": Measure(None, discrimination.f1),
    "auroc": Measure(None, discrimination.auroc),
    "coverage": _rate(GatedOutcomes.covered, "higher", needs_labels=True),
    "set_size": Measure(GatedOutcomes.set_size, better="lower", fraction=False, needs_labels=False),
    "singleton_rate": _rate(GatedOutcomes.singleton, "higher"),
    "accept_rate": _rate(GatedOutcomes.accepted, "higher"),
    "review_rate": _rate(GatedOutcomes.reviewed, "lower"),
    "defer_rate": _rate(GatedOutcomes.deferred, "lower"),
    "accepted_accuracy": _accepted_rate(lambda o: o.right, "higher"),
    "selective_risk": _accepted_rate(lambda o: ~o.right, "lower"),
    "accepted_wrong_rate": _rate(lambda o: o.accepted() & ~o.right, "lower", needs_labels=True),
    "aurc": Measure(lambda o: o.risk_ranking.aurc(), better="lower"),
    "augrc": Measure(lambda o: o.risk_ranking.augrc(), better="lower"),
}

STAGE_METRICS = tuple(ESTIMATORS)
"""The overall metrics that need no policy, and so are reported both raw and calibrated."""
