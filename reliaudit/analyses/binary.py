"""What the reader of a screening or diagnostic study expects: counts, predictive values and curves."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from reliaudit.arrays import in_threads
from reliaudit.errors import NotAvailable, unknown_name
from reliaudit.evaluation.curves import calibration_curve, roc_curve
from reliaudit.evaluation.estimates.benefit import NO_CURVE, curve_classes, decision_curve
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.mix import in_population
from reliaudit.evaluation.study import Study
from reliaudit.selector import Selector
from reliaudit.table import Row

RISK_BARS = 50
_MOST_CLASSES = 20
_OF_EVERY_TASK = ("npv", "observed_expected")
_RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio")
_FITS = ("calibration_slope", "calibration_intercept")
_AT_PREVALENCE = ("precision", "npv", "flagged_share", "missed_share")


def predictive_values(study: Study) -> Iterator[Row]:
    """Give each class's NPV and observed over expected, and what follows from any stated prevalence."""
    for class_ in study.settings.prevalence.keys() - set(study.classes):
        raise unknown_name("class in prevalence:", class_, study.classes)
    for frame in _labelled(study):
        if frame.k <= _MOST_CLASSES:
            yield from frame.class_rows(_OF_EVERY_TASK)
        for class_, share in study.settings.prevalence.items():
            yield from frame.rows(Selector(name, class_).given(prevalence=share) for name in _AT_PREVALENCE)


def binary_task(study: Study) -> Iterator[Row]:
    """For two classes: the 2 x 2 table, and the positive class's ratios and curves."""
    for frame in _labelled(study) if len(study.classes) == 2 else ():
        positive, names = frame.positive, (*_RATIOS, *_FITS) if study.in_full else _RATIOS
        yield from frame.rows([*(Selector(name, frame.classes[positive]) for name in names), "brier_binary"])
        if frame.has_answers:
            yield from _counts(frame)
        if frame.predictions.kind == "top1" or not study.in_full:
            continue
        yield from _roc(frame.measured, positive)
        if not frame.predictions.ranks_only:
            yield from _calibration(frame.measured, positive)


def _labelled(study: Study) -> list[Frame]:
    return [frame for dataset in study.datasets if dataset.labelled for frame in dataset.stages]


def _counts(frame: Frame) -> Iterator[Row]:
    truths = {Selector("answered", class_): frame.labels == c for c, class_ in enumerate(frame.classes)}
    if frame.predictions.outside.any():
        truths[Selector("answered_outside")] = frame.predictions.outside
    for key, rows in truths.items():
        counts = np.bincount(frame.predicted[rows], minlength=2).tolist()
        for answer, count in zip(frame.classes, counts, strict=True):
            yield Row(frame.name, frame.stage, key._replace(argument=answer), count, n=sum(counts))


def _roc(frame: Frame, positive: int) -> Iterator[Row]:
    try:
        points = roc_curve(frame, positive)
    except NotAvailable:  # the AUROC's row has the reason
        return
    for point in points:
        key = Selector("roc_specificity", frame.classes[positive], argument=f"{point.sensitivity:g}")
        yield frame.row(key, point.specificity)
        yield frame.row(key._replace(metric="roc_precision"), point.precision)


def _calibration(frame: Frame, positive: int) -> Iterator[Row]:
    key = Selector("observed_risk", frame.classes[positive])
    try:
        for risk, observed in calibration_curve(frame, positive).items():
            yield frame.row(key._replace(argument=f"{risk:g}"), observed)
    except NotAvailable as reason:
        yield Row(frame.name, frame.stage, key, n=len(frame), note=str(reason))
    bars = np.minimum(frame.lazy_probs[:, positive] * RISK_BARS + 1e-5, RISK_BARS - 1).astype(int)
    for c, class_ in enumerate(frame.classes):
        counts = np.bincount(bars[frame.labels == c], minlength=RISK_BARS).tolist()
        for bar, count in enumerate(counts):
            key = Selector("risk_rows", class_, argument=f"{bar / RISK_BARS:g}")
            yield Row(frame.name, frame.stage, key, count, n=sum(counts))


def net_benefit(study: Study) -> Iterator[Row]:
    """Give each class's net benefit, and that of acting on all, by threshold, at any stated class mix."""
    for dataset in study.datasets if study.in_full else ():
        if not (classes := curve_classes(dataset)):
            yield Row(dataset.name, dataset.stage, Selector("net_benefit"), note=NO_CURVE)
        for frame in dataset.stages:
            population = in_population(frame) if classes else frame
            curves = in_threads(partial(decision_curve, population), classes, len(frame))
            for c, curve in zip(classes, curves, strict=True):
                for point in curve:
                    key = Selector("net_benefit", frame.classes[c], argument=f"{point.threshold:g}")
                    key = key if population is frame else key.given(mix="stated")
                    yield frame.row(key, point.model)
                    yield frame.row(key._replace(metric="net_benefit_all"), point.everyone)
