"""Net benefit: whether acting on a class's probability beats acting on everyone or no one."""

from collections.abc import Iterator

import numpy as np

from reliaudit.evaluation.study import Study
from reliaudit.table import Key, Row

_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
_MOST_CLASSES = 20


def net_benefit(study: Study) -> Iterator[Row]:
    """Give ``TP/n - FP/n * t / (1 - t)`` for each class at each threshold t (Vickers and Elkin 2006)."""
    classes = study.classes
    for dataset in study.datasets:
        if (
            not dataset.measured.labelled
            or dataset.predictions.kind == "top1"
            or len(classes) > _MOST_CLASSES
        ):
            note = f"needs labels, every class's score, and at most {_MOST_CLASSES} classes"
            yield Row(dataset.name, dataset.stage, Key("net_benefit"), note=note)
            continue
        frame, count = dataset.measured, len(_THRESHOLDS) + 1
        resampler = frame.resampler
        for c, class_ in enumerate(classes):
            passed = np.searchsorted(_THRESHOLDS, frame.probs[:, c], side="right")
            shares = resampler.sums(None, passed * 2 + (frame.labels == c), 2 * count) / resampler.sums()
            # Entry j: the false and the true positives among the rows that pass at least j thresholds.
            treated = shares.reshape(-1, count, 2)[:, ::-1].cumsum(axis=1)[:, ::-1]
            for index, threshold in enumerate(_THRESHOLDS, start=1):
                harm = threshold / (1 - threshold)
                for metric, level in (("net_benefit", index), ("net_benefit_all", 0)):
                    benefit = resampler.estimate(treated[:, level] @ [-harm, 1], (-harm, 1))
                    yield Row.of(
                        dataset.name, dataset.stage, Key(metric, class_, argument=f"{threshold:g}"), benefit
                    )
