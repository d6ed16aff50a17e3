"""What the gate accepts, reviews and defers, beside simpler gates and other thresholds."""

from collections.abc import Iterator

import numpy as np

from reliaudit.analyses.gated import NONE_ACCEPTED
from reliaudit.analyses.sample import NO_LABELS
from reliaudit.analyses.study import Audited, Study
from reliaudit.analyses.uncertainty import evidence_of
from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.labels import UNLABELLED
from reliaudit.policy import Decisions
from reliaudit.selective.base import ACCEPT, ACTIONS
from reliaudit.stats import Resampler
from reliaudit.table import CALIBRATED, Row
from reliaudit.uncertainty import Evidence

_METRICS = (
    "accept_rate",
    "review_rate",
    "defer_rate",
    "accepted_accuracy",
    "selective_risk",
    "accepted_wrong_rate",
)
_CURVE = np.arange(1, 21) / 20


def gate(study: Study) -> Iterator[Row]:
    """Measure the policy's gate, its baselines, its sweeps and the risk-coverage curve."""
    fitted = study.policy.decide(study.fitting["threshold"])
    baselines = dict(_baseline_thresholds(study, fitted))
    for dataset in study.datasets:
        name, sample = dataset.name, dataset.sample
        yield from sample.rows(name, (*_METRICS, "aurc", "augrc"))
        yield from sample.class_rows(name, (metric for metric in _METRICS if metric != "selective_risk"))
        yield from _other_rows(dataset, study)
        if not len(sample):
            continue
        outcomes = sample.outcomes
        risk = outcomes.decisions.risk
        for signal, threshold in baselines.items():
            score = study.registry.create("uncertainty", signal).score(evidence_of(sample))
            yield from _acceptance(dataset, f"gate={signal}", score <= threshold)
        if fitted.sets is not None:
            yield from _acceptance(dataset, "gate=singleton", outcomes.singleton())
        for share in study.settings.accept_sweep:
            yield from _acceptance(dataset, f"accept={share:g}", risk <= np.quantile(fitted.risk, share))
        for share in study.settings.review_sweep:
            deferred = outcomes.rate(risk > np.quantile(fitted.risk, share))
            yield Row.of(name, CALIBRATED, f"defer_rate[review={share:g}]", deferred)
        if sample.labelled:
            for share, threshold in zip(
                _CURVE, np.quantile(risk, _CURVE, method="inverted_cdf"), strict=True
            ):
                errors = outcomes.resampler.rate(~outcomes.right, risk <= threshold)
                yield Row.of(name, CALIBRATED, f"selective_risk[coverage={share:g}]", errors)
        for priority in dict.fromkeys(study.policy.triage.values()):
            has_it = np.array(
                [study.policy.triage.get(class_) == priority for class_ in study.policy.classes]
            )
            given = outcomes.rate(outcomes.accepted() & has_it[outcomes.predicted])
            yield Row.of(name, CALIBRATED, f"accept_rate[priority={priority}]", given)


def _baseline_thresholds(study: Study, fitted: Decisions) -> Iterator[tuple[str, float]]:
    """Set each one-signal gate to accept the share of the source that the policy's gate is set to."""
    share = study.policy.gate.settings.get("accept") or float(np.mean(fitted.actions == ACCEPT))
    evidence = Evidence(study.fitting["threshold"], fitted.probs, fitted.sets)
    for signal in ("confidence", "entropy"):
        try:
            scores = study.registry.create("uncertainty", signal).score(evidence)
        except NotAvailable:
            continue
        yield signal, float(np.quantile(scores, share)) if share else -np.inf


def _acceptance(dataset: Audited, qualifier: str, accepted: Array) -> Iterator[Row]:
    outcomes = dataset.sample.outcomes
    yield Row.of(dataset.name, CALIBRATED, f"accept_rate[{qualifier}]", outcomes.rate(accepted))
    for metric, hits in (("accepted_accuracy", outcomes.right), ("selective_risk", ~outcomes.right)):
        name = f"{metric}[{qualifier}]"
        if dataset.sample.labelled:
            yield Row.of(
                dataset.name, CALIBRATED, name, outcomes.resampler.rate(hits, accepted, NONE_ACCEPTED)
            )
        else:
            yield Row(dataset.name, CALIBRATED, name, note=NO_LABELS)


def _other_rows(dataset: Audited, study: Study) -> Iterator[Row]:
    """Give the actions on the rows that the sample leaves out. An accepted OOD row is always an error."""
    rows = dataset.predictions
    for kind, mask in (("ood", rows.outside), ("unlabelled", (rows.labels == UNLABELLED) & rows.known.any())):
        if mask.any():
            resampler = Resampler(
                np.unique(rows.units[mask], return_inverse=True)[1], study.settings.resamples
            )
            for code, action in enumerate(ACTIONS):
                share = resampler.rate(dataset.decisions.actions[mask] == code)
                yield Row.of(dataset.name, CALIBRATED, f"{action}_rate[rows={kind}]", share)
