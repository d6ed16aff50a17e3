"""The model against guesses that never look at the case, by the yardstick that its rule aims at."""

import numpy as np

from reliaudit.analyses.performance import entropy
from reliaudit.diagnostics.context import (
    MATERIAL,
    Answers,
    FindingContext,
    answers_by_rule,
    asked_if,
    by_accuracy,
    deployed,
    has_costs,
    labelled,
)
from reliaudit.evaluation.estimates.answers import class_shares, commonest_class, costs_of, row_costs
from reliaudit.evaluation.estimates.benefit import curve_classes
from reliaudit.evaluation.frame import Frame
from reliaudit.metrics.calibration import row_nll
from reliaudit.selector import Selector
from reliaudit.stats import Estimate

# The share of a constant guess's errors that a model must be able to avoid, or it is little better.
_LITTLE_BETTER = 0.2


@asked_if(labelled, by_accuracy)
def no_skill(context: FindingContext) -> Answers:
    """The finding's metric says by which yardstick. It has none where all scores are the same."""
    frame = context.measured
    seen = int(np.count_nonzero(class_shares(frame)))
    if seen < 2:
        return  # nothing beats the constant on a dataset of one class, and that says nothing about the model
    if _same_scores(frame):
        yield context.outcome("serious", Selector(), rows=len(frame))
    else:
        judge = _by_cost if has_costs(context) else _by_class if answers_by_rule(frame) else _by_accuracy
        # The guess was picked on these rows, as the best of those seen.
        yield from list(judge(context, context.tail / (2 * seen))) or _by_probabilities(context)


def _same_scores(frame: Frame) -> bool:
    rows = frame.predictions
    answers = rows.predicted if rows.answers is None else rows.answers
    return len(rows) > 2 and bool((rows.scores == rows.scores[0]).all() and np.ptp(answers) == 0)


def _by_accuracy(context: FindingContext, tail: float) -> Answers:
    frame = context.measured
    commonest, constant = commonest_class(frame), frame.estimate("accuracy_no_skill").value
    lead = frame.resampler.mean(frame.right - (frame.labels == commonest).astype(float), (-1, 1))
    largest_lead = lead.bounds(tail)[1]
    loses = lead.value <= -MATERIAL and largest_lead < 0
    if not (loses or largest_lead < _LITTLE_BETTER * (1 - constant)):
        return
    balanced, chance = _balanced(frame)
    finds_rare_classes = balanced.low > (1 + chance) / 2
    yield context.outcome(
        "serious" if loses and not finds_rare_classes else "warning",
        Selector("accuracy"),
        figure=frame.estimate("accuracy"),
        guess=frame.classes[commonest],
        constant=constant,
        lead=lead,
        loses=loses,
        finds_rare_classes=finds_rare_classes,
        **_losses(context),
    )


def _by_class(context: FindingContext, tail: float) -> Answers:
    balanced, chance = _balanced(context.measured)
    if balanced.bounds(tail)[1] < chance + _LITTLE_BETTER * (1 - chance):
        about = Selector("balanced_accuracy")
        yield context.outcome("warning", about, figure=balanced, constant=chance, **_losses(context))


def _by_cost(context: FindingContext, tail: float) -> Answers:
    frame, costs = context.measured, costs_of(context.measured)
    always = class_shares(frame) @ costs
    best, reach = int(always.argmin()), float(np.ptp(costs))
    saving = frame.resampler.mean(costs[frame.labels, best] - row_costs(frame), (-reach, reach))
    avoidable = always[best] - class_shares(frame) @ costs.min(axis=1)
    if (largest := saving.bounds(tail)[1]) < _LITTLE_BETTER * avoidable:
        yield context.outcome(
            "serious" if largest < 0 else "warning",
            Selector("expected_cost"),
            figure=frame.estimate("expected_cost"),
            guess=frame.classes[best],
            constant=always[best],
            lead=saving,
            loses=largest < 0,
        )


def _by_probabilities(context: FindingContext) -> Answers:
    if losses := _losses(context):
        yield context.outcome("warning", Selector("nll"), figure=context.measured.estimate("nll"), **losses)


def _losses(context: FindingContext) -> dict[str, float]:
    """Give the model's loss and that of the class frequencies, if the model's is surely the higher."""
    frame = context.measured
    nll, constant = frame.estimate("nll").value, entropy(class_shares(frame))
    worse = nll > constant + MATERIAL and context.beyond_noise(_excess_nll(frame), 2)
    return {"nll": nll, "constant_nll": constant} if worse else {}


def _balanced(frame: Frame) -> tuple[Estimate, float]:
    """Give the balanced accuracy, and that of any constant guess."""
    return frame.estimate("balanced_accuracy"), 1 / int(np.count_nonzero(class_shares(frame)))


def _excess_nll(frame: Frame) -> Estimate:
    """Estimate the model's loss less that of the class frequencies in each row's other groups."""
    units, labels = frame.predictions.units, frame.labels
    weights = np.ones(len(frame)) if frame.weights is None else frame.weights / frame.weights.mean()
    cell = np.unique(units * frame.k + labels, return_inverse=True)[1]
    same_class = np.bincount(labels, weights)[labels] - np.bincount(cell, weights)[cell]
    others = weights.sum() - np.bincount(units, weights)[units]
    excess = row_nll(frame.lazy_probs, labels) + np.log((same_class + 0.5) / (others + frame.k / 2))
    return frame.resampler.mean(excess, (min(excess.min(), -1), max(excess.max(), 1)))


@asked_if(labelled, deployed, lambda context: context.dataset.k == 2 and bool(curve_classes(context.dataset)))
def harmful_threshold(context: FindingContext) -> Answers:
    """Set the net benefit at the threshold in use against acting on everyone, and on no one."""
    dataset, policy = context.dataset, context.dataset.policy
    name = dataset.classes[dataset.positive]
    if policy is None or policy.rule_for(dataset.predictions).name == "own_answers":
        return
    threshold = policy.thresholds.get(name, 0.5 if policy.rule.name == "argmax" else 0)
    if not 0 < threshold < 1:
        return
    key = Selector("net_benefit", name, argument=repr(float(threshold)))
    key = key.given(mix="stated") if dataset.settings.prevalence else key
    benefit, gain = (dataset.estimate(key._replace(metric=each)) for each in (key.metric, "net_benefit_gain"))
    rival, lead = min({"everyone": gain, "no one": benefit}.items(), key=lambda each: each[1].value)
    if lead.bounds(context.tail / 2)[1] < 0:
        about = Selector(key.metric, name)
        yield context.outcome("serious", about, threshold=threshold, figure=benefit, rival=rival, lead=lead)
