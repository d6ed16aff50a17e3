"""Subgroups in which the model is weak, and attributes whose absence gives the label away."""

import math
from collections.abc import Callable

import numpy as np

from reliaudit.analyses.policy import promised_alpha
from reliaudit.analyses.subgroups import Slice, leaks_in, worst_slices
from reliaudit.diagnostics.context import (
    SERIOUS,
    Answers,
    FindingContext,
    asked_if,
    by_accuracy,
    deployed,
    has_attributes,
    has_sets,
    labelled,
)
from reliaudit.evaluation.frame import Frame
from reliaudit.selector import Selector
from reliaudit.stats import Estimate, independent_difference
from reliaudit.stats.estimate import TAIL


@asked_if(labelled, has_attributes, by_accuracy)
def worst_slice(context: FindingContext) -> Answers:
    return _worst(context, "accuracy")


@asked_if(labelled, has_attributes, has_sets, by_accuracy)
def slice_coverage(context: FindingContext) -> Answers:
    return _worst(context, "coverage", lambda each: each.inside.high < 1 - promised_alpha(context.study))


def _worst(context: FindingContext, metric: str, matters: Callable[[Slice], bool] = bool) -> Answers:
    slices, searched = context.measured.shared(worst_slices, metric)
    weak = [each for each in slices if context.beyond_noise(each.shortfall, searched)]
    yield from (context.difference("slice_gap", -1, Selector(metric, slice=each.levels)) for each in weak)
    if worst := next((each for each in weak if each.shortfall.value >= SERIOUS and matters(each)), None):
        about = Selector(metric, slice=worst.levels)
        yield context.outcome(
            "warning" if deployed(context) else "info",
            about,
            **limit_missed(context, about, worst.inside, searched),
            inside=worst.inside,
            outside=worst.outside,
            searched=searched,
            mix_explains=_mix_explains(context.measured, metric, worst),
            least_gap=worst.shortfall.bounds(TAIL / searched)[0],
        )


def _mix_explains(frame: Frame, metric: str, weak: Slice) -> bool:
    """Say whether most of a slice's shortfall would go if the other cases had its class mix."""
    rate = frame.catalogue[metric].rate
    assert rate is not None
    hits, inside = rate.hits(frame), frame.slicer.mask(frame.predictions, weak.levels)
    weights = np.ones(len(frame)) if frame.weights is None else frame.weights
    mix, rest, rest_hits = (
        np.bincount(frame.labels, weights * rows, frame.k) for rows in (inside, ~inside, ~inside * hits)
    )
    if not rest[present := mix > 0].all():
        return False
    at_its_mix = np.average(rest_hits[present] / rest[present], weights=mix[present])
    return bool(at_its_mix - weak.inside.value < weak.shortfall.value / 2)


def limit_missed(
    context: FindingContext, about: Selector, inside: Estimate, searched: int
) -> dict[str, float]:
    """Give the limit that all cases together pass, if a subgroup surely misses it."""
    passed = (
        check.limit
        for check in context.checks
        if (check.dataset, check.status, check.metric, check.class_)
        == (context.name, "pass", about.metric, about.class_)
        and not (check.about.slice or check.about.options)
        and check.remarks[0]["at_least"]
    )
    limit = max(passed, default=-math.inf)
    return {"limit": limit} if inside.bounds(TAIL / searched)[1] < limit else {}


@asked_if(labelled, has_attributes)
def missingness_leak(context: FindingContext) -> Answers:
    leaks, tests = context.measured.shared(leaks_in)
    found = [
        leak
        for leak in leaks
        if abs(leak.gap.value) >= SERIOUS and leak.least_gap(context.tail / (2 * tests)) > 0
    ]
    if not found:
        return
    worst, *others = sorted(found, key=lambda leak: -leak.least_gap(TAIL))
    yield context.outcome(
        "warning",
        Selector("prevalence", worst.class_),
        attribute=worst.attribute,
        missing=worst.missing,
        present=worst.present,
        gap=independent_difference(*sorted((worst.missing, worst.present), key=lambda share: -share.value)),
        others=[leak.attribute for leak in others],
    )
