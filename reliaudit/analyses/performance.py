"""What each dataset holds, and how well the model does on it, raw and calibrated."""

from collections.abc import Iterator

import numpy as np

from reliaudit.analyses.measures import STAGE_METRICS
from reliaudit.analyses.sample import Sample
from reliaudit.analyses.study import Audited, Study
from reliaudit.labels import UNLABELLED
from reliaudit.metrics.calibration import equal_bins
from reliaudit.metrics.confusion import ratio
from reliaudit.table import RAW, Row

_CLASS_METRICS = ("predicted_share", "precision", "sensitivity", "specificity", "f1", "auroc")
_MOST_CLASSES_IN_MATRIX = 30
_CONFUSIONS_LISTED = 100
_MOST_OUTSIDE_LABELS = 100


def composition(study: Study) -> Iterator[Row]:
    """Count rows, groups and classes."""
    for name, rows in study.fitting.items():
        yield Row(study.source.name, RAW, f"rows[partition={name}]", len(rows), n=len(rows))
    for dataset in study.datasets:
        rows, name = dataset.predictions, dataset.name
        counts = {
            "rows": len(rows),
            "groups": int(rows.units.max()) + 1,
            "labelled_rows": int(rows.known.sum()),
            "unlabelled_rows": int((rows.labels == UNLABELLED).sum()),
            "ood_rows": int(rows.outside.sum()),
        }
        for label, count in list(rows.outside_labels.items())[:_MOST_OUTSIDE_LABELS]:
            counts[f"ood_rows[{label}]"] = count
        yield from (Row(name, RAW, metric, count, n=len(rows)) for metric, count in counts.items())
        by_class = np.bincount(rows.labels[rows.known], minlength=len(rows.classes)).tolist()
        for class_, count in zip(rows.classes, by_class, strict=True):
            yield Row(name, RAW, "rows", count, n=counts["labelled_rows"], class_=class_)
        for class_, share in zip(rows.classes, dataset.sample.estimate_by_class("prevalence"), strict=True):
            yield Row.of(name, RAW, "prevalence", share, class_=class_)


def performance(study: Study) -> Iterator[Row]:
    """Measure discrimination and calibration at both stages."""
    metrics = [name for name in STAGE_METRICS if name != "ece_positive" or len(study.policy.classes) == 2]
    for dataset in study.datasets:
        yield from _stage(dataset, dataset.sample.under(None), metrics)
        yield from _stage(dataset, dataset.sample, metrics)


def _stage(dataset: Audited, sample: Sample, metrics: list[str]) -> Iterator[Row]:
    yield from sample.rows(dataset.name, metrics)
    yield from sample.class_rows(dataset.name, _CLASS_METRICS)
    if sample.labelled:
        yield from _confusion(dataset.name, sample)
        yield from _reliability(dataset.name, sample)


def _confusion(name: str, sample: Sample) -> Iterator[Row]:
    """Give the share of each class that is taken for each other; with many, the commonest mistakes."""
    outcomes, classes = sample.outcomes, sample.predictions.classes
    if outcomes.k <= _MOST_CLASSES_IN_MATRIX:
        for predicted, predicted_name in enumerate(classes):
            for class_, share in zip(
                classes, outcomes.class_rates(outcomes.predicted == predicted), strict=True
            ):
                yield Row.of(name, sample.stage, f"confusion[{predicted_name}]", share, class_=class_)
        return
    pairs, counts = np.unique(
        (outcomes.labels * outcomes.k + outcomes.predicted)[~outcomes.right], return_counts=True
    )
    for pair in pairs[np.argsort(-counts, kind="stable")[:_CONFUSIONS_LISTED]]:
        true, predicted = divmod(int(pair), outcomes.k)
        share = outcomes.resampler.rate(outcomes.predicted == predicted, outcomes.labels == true)
        yield Row.of(name, sample.stage, f"confusion[{classes[predicted]}]", share, class_=classes[true])


def _reliability(name: str, sample: Sample) -> Iterator[Row]:
    outcomes = sample.outcomes
    cells = equal_bins(outcomes.confidence, sample.bins)
    confidence = ratio(np.bincount(cells, outcomes.confidence), np.bincount(cells))
    for index, accuracy in enumerate(outcomes.resampler.rates(outcomes.right, cells, sample.bins)):
        if not accuracy.missing:
            yield Row.of(name, sample.stage, f"bin_accuracy[{index}]", accuracy)
            yield Row(name, sample.stage, f"bin_confidence[{index}]", float(confidence[index]), n=accuracy.n)
