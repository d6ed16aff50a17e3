"""Two sets of predictions on the same cases: a probe against the plain run, or one variant against another."""

from collections.abc import Iterable, Iterator, Mapping

from reliaudit.analyses.measures import MEASURES
from reliaudit.analyses.sample import Sample
from reliaudit.analyses.study import Study
from reliaudit.errors import InputError, unknown_name
from reliaudit.predictions import Predictions
from reliaudit.stats import Estimate
from reliaudit.table import Row

COMPARED = ("accuracy", "balanced_accuracy", "macro_f1", "macro_auroc", "ece")


def paired_difference(sample: Sample, baseline: Sample, metric: str) -> Estimate:
    """Estimate ``sample - baseline`` for a metric, on samples with the same units, resamples and seed."""
    first, second = sample.estimate(metric), baseline.estimate(metric)
    if first.missing or second.missing:
        return Estimate(n=len(sample), note=first.note if first.missing else second.note)
    reach = 1.0 if MEASURES[metric].fraction else 2.0
    return sample.outcomes.resampler.paired_difference(first, second, reach)


def differences(
    dataset: str, sample: Sample, baseline: Sample, qualifier: str, metrics: Iterable[str] = COMPARED
) -> Iterator[Row]:
    """Give the table's rows for paired differences."""
    for metric in metrics:
        difference = paired_difference(sample, baseline, metric)
        yield Row.of(dataset, sample.stage, f"{metric}_difference[{qualifier}]", difference)


def probed(study: Study, probes: Mapping[str, Mapping[str, Predictions]]) -> Iterator[Row]:
    """Compare each dataset with its probes: the same rows, in the same order, under a named change."""
    datasets = {dataset.name: dataset for dataset in study.datasets}
    for name, changes in probes.items():
        if name not in datasets:
            raise unknown_name("dataset in probes:", name, datasets)
        dataset = datasets[name]
        for change, predictions in changes.items():
            if len(predictions) != len(dataset.predictions):
                raise InputError(
                    f"The probe {change!r} has {len(predictions)} rows, but {name} has {len(dataset.predictions)}."
                )
            if not dataset.sample.labelled:
                continue
            changed = study.policy.accepted(predictions).subset(dataset.predictions.known)
            # Only the scores may differ: labels and resampling units must be those of the plain run.
            plain = dataset.sample.predictions
            changed.labels, changed.units = plain.labels, plain.units
            sample = Sample(
                changed,
                study.policy.decide(changed),
                dataset.sample.resamples,
                study.seed,
                dataset.sample.bins,
            )
            for probe, baseline in (
                (sample.under(None), dataset.sample.under(None)),
                (sample, dataset.sample),
            ):
                yield from probe.rows(name, COMPARED, qualifier=f"probe={change}")
                yield from differences(name, probe, baseline, f"probe={change}")
