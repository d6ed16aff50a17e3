"""What the gate lets through that it should not, and what it no longer lets through."""

import numpy as np

from reliaudit import wording
from reliaudit.decision.findings.inquiry import MATERIAL, SERIOUS, Answers, Inquiry, severity_of
from reliaudit.stats import independent_difference
from reliaudit.stats.binomial import grouped_rate
from reliaudit.wording import percent


def accepted_errors(inquiry: Inquiry) -> Answers:
    """Compare the accepted errors with the source's, and by class too: the class mix can hide a rise."""
    before, after = (sample.estimate("selective_risk") for sample in (inquiry.source, inquiry.sample))
    rise, source = independent_difference(after, before), inquiry.study.source.name
    if inquiry.above_noise(rise, 2) and (severity := severity_of(rise.value, before.value)) != "info":
        yield inquiry.finding(
            severity,
            "accepted_errors",
            f"Of the cases that the gate accepts on {inquiry.name}, {percent(after.value)} are wrong, "
            f"against {percent(before.value)} on {source}. {_commonest_mistake(inquiry)}",
            f"Errors among accepted cases are {wording.rate(after)}. The gate accepts "
            f"{percent(inquiry.sample.estimate('accept_rate').value)} of cases, against "
            f"{percent(inquiry.source.estimate('accept_rate').value)} on {source}.",
        )
        return
    befores, afters = (s.estimate_by_class("accepted_wrong_rate") for s in (inquiry.source, inquiry.sample))
    rises = [independent_difference(*pair) for pair in zip(afters, befores, strict=True)]
    found = [
        c
        for c, rise in enumerate(rises)
        if rise.value >= MATERIAL and inquiry.above_noise(rise, 2 * len(rises))
    ]
    if found:
        worst = max(found, key=lambda c: rises[c].low)
        yield inquiry.finding(
            severity_of(rises[worst].value),
            "accepted_errors",
            f"On {inquiry.name}, {percent(afters[worst].value)} of {inquiry.classes[worst]} cases are "
            f"accepted as another class, against {percent(befores[worst].value)} on {source}.",
            f"The share is {wording.rate(afters[worst])}: a rise of {wording.interval(rises[worst])}.",
        )


def _commonest_mistake(inquiry: Inquiry) -> str:
    outcomes = inquiry.sample
    wrong = outcomes.accepted & ~outcomes.right
    pairs, counts = np.unique((outcomes.labels * outcomes.k + outcomes.predicted)[wrong], return_counts=True)
    true, predicted = (inquiry.classes[c] for c in divmod(int(pairs[counts.argmax()]), outcomes.k))
    return f"The commonest mistake is {true} accepted as {predicted} ({counts.max():,} of {counts.sum():,})."


def fewer_accepted(inquiry: Inquiry) -> Answers:
    before, after = (sample.estimate("accept_rate") for sample in (inquiry.source, inquiry.sample))
    fall = independent_difference(before, after)
    if fall.value >= max(before.value / 2, SERIOUS) and inquiry.above_noise(fall):
        yield inquiry.finding(
            "warning",
            "fewer_accepted",
            f"On {inquiry.name} the gate accepts only {percent(after.value)} of cases, against "
            f"{percent(before.value)} on {inquiry.study.source.name}. The rest are left to a person.",
            f"The share accepted is {wording.rate(after)}: a fall of {wording.interval(fall)}.",
        )


def accepted_ood(inquiry: Inquiry) -> Answers:
    rows = inquiry.dataset.predictions
    if not rows.outside.any():
        return
    accepted = inquiry.dataset.accepted
    share = grouped_rate(accepted[rows.outside], rows.units[rows.outside])
    if share.bounds(inquiry.tail)[0] > SERIOUS:
        names, counts = np.unique(rows.label_names[rows.outside & accepted], return_counts=True)
        yield inquiry.finding(
            "warning",
            "accepted_ood",
            f"On {inquiry.name} the gate accepts {percent(share.value)} of the cases that belong to none of "
            "the model's classes. Each of these is a wrong answer that no other figure counts.",
            f"The share is {wording.rate(share)}. Most often they are {names[counts.argmax()]} "
            f"({counts.max():,} of {counts.sum():,}).",
        )
