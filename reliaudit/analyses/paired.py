"""Two sets of predictions on the same cases: a probe and the plain run, or two variants."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from reliaudit.analyses.measures import MEASURES
from reliaudit.analyses.sample import Sample
from reliaudit.analyses.study import Study
from reliaudit.errors import unknown_name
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
        dataset, plain = datasets[name], datasets[name].sample
        for change, predictions in changes.items() if plain.labelled else ():
            changed = dataset.predictions.rescored(predictions).subset(dataset.predictions.known)
            sample = dataclasses.replace(plain, predictions=changed, decisions=study.policy.decide(changed))
            for probe, baseline in ((sample.under(None), plain.under(None)), (sample, plain)):
                yield from probe.rows(name, COMPARED, qualifier=f"probe={change}")
                yield from differences(name, probe, baseline, f"probe={change}")
