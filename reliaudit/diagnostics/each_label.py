"""What is asked of one label among several.

A rare label's accuracy follows how common the label is, so these questions are about its ranking instead.
"""

from collections.abc import Mapping

from reliaudit.diagnostics.context import (
    MATERIAL,
    SERIOUS,
    Answers,
    FindingContext,
    asked_if,
    auroc_of,
    compared,
    deployed,
    has_attributes,
    labelled,
    severity_of,
)
from reliaudit.diagnostics.subgroups import limit_missed
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Outcome, Severity
from reliaudit.selector import Selector
from reliaudit.stats import independent_difference

_LEAST_USEFUL_AUROC = 0.6
_NEXT_TO_NONE = 0.1


def _one_of_several(context: FindingContext) -> bool:
    return context.one_of_several


@asked_if(_one_of_several, compared)
def auroc_drop(context: FindingContext) -> Answers:
    both = context.both(key := auroc_of(context.dataset))
    drop = independent_difference(both["before"], both["after"])
    if drop.value >= MATERIAL and context.beyond_noise(drop):
        yield context.outcome(severity_of(drop.value), key, **both, drop=drop)


@asked_if(_one_of_several, labelled, deployed)
def poor_ranking(context: FindingContext) -> Answers:
    auroc = context.measured.estimate(key := auroc_of(context.dataset))
    if auroc.bounds(context.tail)[1] < _LEAST_USEFUL_AUROC:
        yield context.outcome("serious", key, "no_skill", figure=auroc)


@asked_if(_one_of_several, labelled, has_attributes, deployed)
def worst_ranked_slice(context: FindingContext) -> Answers:
    frame, key = context.measured, auroc_of(context.dataset)
    pairs = {
        levels: (frame.where(~rows).estimate(key), frame.where(rows).estimate(key))
        for levels, rows in frame.slicer.slices(frame.predictions)
        if rows.any() and not rows.all()
    }
    gaps = {levels: independent_difference(*pair) for levels, pair in pairs.items()}
    found = [at for at, gap in gaps.items() if gap.value >= SERIOUS and context.beyond_noise(gap, len(gaps))]
    if levels := max(found, key=lambda at: gaps[at].low, default=None):
        outside, inside = pairs[levels]
        about = key._replace(slice=levels)
        missed = limit_missed(context, about, inside, len(gaps))
        numbers = {"inside": inside, "outside": outside, "searched": len(gaps), "gap": gaps[levels], **missed}
        yield context.outcome("warning", about, "worst_slice", **numbers)


def mostly_missed(studies: Mapping[str, Study], budget: float) -> Answers:
    """Name, once for each dataset, the labels of which surely under half the cases are found."""
    by_dataset = list(zip(*(study.targets or study.datasets for study in studies.values()), strict=True))
    tail = budget / (len(studies) * len(by_dataset))
    for frames in by_dataset:
        found = {
            label: frame.estimate_by_class("sensitivity")[-1]
            for label, frame in zip(studies, frames, strict=True)
        }
        missed = [label for label, share in found.items() if share.bounds(tail)[1] < 0.5]
        if missed:
            shares = {label: found[label].value for label in sorted(missed, key=lambda at: found[at].high)}
            numbers = {"found": shares, "labels": len(found)}
            severity: Severity = "serious" if min(shares.values()) < _NEXT_TO_NONE else "warning"
            yield Outcome("mostly_missed", severity, frames[0].name, Selector("sensitivity"), numbers)
