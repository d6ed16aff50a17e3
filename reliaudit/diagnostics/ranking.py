"""What is asked of a task that is judged by its ranking, in place of the questions on accuracy."""

from reliaudit.diagnostics.context import (
    MATERIAL,
    SERIOUS,
    Answers,
    FindingContext,
    asked_if,
    auroc_of,
    by_ranking,
    compared,
    deployed,
    has_attributes,
    labelled,
    severity_of,
)
from reliaudit.diagnostics.subgroups import limit_missed
from reliaudit.stats import independent_difference

_LEAST_USEFUL_AUROC = 0.6


@asked_if(by_ranking, compared)
def auroc_drop(context: FindingContext) -> Answers:
    both = context.both(key := auroc_of(context.dataset))
    drop = independent_difference(both["before"], both["after"])
    if drop.value >= MATERIAL and context.beyond_noise(drop):
        yield context.outcome(severity_of(drop.value), key, **both, drop=drop)


@asked_if(by_ranking, labelled, deployed)
def poor_ranking(context: FindingContext) -> Answers:
    auroc = context.measured.estimate(key := auroc_of(context.dataset))
    if auroc.bounds(context.tail)[1] < _LEAST_USEFUL_AUROC:
        yield context.outcome("serious", key, "no_skill", figure=auroc)


@asked_if(by_ranking, labelled, has_attributes, deployed)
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
