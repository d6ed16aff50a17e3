"""What the absence of a finding means: that nothing changed, or that the data are too few to say."""

from collections.abc import Iterator

import numpy as np

from reliaudit import wording
from reliaudit.decision.conclusions import Finding
from reliaudit.decision.findings.inquiry import Inquiry
from reliaudit.wording import percent

# An accuracy, or a change in it, that is not known to within this is not known.
_WIDEST_MARGIN = 0.10
_FEWEST_CLASS_GROUPS = 10


def statements(inquiry: Inquiry, found: list[Finding]) -> Iterator[Finding]:
    name, sample, source = inquiry.name, inquiry.sample, inquiry.study.source
    if not len(sample):
        outside = wording.joined(list(inquiry.dataset.predictions.outside_labels))
        text = f"No case in {name} is of one of the model's classes, so there is no accuracy to measure."
        yield inquiry.finding("info", "no_labels", text, f"Its labels are {outside}.")
    if not sample.labelled:
        return
    accuracy, is_source = sample.estimate("accuracy"), inquiry.dataset is source
    question = accuracy if is_source else inquiry.drop
    evidence = f"Accuracy is {wording.rate(accuracy)} on {name}"
    evidence += (
        "." if is_source else f", and {wording.rate(source.measured.estimate('accuracy'))} on {source.name}."
    )
    dropped = any(finding.kind == "accuracy_drop" for finding in found)
    if (question.high - question.low) / 2 > _WIDEST_MARGIN:
        yield inquiry.finding("info", "too_few", _too_few(inquiry, dropped), evidence)
        return
    if (thin := np.flatnonzero(sample.class_groups < _FEWEST_CLASS_GROUPS)).size:
        names = wording.joined([inquiry.classes[c] for c in thin], "or")
        text = f"The data are too few to say how the model does on {names} in {name}."
        yield inquiry.finding(
            "info", "too_few", text, f"Each has under {_FEWEST_CLASS_GROUPS} labelled groups."
        )
    if not is_source and not dropped:
        yield inquiry.finding("info", "no_change", _no_drop(inquiry), evidence)
    elif not found:
        yield inquiry.finding("info", "no_change", f"Nothing stands out from noise on {name}.", evidence)


def _too_few(inquiry: Inquiry, dropped: bool) -> str:
    if inquiry.dataset is inquiry.study.source:
        accuracy = inquiry.sample.estimate("accuracy")
        return (
            f"The data are too few to say how good the model is on {inquiry.name}: its accuracy could be "
            f"anywhere from {percent(accuracy.low)} to {percent(accuracy.high)}."
        )
    return (
        f"The data are too few to say {'how large the drop is' if dropped else 'whether the model holds up'} "
        f"on {inquiry.name}: the change in accuracy from {inquiry.study.source.name} could be anywhere from "
        f"{-100 * inquiry.drop.high:+.0f} to {-100 * inquiry.drop.low:+.0f} points."
    )


def _no_drop(inquiry: Inquiry) -> str:
    drop, name, source = inquiry.drop, inquiry.name, inquiry.study.source.name
    if drop.high <= 0:
        return f"Accuracy is no lower on {name} than on {source}."
    if drop.low > 0:
        return (
            f"Accuracy may be lower on {name} than on {source}, by up to {wording.points(drop.high)}. Among "
            "the many things that an audit tests, a difference of this size can be noise."
        )
    return f"Accuracy on {name} is within noise of {source}: any drop is at most {wording.points(drop.high)}."
