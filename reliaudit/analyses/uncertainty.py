"""Whether uncertainty points to the model's errors."""

from collections.abc import Iterator

from reliaudit.analyses.gated import NO_CONTRAST
from reliaudit.analyses.sample import NO_LABELS, Sample
from reliaudit.analyses.study import Study
from reliaudit.errors import NotAvailable
from reliaudit.metrics.estimates.detection import Detection
from reliaudit.plugins.state import Named
from reliaudit.policy.risk import checked_signal
from reliaudit.table import CALIBRATED, Row
from reliaudit.uncertainty import Evidence


def error_detection(study: Study) -> Iterator[Row]:
    """Try each uncertainty score, and the policy's own risk, as a detector of wrong predictions."""
    scorers = {
        str(choice): Named.create(study.registry, "uncertainty", choice.name, choice.settings)
        for choice in study.settings.uncertainty
    }
    for dataset in study.datasets:
        sample = dataset.sample
        for label, scorer in (*scorers.items(), ("risk", None)):
            names = (f"error_auroc[{label}]", f"error_average_precision[{label}]")
            try:
                detection = _detection(sample, scorer)
            except NotAvailable as reason:
                yield from (Row(dataset.name, CALIBRATED, name, note=str(reason)) for name in names)
                continue
            yield Row.of(dataset.name, CALIBRATED, names[0], detection.auroc())
            yield Row.of(dataset.name, CALIBRATED, names[1], detection.average_precision())
        if sample.labelled:
            yield Row.of(dataset.name, CALIBRATED, "error_rate", sample.estimate("error_rate"))


def evidence_of(sample: Sample) -> Evidence:
    """Give what uncertainty scorers read, for a calibrated sample."""
    decisions = sample.outcomes.decisions
    return Evidence(sample.predictions, decisions.probs, decisions.sets)


def _detection(sample: Sample, scorer: Named | None) -> Detection:
    if not sample.labelled:
        raise NotAvailable(NO_LABELS)
    outcomes = sample.outcomes
    if scorer is None:
        return outcomes.risk_ranking
    return Detection(
        checked_signal(scorer, evidence_of(sample)), ~outcomes.right, outcomes.resampler, NO_CONTRAST
    )
