"""How well the classes are told apart, with intervals."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.metric import NO_ROWS, Metric, Rate
from reliaudit.metrics.confusion import ratio
from reliaudit.metrics.ranking import share_below
from reliaudit.stats import Estimate
from reliaudit.stats.resampling import rates_from, widened_by_bias

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame

_LEVERAGE_OF_TWO_GROUPS = 0.5


def balanced_accuracy(frame: "Frame") -> Estimate:
    counts = frame.counts
    return _over_classes(frame, ratio(counts.right, counts.actual), counts.actual[0] > 0)


def macro_f1(frame: "Frame") -> Estimate:
    counts = frame.counts
    return _over_classes(frame, counts.f1(), (counts.actual + counts.predicted)[0] > 0, _f1_reach(frame))


def weighted_f1(frame: "Frame") -> Estimate:
    return frame.resampler.estimate(frame.counts.weighted_f1())


def mcc(frame: "Frame") -> Estimate:
    counts = frame.counts
    if min(np.count_nonzero(counts.actual[0]), np.count_nonzero(counts.predicted[0])) < 2:
        raise NotAvailable("needs two classes among the labels and two among the predictions")
    outside_largest = 1 - counts.actual[0].max() / frame.resampler.n
    return frame.resampler.estimate(counts.mcc(), (-1, 1), frame.resampler.leverage / (2 * outside_largest))


def macro_auroc(frame: "Frame") -> Estimate:
    usable = ~np.isnan(frame.shared(class_aurocs)[0])
    if not usable.any():
        raise NotAvailable("needs rows of two classes, and only one is present")
    # A class's rows are also among the other classes' negatives.
    rows = frame.counts.actual[0]
    weight_as_negative = np.where(usable, ratio(1, rows.sum() - rows), 0)
    reach = 1 + rows * (weight_as_negative.sum() - weight_as_negative)
    return _over_classes(frame, frame.shared(class_aurocs), usable, reach)


def prevalence(frame: "Frame") -> list[Estimate]:
    return class_shares(frame, frame.labels)


def predicted_share(frame: "Frame") -> list[Estimate]:
    return class_shares(frame, frame.predicted)


def class_shares(frame: "Frame", classes: Array) -> list[Estimate]:
    """Estimate each class's share of ``classes``, which has one entry a row."""
    resampler, k = frame.resampler, frame.k
    shares = resampler.sums(None, classes, k), np.repeat(resampler.sums(), k, axis=1)
    if not resampler.grouped:
        return rates_from(*shares, None, "")
    hits, rows = resampler.by_group(1.0, classes, k), np.bincount(resampler.units).astype(float)
    by_group = [(hits * hits).sum(0), rows @ hits, np.full(k, rows @ rows), np.full(k, resampler.groups)]
    return rates_from(*shares, by_group, "")


def specificity(frame: "Frame") -> list[Estimate]:
    counts = frame.counts
    negatives = counts.actual.sum(axis=1, keepdims=True) - counts.actual
    by_group = _negatives_by_group(frame) if frame.resampler.grouped else None
    return rates_from(
        negatives - counts.predicted + counts.right, negatives, by_group, "no rows of other classes"
    )


def _negatives_by_group(frame: "Frame") -> list[Array]:
    resampler, k = frame.resampler, frame.k
    size = np.bincount(resampler.units).astype(float)
    # A group's negatives are its size less its own rows, and its true negatives its size less those touched.
    # Expanding the products keeps the matrices sparse, however many classes there are.
    own = resampler.by_group(1.0, frame.labels, k)
    touched = own + resampler.by_group(~frame.right, frame.predicted, k)
    products = (
        size @ size - size @ first - size @ second + (first * second).sum(0)
        for first, second in ((touched, touched), (touched, own), (own, own))
    )
    return [*products, resampler.groups - ((own / size[:, None]) > 1 - 1e-9).sum(0)]


def f1(frame: "Frame") -> list[Estimate]:
    series = np.where(frame.counts.actual[0] > 0, frame.counts.f1(), np.nan)
    return _each_class(frame, series, frame.class_leverages * _f1_reach(frame), NO_ROWS)


def auroc(frame: "Frame") -> list[Estimate]:
    rest = np.maximum(frame.resampler.n - frame.counts.actual[0], 1)
    leverages = np.maximum(frame.class_leverages, frame.resampler.leverage * frame.resampler.n / rest)
    return _each_class(
        frame, frame.shared(class_aurocs), leverages, "needs rows of this class and of another"
    )


def _each_class(frame: "Frame", series: Array, leverages: Array, reason: str) -> list[Estimate]:
    return [
        Estimate(note=reason)
        if np.isnan(series[0, c])
        else dataclasses.replace(
            frame.resampler.estimate(series[:, c], leverage=leverages[c]),
            n=int(frame.counts.actual[0, c]),
            groups=int(frame.class_groups[c]),
        )
        for c in range(frame.k)
    ]


def _f1_reach(frame: "Frame") -> Array:
    """A row moves F1 up to twice as far as sensitivity, where its class is seldom predicted."""
    actual, predicted = frame.counts.actual[0], frame.counts.predicted[0]
    return np.asarray(np.maximum(ratio(2 * actual, actual + predicted), 1))


