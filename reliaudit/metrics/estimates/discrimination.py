"""How well the classes are told apart, with intervals."""

import dataclasses

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.metrics.confusion import ratio
from reliaudit.metrics.estimates.outcomes import Outcomes
from reliaudit.stats import Estimate
from reliaudit.stats.resampling import rates_from, widened_by_bias

NO_ROWS = "no rows of this class"
_LEVERAGE_OF_TWO_GROUPS = 0.5


def accuracy(outcomes: Outcomes) -> Estimate:
    return outcomes.resampler.rate(outcomes.right)


def balanced_accuracy(outcomes: Outcomes) -> Estimate:
    counts = outcomes.counts
    return _over_classes(outcomes, ratio(counts.right, counts.actual), counts.actual[0] > 0)


def macro_f1(outcomes: Outcomes) -> Estimate:
    counts = outcomes.counts
    return _over_classes(
        outcomes, counts.f1(), (counts.actual + counts.predicted)[0] > 0, _f1_reach(outcomes)
    )


def weighted_f1(outcomes: Outcomes) -> Estimate:
    return outcomes.resampler.estimate(outcomes.counts.weighted_f1())


def mcc(outcomes: Outcomes) -> Estimate:
    counts = outcomes.counts
    if min(np.count_nonzero(counts.actual[0]), np.count_nonzero(counts.predicted[0])) < 2:
        raise NotAvailable("needs two classes among the labels and two among the predictions")
    outside_largest = 1 - counts.actual[0].max() / outcomes.resampler.n
    return outcomes.resampler.estimate(
        counts.mcc(), (-1, 1), outcomes.resampler.leverage / (2 * outside_largest)
    )


def macro_auroc(outcomes: Outcomes) -> Estimate:
    usable = ~np.isnan(outcomes.class_aurocs[0])
    if not usable.any():
        raise NotAvailable("needs rows of two classes, and only one is present")
    # A class's rows are also among the other classes' negatives.
    rows = outcomes.counts.actual[0]
    weight_as_negative = np.where(usable, ratio(1, rows.sum() - rows), 0)
    reach = 1 + rows * (weight_as_negative.sum() - weight_as_negative)
    return _over_classes(outcomes, outcomes.class_aurocs, usable, reach)


def prevalence(outcomes: Outcomes) -> list[Estimate]:
    return class_shares(outcomes, outcomes.labels)


def predicted_share(outcomes: Outcomes) -> list[Estimate]:
    return class_shares(outcomes, outcomes.predicted)


def class_shares(outcomes: Outcomes, classes: Array) -> list[Estimate]:
    """Estimate each class's share of ``classes``, which has one entry a row."""
    resampler, k = outcomes.resampler, outcomes.k
    shares = resampler.sums(None, classes, k), np.repeat(resampler.sums(), k, axis=1)
    if not resampler.grouped:
        return rates_from(*shares, None, "")
    hits, rows = resampler.by_group(1.0, classes, k), np.bincount(resampler.units).astype(float)
    by_group = [(hits * hits).sum(0), rows @ hits, np.full(k, rows @ rows), np.full(k, resampler.groups)]
    return rates_from(*shares, by_group, "")


def sensitivity(outcomes: Outcomes) -> list[Estimate]:
    return outcomes.resampler.rates(outcomes.right, outcomes.labels, outcomes.k, empty=NO_ROWS)


def precision(outcomes: Outcomes) -> list[Estimate]:
    return outcomes.resampler.rates(outcomes.right, outcomes.predicted, outcomes.k, empty="never predicted")


def specificity(outcomes: Outcomes) -> list[Estimate]:
    counts = outcomes.counts
    negatives = counts.actual.sum(axis=1, keepdims=True) - counts.actual
    by_group = _negatives_by_group(outcomes) if outcomes.resampler.grouped else None
    return rates_from(
        negatives - counts.predicted + counts.right, negatives, by_group, "no rows of other classes"
    )


def _negatives_by_group(outcomes: Outcomes) -> list[Array]:
    resampler, k = outcomes.resampler, outcomes.k
    size = np.bincount(resampler.units).astype(float)
    # A group's negatives are its size less its own rows, and its true negatives its size less those touched.
    # Expanding the products keeps the matrices sparse, however many classes there are.
    own = resampler.by_group(1.0, outcomes.labels, k)
    touched = own + resampler.by_group(~outcomes.right, outcomes.predicted, k)
    products = (
        size @ size - size @ first - size @ second + (first * second).sum(0)
        for first, second in ((touched, touched), (touched, own), (own, own))
    )
    return [*products, resampler.groups - ((own / size[:, None]) > 1 - 1e-9).sum(0)]


def f1(outcomes: Outcomes) -> list[Estimate]:
    series = np.where(outcomes.counts.actual[0] > 0, outcomes.counts.f1(), np.nan)
    return _each_class(outcomes, series, outcomes.class_leverages * _f1_reach(outcomes), NO_ROWS)


def auroc(outcomes: Outcomes) -> list[Estimate]:
    rest = np.maximum(outcomes.resampler.n - outcomes.counts.actual[0], 1)
    leverages = np.maximum(
        outcomes.class_leverages, outcomes.resampler.leverage * outcomes.resampler.n / rest
    )
    return _each_class(outcomes, outcomes.class_aurocs, leverages, "needs rows of this class and of another")


def _each_class(outcomes: Outcomes, series: Array, leverages: Array, reason: str) -> list[Estimate]:
    return [
        Estimate(note=reason)
        if np.isnan(series[0, c])
        else dataclasses.replace(
            outcomes.resampler.estimate(series[:, c], leverage=leverages[c]),
            n=int(outcomes.counts.actual[0, c]),
            groups=int(outcomes.class_groups[c]),
        )
        for c in range(outcomes.k)
    ]


def _f1_reach(outcomes: Outcomes) -> Array:
    """A row moves F1 up to twice as far as sensitivity, where its class is seldom predicted."""
    actual, predicted = outcomes.counts.actual[0], outcomes.counts.predicted[0]
    return np.asarray(np.maximum(ratio(2 * actual, actual + predicted), 1))


def _over_classes(outcomes: Outcomes, by_class: Array, used: Array, reach: Array | None = None) -> Estimate:
    """Estimate a mean over the ``used`` classes. Each bound imagines a group in the class that it moves most.

    ``reach`` is how far a group moves the sum over classes, relative to its class's sensitivity.
    """
    resampler, leverages = outcomes.resampler, outcomes.class_leverages[used]
    weights = (np.ones(outcomes.k) if reach is None else reach)[used] / len(leverages)
    by_class = _fully_spread(by_class[:, used], leverages, resampler.seed)
    series, values = by_class.mean(axis=1), by_class[0]
    down, up = ((weights * leverages * room).argmax() for room in (values, 1 - values))
    lows, highs = widened_by_bias(series)
    lows -= resampler.pull(leverages[down]) * weights[down] * values[down]
    highs += resampler.pull(leverages[up]) * weights[up] * (1 - values[up])
    estimate = resampler.between(series, lambda: (lows, highs), leverage=(weights * leverages).max())
    absent = np.count_nonzero(outcomes.class_leverages == 0)
    return estimate.noted(f"{absent} of {outcomes.k} classes have no rows") if absent else estimate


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
