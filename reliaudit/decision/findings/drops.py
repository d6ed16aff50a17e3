"""What got worse from the source to a target, and how much of it the class mix explains."""

import numpy as np

from reliaudit import wording
from reliaudit.decision.findings.inquiry import SERIOUS, Answers, Inquiry, severity_of
from reliaudit.decision.verdict import LEVEL
from reliaudit.evaluation.estimates.drops import Cause, cause_of_drop
from reliaudit.stats import independent_difference
from reliaudit.table import Key
from reliaudit.wording import percent

_CAUSE = (
    Key("accuracy_at_target_prevalence"),
    *(Key("accuracy_drop", argument=part) for part in ("", "prevalence", "cases")),
)


def accuracy_drop(inquiry: Inquiry) -> Answers:
    if not inquiry.sample.labelled:
        return
    for frame in inquiry.dataset.stages:
        yield from frame.rows(_CAUSE)
    cause = inquiry.sample.shared(cause_of_drop)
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
    shares = inquiry.sample.counts.actual[0] / len(inquiry.sample)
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
        outcomes.resampler.mean(outcomes.confidence - outcomes.top_right, (-1, 1))
        for outcomes in (inquiry.source, inquiry.sample)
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
