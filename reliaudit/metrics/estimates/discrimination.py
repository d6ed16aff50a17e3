"""How well the classes are told apart, with intervals."""

import dataclasses

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.metrics.estimates.outcomes import Outcomes
from reliaudit.stats import Estimate
from reliaudit.stats.resampling import rates_from

NO_ROWS = "no rows of this class"


def accuracy(outcomes: Outcomes) -> Estimate:
    return outcomes.resampler.rate(outcomes.right)


def balanced_accuracy(outcomes: Outcomes) -> Estimate:
    return _over_classes(outcomes, outcomes.counts.balanced_accuracy())


def macro_f1(outcomes: Outcomes) -> Estimate:
    return _over_classes(outcomes, outcomes.counts.macro_f1())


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
    # A row of the rarest class moves its own class's AUROC and, if few others are present, theirs too.
    return _over_classes(outcomes, outcomes.class_aurocs[:, usable].mean(axis=1), classes_moved=2)


def prevalence(outcomes: Outcomes) -> list[Estimate]:
    return class_shares(outcomes, outcomes.labels)


def predicted_share(outcomes: Outcomes) -> list[Estimate]:
    return class_shares(outcomes, outcomes.predicted)


def class_shares(outcomes: Outcomes, classes: Array) -> list[Estimate]:
    """Estimate each class's share of ``classes``, which has one entry a row."""
    resampler, k = outcomes.resampler, outcomes.k
    hits, rows = resampler.by_group(1.0, classes, k), np.bincount(resampler.units).astype(float)
    products = ((hits * hits).sum(0), rows @ hits, np.full(k, rows @ rows))
    everyone = np.repeat(resampler.sums(), k, axis=1)
    return rates_from(resampler.sums(None, classes, k), everyone, products, np.full(k, resampler.groups), "")


def sensitivity(outcomes: Outcomes) -> list[Estimate]:
    return outcomes.resampler.rates(outcomes.right, outcomes.labels, outcomes.k, empty=NO_ROWS)


def precision(outcomes: Outcomes) -> list[Estimate]:
    return outcomes.resampler.rates(outcomes.right, outcomes.predicted, outcomes.k, empty="never predicted")


def specificity(outcomes: Outcomes) -> list[Estimate]:
    resampler, k, counts = outcomes.resampler, outcomes.k, outcomes.counts
    size = np.bincount(resampler.units).astype(float)
    # A group's negatives are its size less its own rows, and its true negatives its size less those touched.
    # Expanding the products keeps the matrices sparse, however many classes there are.
    own = resampler.by_group(1.0, outcomes.labels, k)
    touched = own + resampler.by_group(~outcomes.right, outcomes.predicted, k)
    hh, hm, mm = (
        size @ size - size @ first - size @ second + (first * second).sum(0)
        for first, second in ((touched, touched), (touched, own), (own, own))
    )
    negatives = counts.actual.sum(axis=1, keepdims=True) - counts.actual
    groups = resampler.groups - ((own / size[:, None]) > 1 - 1e-9).sum(0)
    true_negatives = negatives - counts.predicted + counts.right
    return rates_from(true_negatives, negatives, (hh, hm, mm), groups, "no rows of other classes")


def f1(outcomes: Outcomes) -> list[Estimate]:
    series = np.where(outcomes.counts.actual[0] > 0, outcomes.counts.f1(), np.nan)
    return _each_class(outcomes, series, outcomes.class_leverages, NO_ROWS)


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


def _over_classes(outcomes: Outcomes, series: Array, classes_moved: int = 1) -> Estimate:
    """Estimate a mean over classes, in which a group of the rarest class weighs most."""
    present = np.count_nonzero(outcomes.class_leverages)
    leverage = outcomes.class_leverages.max() * classes_moved / present
    estimate = outcomes.resampler.estimate(series, leverage=leverage)
    absent = outcomes.k - present
    return estimate.noted(f"{absent} of {outcomes.k} classes have no rows") if absent else estimate
