"""Bootstrap intervals of accuracy, macro-F1 and macro-AUROC."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

import reliaudit as ra
from benchmarks.inputs import REPEATS, Array, Shape, drawn_probabilities
from benchmarks.measure import Options, Row, agree, best_time

_METRICS = ["accuracy", "macro_f1", "macro_auroc"]


def run(options: Options) -> Iterator[Row]:
    shape, resamples, within = (Shape(1000, 4), 40, 0.03) if options.quick else (Shape(10_000, 4), 1000, 2e-3)
    probs, labels = drawn_probabilities(shape)
    predicted = probs.argmax(axis=1)

    def figures(rows: Array) -> list[float]:
        truth, guess = labels[rows], predicted[rows]
        auroc = roc_auc_score(truth, probs[rows], multi_class="ovr")
        return [accuracy_score(truth, guess), f1_score(truth, guess, average="macro"), auroc]

    rows = np.arange(shape.rows)
    ours, found = best_time(lambda: ra.bootstrap(_METRICS, probs, labels, resamples=resamples), REPEATS)
    theirs, resampled = best_time(
        lambda: bootstrap((rows,), figures, n_resamples=resamples, method="percentile", rng=0)
    )
    values, *bounds = np.transpose([(found[m].value, found[m].low, found[m].high) for m in _METRICS])
    check = agree("values", values, figures(rows), 1e-9)
    check += "; " + agree("bounds", bounds, resampled.confidence_interval, within)
    work = f"{resamples:,} resamples of accuracy, macro-F1 and macro-AUROC, {shape}"
    yield Row(work, ours, {"SciPy with scikit-learn": theirs}, check)
