"""Whether cases of an unknown class can be told from the known ones."""

from collections.abc import Iterator

import numpy as np

from reliaudit.analyses.study import Audited, Study
from reliaudit.arrays import Array, as_column, as_floats
from reliaudit.errors import NotAvailable
from reliaudit.metrics.estimates.detection import Detection
from reliaudit.predictions import Predictions
from reliaudit.stats import Resampler
from reliaudit.table import RAW, Row

_ROC_POINTS = (0.0, 0.01, 0.02, *(np.arange(1, 21) / 20))
_NO_OOD_ROWS = "needs rows whose label is outside the classes"


def ood(study: Study) -> Iterator[Row]:
    """Compare each dataset's OOD rows with its own known rows, and a target's with the source's too.

    The second comparison is the paper's. It mixes the new device up with the new class; the first does not.
    """
    with_ood = [dataset for dataset in study.datasets if dataset.predictions.outside.any()]
    yield from (Row(d.name, RAW, "ood_auroc", note=_NO_OOD_ROWS) for d in study.datasets if d not in with_ood)
    if not with_ood:
        return
    pairs = [("ood", dataset, dataset) for dataset in with_ood if dataset.predictions.known.any()]
    pairs += [("ood_vs_source", dataset, study.source) for dataset in with_ood if dataset is not study.source]
    contrasts = [
        (prefix, unknown, known, *_contrast(unknown, known, study)) for prefix, unknown, known in pairs
    ]
    for prefix, unknown, _, positive, resampler in contrasts:
        yield Row.of(unknown.name, RAW, f"{prefix}_base_rate", resampler.rate(positive))
    reference = _joined(list(study.fitting.values()))
    for choice in study.settings.ood:
        try:
            scorer = study.registry.create("ood", choice.name, choice.settings)
            scorer.fit(reference)
            scores = {
                d.name: _checked(scorer.score(d.predictions), d, str(choice))
                for d in {study.source, *with_ood}
            }
        except NotAvailable as reason:
            yield from (
                Row(d.name, RAW, f"{prefix}_auroc[{choice}]", note=str(reason)) for prefix, d, _ in pairs
            )
            continue
        for prefix, unknown, known, positive, resampler in contrasts:
            both = np.r_[
                scores[known.name][known.predictions.known], scores[unknown.name][unknown.predictions.outside]
            ]
            yield from _rows(
                unknown.name, prefix, str(choice), Detection(both, positive, resampler), len(both)
            )


def _contrast(unknown: Audited, known: Audited, study: Study) -> tuple[Array, Resampler]:
    """Line up one dataset's known rows and then another's OOD rows, which are the positives."""
    inside = known.predictions.units[known.predictions.known]
    outside = unknown.predictions.units[unknown.predictions.outside] + (
        0 if unknown is known else inside.max() + 1
    )
    units = np.unique(np.r_[inside, outside], return_inverse=True)[1]
    return np.arange(len(units)) >= len(inside), Resampler(units, study.settings.resamples, study.seed)


def _rows(dataset: str, prefix: str, scorer: str, detection: Detection, n: int) -> Iterator[Row]:
    yield Row.of(dataset, RAW, f"{prefix}_auroc[{scorer}]", detection.auroc())
    yield Row.of(dataset, RAW, f"{prefix}_average_precision[{scorer}]", detection.average_precision())
    yield Row.of(dataset, RAW, f"{prefix}_fpr95[{scorer}]", detection.fpr95())
    false, true = (np.r_[0, rates] for rates in detection.exact.roc())
    for fpr in _ROC_POINTS:
        yield Row(
            dataset, RAW, f"{prefix}_tpr[{scorer}@{fpr:g}]", float(true[false <= fpr + 1e-12].max()), n=n
        )


def _checked(scores: Array, dataset: Audited, scorer: str) -> Array:
    name = f"the OOD score {scorer!r}"
    return as_floats(as_column(scores, len(dataset.predictions), name), name, ndim=1)


def _joined(parts: list[Predictions]) -> Predictions:
    """Put the fitting partitions' scores, labels and features together."""
    first = parts[0]
    if first.kind == "top1":
        return first
    features = [part.features for part in parts if part.features is not None]
    return Predictions(
        labels=np.concatenate([part.label_names for part in parts]),
        classes=first.classes,
        features=np.concatenate(features) if features else None,
        **{first.kind: np.concatenate([part.scores for part in parts])},  # type: ignore[arg-type]
    )