def _over_classes(frame: "Frame", by_class: Array, used: Array, reach: Array | None = None) -> Estimate:
    """Estimate a mean over the ``used`` classes. Each bound imagines a group in the class that it moves most.

    ``reach`` is how far a group moves the sum over classes, relative to its class's sensitivity.
    """
    resampler, leverages = frame.resampler, frame.class_leverages[used]
    weights = (np.ones(frame.k) if reach is None else reach)[used] / len(leverages)
    by_class = _fully_spread(by_class[:, used], leverages, resampler.seed)
    series, values = by_class.mean(axis=1), by_class[0]
    down, up = ((weights * leverages * room).argmax() for room in (values, 1 - values))
    lows, highs = widened_by_bias(series)
    lows -= resampler.pull(leverages[down]) * weights[down] * values[down]
    highs += resampler.pull(leverages[up]) * weights[up] * (1 - values[up])
    estimate = resampler.between(series, lambda: (lows, highs), leverage=(weights * leverages).max())
    absent = np.count_nonzero(frame.class_leverages == 0)
    return estimate.noted(f"{absent} of {frame.k} classes have no rows") if absent else estimate


def _fully_spread(by_class: Array, leverages: Array, seed: int) -> Array:
    """Restore the variance that resampling hides in small classes, which adds up where there are many.

    Resampling n groups shows (n - 1) / (n + 1) of it. A class of one group shows none, so its distance from
    the other classes stands in.
    """
    values, shown = by_class[0], np.minimum(leverages, _LEVERAGE_OF_TWO_GROUPS)
    errors = (by_class[1:] - values) * np.sqrt((1 + shown) / (1 - shown))
    alone = leverages == 1
    noise = np.random.default_rng([seed, 2]).standard_normal((len(errors), np.count_nonzero(alone)))
    errors[:, alone] += noise * (values[alone] - values.mean())
    return np.vstack([values, values + errors])


def class_aurocs(frame: "Frame") -> Array:
    """Give each class's AUROC, as observed and then resampled; NaN where it has no rows, or has them all.

    Each row is placed among the other side's rows once, and the resamples reweight those placements (DeLong).
    """
    actual = frame.counts.actual
    rest = actual.sum(axis=1, keepdims=True) - actual
    usable = np.flatnonzero((actual[0] > 0) & (rest[0] > 0))
    series = np.full(actual.shape, np.nan)
    if usable.size:
        placed = [_placements(frame, c) for c in usable.tolist()]
        above, below = (frame.resampler.reweighted(np.hstack(side)) for side in zip(*placed, strict=True))
        above, below = above / actual[:, usable], below / rest[:, usable]
        series[:, usable] = above + below - below[0]
    return series


def _placements(frame: "Frame", c: int) -> tuple[Array, Array]:
    column = np.ascontiguousarray(frame.probs[:, c])
    order = column.argsort()
    is_positive = (frame.labels == c)[order]
    positives, negatives = order[is_positive], order[~is_positive]
    high, low, totals = column[positives], column[negatives], frame.resampler.totals
    return totals(share_below(low, high), rows=positives), totals(1 - share_below(high, low), rows=negatives)


_share = partial(Metric, unit="share")
_area = partial(Metric, span=(0, 1), moved_by="model")

METRICS = {
    "balanced_accuracy": _share(
        label="Balanced accuracy",
        meaning="The mean sensitivity of the classes that have rows.",
        over_classes=True,
        overall=balanced_accuracy,
    ),
    "macro_f1": _share(
        label="Macro-F1", meaning="The mean F1 of the classes.", over_classes=True, overall=macro_f1
    ),
    "weighted_f1": _share(
        label="Weighted F1", meaning="The classes' F1, weighted by their rows.", overall=weighted_f1
    ),
    "mcc": Metric(
        label="MCC",
        meaning="The correlation of answers and truth, from -1 to 1.",
        also_called=("Matthews correlation",),
        span=(-1, 1),
        overall=mcc,
    ),
    "macro_auroc": _area(
        label="Macro-AUROC",
        meaning="The mean AUROC of the classes that have rows.",
        over_classes=True,
        overall=macro_auroc,
    ),
    "prevalence": _share(
        label="Share of cases",
        meaning="A class's share of the labels.",
        better=None,
        moved_by=None,
        rate=Rate(lambda frame, c: frame.labels == c, by="each", overall=False),
        by_class=prevalence,
    ),
    "predicted_share": _share(
        label="Share of predictions",
        meaning="A class's share of the answers.",
        better=None,
        needs_labels=False,
        rate=Rate(lambda frame, c: frame.predicted == c, by="each", overall=False),
        by_class=predicted_share,
    ),
    "specificity": _share(
        label="Specificity",
        meaning="Of the cases that are not of a class, the share that is not taken for it.",
        also_called=("true negative rate", "TNR"),
        rate=Rate(
            lambda frame, c: (frame.predicted != c) & frame.predictions.known,
            lambda frame, c: frame.labels != c,
            "no rows of other classes",
            by="each",
            overall=False,
        ),
        by_class=specificity,
    ),
    "f1": _share(
        label="F1",
        meaning="The harmonic mean of a class's sensitivity and precision: high only if both are.",
        by_class=f1,
    ),
    "auroc": _area(
        label="AUROC",
        meaning="The chance that a case of the class scores above a case of another. 0.5 is guessing.",
        also_called=("AUC", "ROC AUC", "c-statistic"),
        by_class=auroc,
    ),
}
