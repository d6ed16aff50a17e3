"""What the gate lets through, and what became of the promises of a certificate and of an operating point."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reliaudit.data.labels import UNLABELLED
from reliaudit.diagnostics.context import (
    MATERIAL,
    SERIOUS,
    Answers,
    FindingContext,
    asked_if,
    compared,
    deployed,
    has_outside_rows,
    has_policy,
    has_source,
    labelled,
    severity_of,
)
from reliaudit.evaluation.frame import Frame
from reliaudit.outcomes import Outcome
from reliaudit.selective import CertifiedGate
from reliaudit.selector import Selector
from reliaudit.stats import independent_difference


@asked_if(has_policy, compared, shares=2)
def accepted_errors(context: FindingContext) -> Answers:
    """Compare the accepted errors with the source's: among the accepted, among all cases, and by class.

    Each way can hide a rise that the next one shows.
    """
    yield from _accepted_as_another(context)
    risk, wrong = Selector("selective_risk"), Selector("accepted_wrong_rate")
    keys = (
        [risk, risk.given(rows="all"), wrong.given(rows="all")]
        if has_outside_rows(context)
        else [risk, wrong]
    )
    for key in keys:
        both = context.both(key)
        rise = independent_difference(both["after"], both["before"])
        severity = severity_of(rise.value, both["before"].value)
        if severity == "info" or not context.beyond_noise(rise, 2 * len(keys)):
            continue
        accepted = context.both(key._replace(metric="accept_rate"))
        if key.metric == risk.metric:
            yield context.difference("change", -1, key._replace(metric="accepted_accuracy"))
        yield context.outcome(
            severity,
            key,
            **both,
            accepted=[accepted["before"].value, accepted["after"].value],
            **_commonest_mistake(context.dataset if key.options else context.measured),
        )
        return
    yield from _accepted_errors_by_class(context)


def _accepted_errors_by_class(context: FindingContext) -> Answers:
    keys = [Selector("accepted_wrong_rate", class_) for class_ in context.dataset.classes]
    befores, afters = (each.estimate_by_class(keys[0].metric) for each in (context.source, context.measured))
    rises = dict(zip(keys, map(independent_difference, afters, befores), strict=True))
    found = [
        key
        for key, rise in rises.items()
        if rise.value >= MATERIAL and context.beyond_noise(rise, 2 * len(keys))
    ]
    if worst := max(found, key=lambda key: rises[key].low, default=None):
        yield context.outcome(
            severity_of(rises[worst].value), worst, **context.both(worst), rise=rises[worst]
        )


def _commonest_mistake(frame: Frame) -> dict[str, Any]:
    wrong = frame.accepted & ~frame.right & (frame.labels != UNLABELLED)
    truths, truth = np.unique(frame.predictions.label_names[wrong], return_inverse=True)
    pairs, which = np.unique(truth * frame.k + frame.predicted[wrong], return_inverse=True)
    weights = frame.predictions.weights
    most = np.bincount(which, None if weights is None else weights[wrong]).argmax()
    true, answer = divmod(pairs[most], frame.k)
    return {
        "mistake": [truths[true], frame.classes[answer]],
        "count": (which == most).sum(),
        "mistakes": len(which),
        "weighted": weights is not None,
    }


@asked_if(has_policy, labelled, lambda context: not has_source(context))
def accepted_on_source(context: FindingContext) -> Answers:
    """Count the cases of a class that the gate accepts as another, even where the model is at home.

    A class that the user has singled out is named for any such case. Another must surely have many.
    """
    frame = context.measured
    rates = zip(frame.classes, frame.estimate_by_class("accepted_wrong_rate"), strict=True)
    many = [name for name, rate in rates if rate.bounds(context.tail / frame.k)[0] > SERIOUS]
    return _accepted_as_another(context, many)


def _accepted_as_another(context: FindingContext, many: Sequence[str] = ()) -> Answers:
    """Count them for the worst class that was singled out, or else for the worst of those with ``many``."""
    frame, singled_out = context.measured, _singled_out(context)
    rates = dict(zip(frame.classes, frame.estimate_by_class("accepted_wrong_rate"), strict=True))
    found = [name for name in frame.classes if name in singled_out and rates[name].value > 0]
    if worst := max(found or many, key=lambda name: rates[name].value, default=None):
        wrong = frame.accepted & ~frame.right & (frame.labels == frame.classes.index(worst))
        yield context.outcome(
            "info" if not found else "serious" if worst in many else "warning",
            Selector("accepted_wrong_rate", worst),
            "accepted_on_source",
            figure=rates[worst],
            count=wrong.sum(),
            answer=frame.classes[np.bincount(frame.predicted[wrong]).argmax()],
        )


def _singled_out(context: FindingContext) -> set[str]:
    """Name the classes that a requirement, a threshold, a priority or a higher cost marks as serious."""
    policy, classes = context.study.policy, np.array(context.dataset.classes)
    assert policy is not None
    missing = np.zeros(len(classes)) if policy.costs is None else policy.costs.max(axis=1)
    marks = (context.named, policy.thresholds, policy.triage, classes[missing > missing.min()])
    return {name for names in marks if not set(classes) <= set(names) for name in names}


@asked_if(has_policy, has_source)
def fewer_accepted(context: FindingContext) -> Answers:
    """Count every case, whatever its label: the gate meets them all."""
    both = context.both(key := Selector("accept_rate").given(rows="all"))
    before, after = both["before"], both["after"]
    fall = independent_difference(before, after)
    if fall.value >= max(before.value / 2, SERIOUS) and context.beyond_noise(fall):
        same_rows = (before.n, after.n) == (len(context.source), len(context.measured))
        yield context.difference("change", -1, Selector(key.metric) if same_rows else key)
        yield context.outcome("warning", key, **both, fall=fall)


@asked_if(has_policy, deployed, has_outside_rows)
def accepted_ood(context: FindingContext) -> Answers:
    dataset, rows = context.dataset, context.dataset.predictions
    share = dataset.estimate(key := Selector("accept_rate").given(rows="ood"))
    if share.bounds(context.tail)[0] > SERIOUS:
        names, counts = np.unique(rows.label_names[rows.outside & dataset.accepted], return_counts=True)
        yield context.outcome(
            "warning", key, figure=share, label=names[counts.argmax()], count=counts.max(), total=counts.sum()
        )


def _part(context: FindingContext, name: str) -> Any:
    return context.study.policy and getattr(context.study.policy, name).component


def _speaks_for_the_policy(context: FindingContext) -> bool:
    return context.dataset is context.study.datasets[0]


@asked_if(lambda context: isinstance(_part(context, "gate"), CertifiedGate))
def certified_gate(context: FindingContext) -> Answers:
    gate = _part(context, "gate")
    if _speaks_for_the_policy(context):
        yield _certificate(context, gate)
    has_label = context.dataset.labels != UNLABELLED
    if not (deployed(context) and has_label.any()):
        return
    frame = context.dataset if has_label.all() else context.dataset.where(has_label)
    errors = frame.resampler.rate(gate.errors(frame.labels, frame.predicted, frame.classes), frame.accepted)
    if errors.bounds(context.tail)[0] > gate.max_error:
        about, outside = Selector("selective_risk"), has_outside_rows(context)
        yield context.outcome(
            "serious", about, promise="broken", figure=errors, outside=outside, **gate.terms
        )


def _certificate(context: FindingContext, gate: CertifiedGate) -> Outcome:
    """State the promise, or that there is no valid threshold for it."""
    study = context.study
    assert study.policy is not None
    # Empty for the source of a saved policy, whose name is not known here.
    place = context.name if study.fitting else study.policy.parts_fitted_on["gate"].partition(":")[2]
    # Where a requirement asks the same of the test rows, its status is the one conclusion.
    unmet = [
        check
        for check in context.checks
        if (check.dataset, check.class_, check.about.slice) == (place, "", ())
        and check.metric in ("selective_risk", "accepted_accuracy")
        and check.status != "pass"
    ]
    return context.outcome(
        "info" if gate.valid_ else "warning",
        Selector("selective_risk"),
        promise="none" if not gate.valid_ else "unconfirmed" if unmet else "made",
        test_rows=unmet[0].n if unmet else 0,
        place=place,
        elsewhere=[target.name for target in study.targets if target.name != place],
        saved=not study.fitting,
        note=gate.evidence_,
        **gate.terms,
    )


@asked_if(lambda context: hasattr(_part(context, "rule"), "aims"))
def operating_point(context: FindingContext) -> Answers:
    rule = _part(context, "rule")
    if not rule.valid_:
        if _speaks_for_the_policy(context):
            about = Selector(class_=rule.class_)
            yield context.outcome("serious", about, promise="none", aims=rule.aims, note=rule.note_)
        return
    for aim, promised in rule.aims.items() if deployed(context) else ():
        about, zone = Selector(aim, rule.class_), "rule_out" if aim == "sensitivity" else "rule_in"
        seen = context.dataset.estimate(Selector(f"{zone}_{aim}") if len(rule.aims) > 1 else about)
        if seen.bounds(context.tail / len(rule.aims))[1] < promised:
            yield context.outcome("serious", about, promise="broken", figure=seen, aim=promised)
