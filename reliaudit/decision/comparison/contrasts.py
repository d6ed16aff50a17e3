"""Paired differences: overall, for each class and by slice."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from reliaudit.analyses.paired import paired_difference
from reliaudit.decision.verdict import LEVEL
from reliaudit.errors import InputError
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import Slicer
from reliaudit.stats import Estimate
from reliaudit.table import Key

METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "macro_auroc", "nll", "brier", "ece")
CLASS_METRICS = ("sensitivity", "precision", "auroc")


@dataclass(frozen=True)
class Contrast:
    """One figure of both models. ``winner`` is 0 or 1 where one of them is better beyond chance."""

    metric: str
    first: Estimate
    second: Estimate
    difference: Estimate
    class_: str = ""
    slice: str = ""
    winner: int | None = None

    def judged(self, tail: float) -> "Contrast":
        low, high = self.difference.bounds(tail)
        if not (low > 0 or high < 0):
            return self
        return dataclasses.replace(
            self, winner=int((low > 0) == (built_in_catalogue()[self.metric].better == "higher"))
        )


def contrasts_of(first: Frame, second: Frame, slicer: Slicer, metric: str) -> list[Contrast]:
    """Contrast two samples of the same rows. The deciding metric comes first, and has its own error rate."""
    deciding = _overall(first, second, metric)
    if deciding.difference.missing:
        raise InputError(f"The models cannot be compared on {metric}: it {deciding.difference.note}.")
    others = [_overall(first, second, name) for name in METRICS if name != metric]
    others += _by_class(first, second)
    for name, rows in slicer.slices(first.predictions):
        if not rows.all():
            others.append(
                _overall(first.where(rows), second.where(rows), metric, Key(metric, slice=name).slice_name)
            )
    tested = sum(not contrast.difference.missing for contrast in others)
    return [deciding.judged(LEVEL / 2), *(contrast.judged(LEVEL / 2 / tested) for contrast in others)]


def table_of(contrasts: Sequence[Contrast], names: tuple[str, str]) -> pd.DataFrame:
    """Lay the contrasts out, one to a row."""
    return pd.DataFrame(
        {
            "slice": each.slice,
            "class": each.class_,
            "metric": each.metric,
            "first": each.first.value,
            "second": each.second.value,
            "difference": each.difference.value,
            "low": each.difference.low,
            "high": each.difference.high,
            "n": max(each.first.n, each.second.n),
            "better": "" if each.winner is None else names[each.winner],
            "note": each.difference.note or each.first.note or each.second.note,
        }
        for each in contrasts
    )


def _overall(first: Frame, second: Frame, metric: str, slice_: str = "") -> Contrast:
    difference = paired_difference(second, first, Key(metric))
    return Contrast(metric, first.estimate(metric), second.estimate(metric), difference, slice=slice_)


def _by_class(first: Frame, second: Frame) -> Iterator[Contrast]:
    for metric in CLASS_METRICS:
        estimates = first.estimate_by_class(metric), second.estimate_by_class(metric)
        for class_, one, other in zip(first.predictions.classes, *estimates, strict=True):
            yield Contrast(metric, one, other, first.resampler.paired_difference(other, one), class_)
