"""What got worse from the source to a target, and how much of it the class mix explains."""

from typing import NamedTuple

import numpy as np

from reliaudit.analyses import Sample
from reliaudit.arrays import Array
from reliaudit.decision import wording
from reliaudit.decision.findings.inquiry import SERIOUS, Answers, Inquiry, severity_of
from reliaudit.decision.verdict import LEVEL
from reliaudit.decision.wording import percent
from reliaudit.metrics.confusion import ratio
from reliaudit.stats import Estimate, independent_difference
from reliaudit.table import CALIBRATED, RAW, Row


class Cause(NamedTuple):
    """A drop in accuracy and its parts. ``expected`` is the source's accuracy at the target's class mix."""

    expected: Estimate
    drop: Estimate
    prevalence: Estimate
    cases: Estimate


_CAUSE_METRICS = (
    "accuracy_at_target_prevalence",
    "accuracy_drop",
    "accuracy_drop[prevalence]",
    "accuracy_drop[cases]",
)


def cause_of_drop(source: Sample, target: Sample, stage: str = CALIBRATED) -> Cause:
    """Reweight the source's classes to the target's frequencies. What that leaves is the cases themselves."""

    def right(sample: Sample) -> Array:
        rows = sample.predictions
        return np.asarray(rows.predicted == rows.labels) if stage == RAW else sample.outcomes.right

    def by_class(sample: Sample) -> tuple[Array, Array]:
        outcomes = sample.outcomes
        return outcomes.resampler.sums(right(sample), outcomes.labels, outcomes.k), outcomes.counts.actual

    source_right, source_rows = by_class(source)
    # Both sides are resampled from one seed. Reversing one's draws makes them independent.
    target_right, target_rows = (np.vstack([sums[:1], sums[:0:-1]]) for sums in by_class(target))
    mix, known = target_rows / target_rows.sum(axis=1, keepdims=True), source_rows[0] > 0
    sensitivity = np.where(known, ratio(source_right, source_rows), ratio(target_right, target_rows))
    expected = (mix * sensitivity).sum(axis=1)
    before, after = source_right.sum(1) / source_rows.sum(1), target_right.sum(1) / target_rows.sum(1)
    resampler = source.outcomes.resampler
    # A source group weighs as its class does: in the target's mix or, for prevalence, in the change of mix.
    leverage, change_leverage = (
        max((weights * source.outcomes.class_leverages).max(), target.outcomes.resampler.leverage)
        for weights in (mix[0], np.abs(mix[0] - source_rows[0] / len(source)))
    )
    note = "" if known[mix[0] > 0].all() else "classes without source rows count under prevalence"
    return Cause(
        resampler.estimate(expected, leverage=leverage).noted(note),
        independent_difference(*(sample.outcomes.rate(right(sample)) for sample in (source, target))),
        resampler.estimate(before - expected, (before[0] - 1, before[0]), change_leverage).noted(note),
        resampler.estimate(expected - after, (-1, 1), leverage).noted(note),
    )


def accuracy_drop(inquiry: Inquiry) -> Answers:
    if not inquiry.sample.labelled:
        return
    raw, cause = (cause_of_drop(inquiry.source, inquiry.sample, stage) for stage in (RAW, CALIBRATED))
    for stage, figures in ((RAW, raw), (CALIBRATED, cause)):
        yield from (Row.of(inquiry.name, stage, *pair) for pair in zip(_CAUSE_METRICS, figures, strict=True))
    if not inquiry.above_noise(cause.drop):
        return
    before, after = inquiry.source.estimate("accuracy"), inquiry.sample.estimate("accuracy")
    severity = severity_of(cause.drop.value, 1 - before.value)
    yield inquiry.finding(
        severity,
        "accuracy_drop",
        f"Accuracy drops from {percent(before.value)} on {inquiry.study.source.name} to "
        f"{percent(after.value)} on {inquiry.name}. "
        f"{'The drop is real, but small.' if severity == 'info' else _blame(cause)}"
        + _beside_a_guess(inquiry),
        f"The drop is {wording.interval(cause.drop)}, on {wording.size(after)}. At this class mix the source "
        f"would score {percent(cause.expected.value)}, so prevalence accounts for "
        f"{wording.interval(cause.prevalence)} and the cases for {wording.interval(cause.cases)}.",
    )


def _blame(cause: Cause) -> str:
    """Put the drop down to one part only where the other's bound leaves it more than half."""
    half = cause.drop.value / 2
    explained = (
        f"{100 * np.clip(cause.prevalence.value, 0, cause.drop.value):.1f} of the {wording.points(2 * half)}"
    )
    if cause.prevalence.bounds(LEVEL)[1] < half:
        return (
            "Most of the drop is not prevalence but the cases themselves: "
            f"the class mix explains {explained}."
        )
    if cause.cases.bounds(LEVEL)[1] < half:
        return f"Most of the drop is prevalence, not harder cases: the class mix explains {explained}."
    return f"The class mix explains about {explained}; the data cannot say whether that is the main cause."


def _beside_a_guess(inquiry: Inquiry) -> str:
    shares = inquiry.sample.outcomes.counts.actual[0] / len(inquiry.sample)
    if shares.max() == 1 or shares.max() < inquiry.sample.estimate("accuracy").value:
        return ""
    return f" Always answering {inquiry.classes[shares.argmax()]} would score {percent(shares.max())} there."


def class_drop(inquiry: Inquiry) -> Answers:
    before, after = (sample.estimate_by_class("sensitivity") for sample in (inquiry.source, inquiry.sample))
    drops = {c: independent_difference(before[c], after[c]) for c in range(len(before))}
    found = [
        c for c, drop in drops.items() if drop.value >= SERIOUS and inquiry.above_noise(drop, len(drops))
    ]
    if not found:
        return
    worst, *others = sorted(found, key=lambda c: -drops[c].value)
    also = wording.joined(
        [f"{inquiry.classes[c]} ({percent(before[c].value)} to {percent(after[c].value)})" for c in others]
    )
    yield inquiry.finding(
        "serious" if drops[worst].value >= 2 * SERIOUS else "warning",
        "class_drop",
        f"On {inquiry.name} the model recognises {percent(after[worst].value)} of {inquiry.classes[worst]} "
        f"cases, down from {percent(before[worst].value)}.{also and f' Sensitivity also falls for {also}.'}",
        f"Sensitivity for {inquiry.classes[worst]} is {wording.rate(after[worst])}: "
        f"a drop of {wording.interval(drops[worst])}.",
    )


def overconfidence(inquiry: Inquiry) -> Answers:
    if not inquiry.sample.labelled:
        return
    before, after = (
        outcomes.resampler.mean(outcomes.confidence - outcomes.right, (-1, 1))
        for outcomes in (inquiry.source.outcomes, inquiry.sample.outcomes)
    )
    if after.value < SERIOUS or not inquiry.above_noise(independent_difference(after, before)):
        return
    accuracy = inquiry.sample.estimate("accuracy").value
    yield inquiry.finding(
        "warning",
        "overconfidence",
        f"On {inquiry.name} the model is overconfident, even after calibration: it claims "
        f"{percent(accuracy + after.value)} on average, and is right {percent(accuracy)} of the time.",
        f"Confidence exceeds accuracy by {wording.interval(after)}, against {wording.points(before.value)} "
        f"on {inquiry.study.source.name}.",
    )
