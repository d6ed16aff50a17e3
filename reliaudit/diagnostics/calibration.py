"""Whether the probabilities and sets can be taken at their word, and what calibrating did to the answers."""

import numpy as np

from reliaudit.analyses.policy import chance_band, independent_sizes, promised_alpha, promised_by_class
from reliaudit.diagnostics.context import (
    MATERIAL,
    SERIOUS,
    Answers,
    FindingContext,
    answers_by_rule,
    asked_if,
    by_accuracy,
    compared,
    deployed,
    has_policy,
    has_sets,
    labelled,
    severity_of,
)
from reliaudit.diagnostics.labels import outputs_shifted
from reliaudit.evaluation.frame import Frame
from reliaudit.outcomes import Check, Outcome, Severity
from reliaudit.requirements import model_parts
from reliaudit.selector import Selector
from reliaudit.stats import Estimate, independent_difference

# Risks that add up to within this factor of the positives are of no concern.
_NEAR_ENOUGH = 1.25
# With two classes, answers that all move one way need no test for their direction: only enough to count.
_FEWEST_MOVED = 5


@asked_if(labelled, deployed, by_accuracy)
def overconfidence(context: FindingContext) -> Answers:
    """Set confidence against the accuracy of the likeliest class. With a source, the gap must have grown."""
    frame, policy = context.measured, context.study.policy
    claimed = frame.estimate("mean_confidence").value
    excess = gap = _confidence_gap(frame)
    against = {}
    if compared(context):
        before = _confidence_gap(context.source)
        excess = independent_difference(gap, before)
        against = {"source": context.source.name, "before": before}
    if np.isnan(claimed) or gap.value < SERIOUS or not context.beyond_noise(excess):
        return
    yield context.outcome(
        "warning",
        Selector("mean_confidence"),
        claimed=claimed,
        gap=gap,
        calibrated=bool(policy and policy.calibrator and policy.calibrator.name != "none"),
        by_rule=answers_by_rule(frame),
        **against,
    )


def _confidence_gap(frame: Frame) -> Estimate:
    return frame.resampler.mean(frame.confidence - frame.top_right, (-1, 1))


@asked_if(labelled, deployed, lambda context: context.dataset.k == 2)
def risks_off(context: FindingContext) -> Answers:
    frame = context.measured
    ratio = frame.estimate(key := Selector("observed_expected", frame.classes[frame.positive]))
    low, high = ratio.bounds(context.tail / 2)
    if (low > 1 and ratio.value > _NEAR_ENOUGH) or (high < 1 and ratio.value < 1 / _NEAR_ENOUGH):
        yield context.outcome("warning", Selector(key.metric), positive=key.class_, ratio=ratio)


@asked_if(has_sets, labelled, deployed)
def under_coverage(context: FindingContext) -> Answers:
    """Test coverage, in each class and overall.

    A threshold fitted on few rows under-covers by luck, even on the source. So unless the dataset is shown to
    differ from the source, coverage must also lie below the chance band. A saved policy has no such excuse:
    it is judged as it stands.
    """
    frame, study, k = context.measured, context.study, context.dataset.k
    alpha, by_class = promised_alpha(study), promised_by_class(study)
    estimates = [*frame.estimate_by_class("coverage"), frame.estimate("coverage")]
    tail = context.tail / len(estimates)
    differs = outputs_shifted(context) or (
        compared(context) and context.beyond_noise(frame.estimate("accuracy_drop"))
    )
    short = [
        index
        for index, estimate in enumerate(estimates)
        if estimate.value <= 1 - alpha - MATERIAL and estimate.bounds(tail)[1] < 1 - alpha
    ]
    if short and study.fitting and not differs:
        fitted, tested = independent_sizes(study, frame)
        short = [i for i in short if estimates[i].value < chance_band(fitted[i], tested[i], alpha, tail)[0]]
    if not short:
        return
    names = (*frame.classes, "")
    yield from (context.difference("under_covered", -1, Selector("coverage", names[i])) for i in short)
    worst, *others = sorted((c for c in short if c < k), key=lambda c: estimates[c].high) or [k]
    unpromised = not (by_class or differs or k in short)
    yield context.outcome(
        "info" if unpromised else severity_of(1 - alpha - estimates[worst].value),
        Selector("coverage", names[worst]),
        figure=estimates[worst],
        overall=estimates[k].value,
        aim=1 - alpha,
        by_class=by_class,
        others=[names[c] for c in others],
    )


@asked_if(has_policy, labelled, lambda context: deployed(context) or bool(context.checks))
def stage_differs(context: FindingContext) -> Answers:
    """Find where the model under the policy is another model than the one that was handed in."""
    if differing := [check for check in context.checks if check.other_status not in (None, check.status)]:
        differing.sort(key=lambda check: (check.status != "pass", check.other_status != "fail"))
        yield _other_status(context, *differing)
    yield from _moved_sensitivity(context)


def _other_status(context: FindingContext, check: Check, *others: Check) -> Outcome:
    metric = context.study.catalogue[check.metric]
    severity: Severity = "info"
    if check.status == "pass":
        severity = "serious" if check.other_status == "fail" and metric.moved_by == "rule" else "warning"
    return context.outcome(
        severity,
        Selector(check.metric, check.class_),
        requirement=check.requirement,
        stage=check.stage,
        statuses=[check.status, check.other_status],
        values=[check.value, check.other_value],
        model=model_parts(context.dataset),
        others=[each.requirement for each in others],
    )


def _moved_sensitivity(context: FindingContext) -> Answers:
    frame, raw, policy = context.measured, context.dataset.raw.measured, context.study.policy
    before, after = (each.estimate_by_class("sensitivity") for each in (raw, frame))
    lost, gained = (
        np.bincount(frame.labels[moved], minlength=frame.k)
        for moved in (raw.right & ~frame.right, frame.right & ~raw.right)
    )
    changes = {}
    for c in range(frame.k):
        if not abs(after[c].value - before[c].value) >= SERIOUS:
            continue
        change = frame.resampler.paired_difference(after[c], before[c])
        low, high = change.bounds(context.tail / (2 * frame.k))
        one_way = frame.k == 2 and not min(lost[c], gained[c]) and max(lost[c], gained[c]) >= _FEWEST_MOVED
        if low > 0 or high < 0 or (one_way and abs(change.value) >= 2 * SERIOUS):
            changes[c] = change.value
    if not changes:
        return
    worst, *others = sorted(changes, key=changes.__getitem__)
    fall = -changes[worst]
    chosen = policy is not None and policy.parts_fitted_on.get("rule") != "stated"
    yield context.outcome(
        "info" if fall < 0 or chosen else "serious" if fall >= 2 * SERIOUS else "warning",
        Selector("sensitivity", frame.classes[worst]),
        "sensitivity_moved",
        before=before[worst],
        after=after[worst],
        lost=lost[worst],
        gained=gained[worst],
        chosen=chosen,
        model=model_parts(frame),
        others={frame.classes[c]: [before[c].value, after[c].value] for c in others},
    )
