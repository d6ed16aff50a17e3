"""The differences beyond noise that the report's sections and the terminal state. They are no findings."""

import itertools

import pandas as pd

from reliaudit.diagnostics.context import (
    Answers,
    FindingContext,
    asked_if,
    by_accuracy,
    compared,
    deployed,
    has_costs,
    has_outside_rows,
    has_source,
    labelled,
)
from reliaudit.evaluation.estimates.benefit import COARSE, Point, curve_classes, decision_curve
from reliaudit.evaluation.mix import in_population
from reliaudit.outcomes import Outcome
from reliaudit.selector import Selector
from reliaudit.stats import Estimate, independent_difference
from reliaudit.table import RAW

DIFFERENCES = ("change", "under_covered", "benefit", "slice_gap", "assumption_fails", "variant")
"""Their codes. Each has a ``side``, which is 1 for above and -1 for below, and a ``stage``."""

_HEADLINE = (
    *("accuracy", "balanced_accuracy", "macro_f1", "ece"),
    *("coverage", "set_size", "accept_rate", "accepted_accuracy"),
)
_ON_ALL_ROWS = ("accuracy", "accept_rate", "accepted_accuracy")
# Of a fine grid's thresholds only these are tested, since neighbours are nearly the same test.
TESTED_THRESHOLDS = {0.01, *COARSE, *(step / 20 for step in range(1, 20))}


@asked_if(has_source, by_accuracy)
def changes(context: FindingContext) -> Answers:
    drops = {
        Selector(name): context.dataset.estimate(f"{name}_drop")
        for name in (*_HEADLINE, *["expected_cost"] * has_costs(context))
    }
    for key in (Selector(name).given(rows="all") for name in _ON_ALL_ROWS if has_outside_rows(context)):
        both = context.both(key)
        drops[key] = independent_difference(both["before"], both["after"])
    drops = {key: drop for key, drop in drops.items() if not drop.missing}
    for key, drop in drops.items():
        if side := _side(drop, context.tail / (2 * len(drops))):
            yield context.difference("change", -side, key)


@asked_if(compared)
def class_mix(context: FindingContext) -> Answers:
    drops = context.dataset.estimate_by_class("prevalence_drop")
    # With two classes, the second class's test is the first's.
    tail = context.tail / (2 * len(drops) if len(drops) > 2 else 2)
    for class_, drop in zip(context.dataset.classes, drops, strict=True):
        if side := _side(drop, tail):
            yield context.difference("change", -side, Selector("prevalence", class_))


@asked_if(deployed, labelled, lambda context: context.study.in_full and bool(curve_classes(context.dataset)))
def benefit(context: FindingContext) -> Answers:
    """Find the runs of thresholds at which the model surely beats both other strategies, or loses to one."""
    dataset = context.dataset
    classes = [dataset.positive] if dataset.k == 2 else curve_classes(dataset)
    curves = {
        (frame.stage, c): [
            point for point in decision_curve(in_population(frame), c) if point.threshold in TESTED_THRESHOLDS
        ]
        for frame in (dataset.stages if dataset.k == 2 else [dataset])
        for c in classes
    }
    # A false win takes one given test to go wrong, and a false loss either of two.
    tail = context.tail / (2 * sum(map(len, curves.values())))

    def side_at(point: Point) -> int:
        return min(_side(point.model, tail), _side(point.gain, tail))

    for (stage, c), points in curves.items():
        for side, run in itertools.groupby(points, side_at):
            thresholds = [point.threshold for point in run]
            if side:
                about, ends = Selector("net_benefit", dataset.classes[c]), [thresholds[0], thresholds[-1]]
                yield context.difference("benefit", side, about, stage=stage, thresholds=ends)


def variant_differences(table: pd.DataFrame) -> Answers:
    """Keep the paired differences in macro-F1 that neither sampling error nor the seeds' spread explains.

    A protocol declares each of these comparisons, so each stands at its own 95%.
    """
    names = [Selector("macro_f1_difference", argument=variant).name for variant in table["variant"].unique()]
    rows = table[table["metric"].isin(names) & (table["stage"] == RAW) & (table["seed"] != "sd")]
    for (variant, dataset), figures in rows.groupby(["variant", "dataset"], sort=False):
        bounds = figures.groupby(figures["seed"] == "mean")[["low", "high"]].mean().dropna()
        if side := int((bounds["low"] > 0).all()) - int((bounds["high"] < 0).all()):
            numbers = {"side": side, "stage": RAW, "run": str(variant)}
            yield Outcome("variant", "info", str(dataset), Selector("macro_f1"), numbers)


def _side(difference: Estimate, tail: float) -> int:
    low, high = difference.bounds(tail)
    return int(low > 0) - int(high < 0)
