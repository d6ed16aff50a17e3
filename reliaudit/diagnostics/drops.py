"""What got worse from the source to a target, and why: the class mix, the ranking, or only the scores."""

from collections.abc import Sequence
from typing import Any

from reliaudit.diagnostics.context import (
    MATERIAL,
    SERIOUS,
    Answers,
    FindingContext,
    answers_by_rule,
    asked_if,
    auroc_of,
    by_accuracy,
    compared,
    has_costs,
    severity_of,
)
from reliaudit.evaluation.estimates.answers import class_shares
from reliaudit.evaluation.estimates.drops import Cause, cause_of_drop
from reliaudit.outcomes import Outcome
from reliaudit.requirements import LEVEL
from reliaudit.selector import Selector
from reliaudit.stats import independent_difference

_ACCURACY, _COST = Selector("accuracy"), Selector("expected_cost")
# A rise in cost by this share of the source's is serious.
_MUCH_DEARER = 0.25
_MOST_REQUIRED = 5
# The ranking holds if the AUROC is seen to lose less than the first, and cannot well have lost the second.
_SEEN_LOSS, _POSSIBLE_LOSS = 0.03, 0.10
_LEAST_AUROC, _MOST_CLASSES = 0.65, 20


@asked_if(compared, has_costs)
def cost_rise(context: FindingContext) -> Answers:
    both = context.both(_COST)
    if context.beyond_noise(rise := independent_difference(both["after"], both["before"])):
        yield context.difference("change", 1, _COST)
        yield context.outcome(
            "serious" if rise.value >= _MUCH_DEARER * abs(both["before"].value) else "warning",
            _COST,
            **both,
            rise=rise,
            constant=context.measured.estimate("constant_cost").value,
        )


@asked_if(compared, by_accuracy)
def accuracy_drop(context: FindingContext) -> Answers:
    cause, both = context.measured.shared(cause_of_drop), context.both(_ACCURACY)
    if not context.beyond_noise(cause.drop):
        return
    severity = severity_of(cause.drop.value, 1 - both["before"].value)
    yield context.difference("change", -1, _ACCURACY)
    yield context.outcome(
        "info" if has_costs(context) else severity,
        _ACCURACY,
        **both,
        drop=cause.drop,
        expected=cause.expected.value,
        prevalence=cause.prevalence,
        cases=cause.cases,
        cause=_main_cause(cause),
        small=severity == "info",
        costs=has_costs(context),
        **_better_guess(context),
    )


def _main_cause(cause: Cause) -> str:
    """Put the drop down to one part only where the other's bound leaves it more than half."""
    half = cause.drop.value / 2
    if cause.prevalence.bounds(LEVEL)[1] < half:
        return "cases"
    return "prevalence" if cause.cases.bounds(LEVEL)[1] < half else "unknown"


def _better_guess(context: FindingContext) -> dict[str, Any]:
    frame, shares = context.measured, class_shares(context.measured)
    if shares.max() == 1 or shares.max() < frame.estimate(_ACCURACY).value or answers_by_rule(frame):
        return {}
    return {"guess": frame.classes[shares.argmax()], "constant": shares.max()}


@asked_if(compared, lambda context: context.dataset.k <= _MOST_CLASSES)
def scores_shifted(context: FindingContext) -> Answers:
    """Find where one class gained what another lost, while the cases are ranked as well as before."""
    drops = context.measured.estimate_by_class("sensitivity_drop")
    if any(drop.missing for drop in drops):
        return
    loser, winner = (pick(range(len(drops)), key=lambda c: drops[c].value) for pick in (max, min))
    lost, gained = drops[loser], drops[winner]
    tail = context.tail / (2 * len(drops))
    moved = lost.bounds(tail)[0] > 0 or gained.bounds(tail)[1] < 0
    if lost.value < SERIOUS or gained.value > -MATERIAL or not moved:
        return
    ranking = context.both(key := auroc_of(context.dataset))
    loss = independent_difference(ranking["before"], ranking["after"])
    if (
        loss.value < _SEEN_LOSS
        and loss.bounds(LEVEL)[1] < _POSSIBLE_LOSS
        and ranking["after"].value > _LEAST_AUROC
    ):
        classes = [context.dataset.classes[c] for c in (loser, winner)]
        yield context.outcome(
            "serious" if lost.value >= 2 * SERIOUS else "warning",
            key,
            **ranking,
            loss=loss,
            sensitivities=_sensitivities(context, classes),
            binary=context.dataset.k == 2,
        )


def _required(context: FindingContext) -> list[int]:
    """List the classes that a requirement names. ``class=*`` singles none out."""
    named = {check.class_ for check in context.checks}
    chosen = [c for c, class_ in enumerate(context.dataset.classes) if class_ in named]
    return chosen if len(chosen) < context.dataset.k or len(chosen) <= _MOST_REQUIRED else []


# The user has said beforehand that these classes matter, so they get about a third of the budget.
@asked_if(compared, lambda context: bool(_required(context)), shares=12)
def required_class_drop(context: FindingContext) -> Answers:
    for class_ in _dropped(context, _required(context), MATERIAL):
        yield _class_drop(context, class_)


@asked_if(compared)
def class_drop(context: FindingContext) -> Answers:
    required = set(_required(context))
    if found := _dropped(context, [c for c in range(context.dataset.k) if c not in required], SERIOUS):
        yield _class_drop(context, *found)


def _dropped(context: FindingContext, classes: Sequence[int], least: float) -> list[str]:
    """List the classes whose sensitivity surely falls, and by at least so much, the worst first."""
    drops = context.measured.estimate_by_class("sensitivity_drop")
    found = [c for c in classes if drops[c].value >= least and context.beyond_noise(drops[c], len(classes))]
    return [context.dataset.classes[c] for c in sorted(found, key=lambda c: -drops[c].value)]


def _class_drop(context: FindingContext, worst: str, *others: str) -> Outcome:
    key, drop = Selector("sensitivity", worst), context.measured.estimate(Selector("sensitivity_drop", worst))
    return context.outcome(
        "serious" if drop.value >= 2 * SERIOUS else "warning",
        key,
        "class_drop",
        **context.both(key),
        drop=drop,
        others=_sensitivities(context, others),
    )


def _sensitivities(context: FindingContext, classes: Sequence[str]) -> dict[str, list[float]]:
    frames = (context.source, context.measured)
    return {name: [each.estimate(Selector("sensitivity", name)).value for each in frames] for name in classes}
