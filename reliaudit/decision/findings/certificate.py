"""What became of a certified gate's promise."""

from reliaudit import wording
from reliaudit.decision.conclusions import Finding
from reliaudit.decision.findings.inquiry import Answers, Inquiry
from reliaudit.evaluation.study import Study
from reliaudit.selective import CertifiedGate


def certificate(study: Study) -> list[Finding]:
    """State the promise, or that there is no valid threshold for it."""
    gate, source = study.policy.gate.component, study.source.name
    if not isinstance(gate, CertifiedGate):
        return []
    text = (
        f"On cases like those of {source}, the gate is certified for {gate.promise}."
        if gate.valid_
        else f"There is no valid threshold for {gate.promise}, so the certified gate accepts nothing."
    )
    if gate.valid_ and study.targets:
        text += (
            f" That promises nothing for {wording.joined([target.name for target in study.targets], 'or')}."
        )
    return [
        Finding(
            severity="info" if gate.valid_ else "warning",
            kind="certified_gate",
            dataset=source,
            text=text,
            evidence=gate.evidence_,
        )
    ]


def broken_promise(inquiry: Inquiry) -> Answers:
    gate = inquiry.study.policy.gate.component
    if not (isinstance(gate, CertifiedGate) and inquiry.sample.labelled):
        return
    outcomes, classes = inquiry.sample, inquiry.study.classes
    errors = outcomes.resampler.rate(
        gate.errors(outcomes.labels, outcomes.predicted, classes), outcomes.accepted
    )
    if errors.bounds(inquiry.tail)[0] > gate.max_error:
        yield inquiry.finding(
            "serious",
            "certified_gate",
            f"The certified gate's limit does not hold on {inquiry.name}: {wording.percent(errors.value)} of "
            f"the cases that it accepts there are errors, where the limit is {100 * gate.max_error:g}%.",
            f"Errors among accepted cases are {wording.rate(errors)}. The certificate is for {gate.promise}, "
            "on cases like those it was fitted on.",
        )
