"""Attributes whose absence gives the label away. A model that sees them scores well for a wrong reason."""

from typing import NamedTuple

import numpy as np

from reliaudit import wording
from reliaudit.arrays import Array
from reliaudit.decision.findings.inquiry import SERIOUS, Answers, Inquiry
from reliaudit.evaluation.slices import MISSING
from reliaudit.stats import Estimate, independent_difference
from reliaudit.stats.binomial import grouped_rate
from reliaudit.table import RAW, Key, Row
from reliaudit.wording import percent

_GIVEAWAY = 0.25


class _Leak(NamedTuple):
    """The share of one class where an attribute is missing, and where it is present."""

    attribute: str
    class_: str
    missing: Estimate
    present: Estimate

    @property
    def gap(self) -> Estimate:
        return independent_difference(self.missing, self.present)

    def least_gap(self, tail: float) -> float:
        low, high = self.gap.bounds(tail)
        return max(low, -high)


def missingness(inquiry: Inquiry) -> Answers:
    masks = {attribute.name: codes == attribute.levels.index(MISSING) for attribute, codes in inquiry.levels}
    leaks = [_strongest(inquiry, name, mask) for name, mask in masks.items() if mask.any() and not mask.all()]
    # With two classes, the second class's test is the first's.
    tests = len(leaks) * (len(inquiry.classes) if len(inquiry.classes) > 2 else 1)
    for leak in leaks:
        note = "the class's share where it is missing, less where it is present; simultaneous interval"
        figures = (leak.gap.value, *leak.gap.bounds(0.025 / tests), leak.gap.n, note)
        yield Row(inquiry.name, RAW, Key("missingness_gap", leak.class_, argument=leak.attribute), *figures)
    found = [
        leak
        for leak in leaks
        if abs(leak.gap.value) >= SERIOUS and leak.least_gap(inquiry.tail / (2 * tests)) > 0
    ]
    if not found:
        return
    worst, *others = sorted(found, key=lambda leak: -leak.least_gap(0.025))
    also = wording.joined([leak.attribute for leak in others], "or")
    gap = independent_difference(*sorted((worst.missing, worst.present), key=lambda share: -share.value))
    tells = "gives the label away" if gap.value >= _GIVEAWAY else "hints at the label"
    yield inquiry.finding(
        "warning",
        "missingness_leak",
        f"On {inquiry.name}, a missing {worst.attribute} {tells}: {percent(worst.missing.value)} of the "
        f"cases without it are {wording.spoken(worst.class_)}, against {percent(worst.present.value)} of "
        "those with it." + (also and f" A missing {also} also leaks it."),
        f"The gap is {wording.interval(gap)}; {worst.attribute} is missing in {wording.size(worst.missing)}. "
        "A model that is given the attribute can learn this leak, and its figures will not hold where "
        "records are kept differently.",
    )


def _strongest(inquiry: Inquiry, attribute: str, missing: Array) -> _Leak:
    """Pick the class whose share differs most, in standard errors, between the rows with and without."""
    rows, k = inquiry.sample.predictions, len(inquiry.classes)
    overall = np.bincount(rows.labels, minlength=k) / len(rows)
    among_missing = np.bincount(rows.labels[missing], minlength=k) / missing.sum()
    c = int((np.abs(among_missing - overall) / np.sqrt(overall * (1 - overall) + 1 / len(rows))).argmax())
    shares = (grouped_rate(rows.labels[side] == c, rows.units[side]) for side in (missing, ~missing))
    return _Leak(attribute, rows.classes[c], *shares)
