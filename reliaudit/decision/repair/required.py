"""The cheapest step that meets the requirements, or why there is none.

Each step's saved fit is tested once, on the groups that it was not fitted on. The steps share one 5% chance
of a false PASS (Bonferroni), so the cheapest that passes may be picked by looking at all of them.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from reliaudit import wording
from reliaudit.decision.conclusions import Check, overall
from reliaudit.decision.repair.advice import SAVED_DRAW, Advice, Scores, labelled
from reliaudit.decision.repair.ladder import Ladder
from reliaudit.decision.repair.steps import NONE, Step, labelled_fixes, stage_of, worth_trying
from reliaudit.decision.verdict import judge
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.policy import Policy

# A step that meets the limits in fewer of its draws is cheap only with luck.
_DEPENDABLE = 0.8
_TRADES = {
    **dict.fromkeys(
        ("sensitivity", "specificity", "precision", "f1", "balanced_accuracy", "macro_f1"),
        "Favouring one class at the others' cost is not on the ladder, and may do instead.",
    ),
    **dict.fromkeys(
        ("set_size", "singleton_rate"), "A larger alpha gives smaller sets, at the cost of coverage."
    ),
}


def advise(ladder: Ladder, scores: Scores) -> Advice:
    """Recommend the cheapest step that passes; else say that none can, or that the labels are too few."""
    unrepaired = judge(ladder.study, ladder.claims)
    if overall(unrepaired) == "pass":
        return Advice(
            "No repair is needed: the source policy meets the requirements.", NONE, "pass", unrepaired
        )
    steps, places = worth_trying(list(scores), ladder.claims), ladder.drawn(SAVED_DRAW)
    shaky = {
        step: score.share_meeting(ladder.claims) < _DEPENDABLE or ladder.stretched(step)
        for step, score in scores.items()
    }
    tested = {NONE: unrepaired} if scores[NONE].meets(ladder.claims) else {}
    for step in sorted((step for step in steps if scores[step].meets(ladder.claims)), key=shaky.__getitem__):
        policy = ladder.fit(step, places)
        checks = ladder.judged(policy, np.flatnonzero(places >= step.labels), len(steps))
        if overall(checks) != "pass":
            tested[step] = checks
        elif _passes_on_all(ladder, policy):
            text = (
                f"The cheapest {'' if shaky[step] else 'dependable '}repair shown to meet the requirements "
                f"is {step.described(ladder.unit)}. The saved policy passes on {_scored_on(ladder, step)}."
            )
            return Advice(text, step, "pass", checks)
    if hopeful := {step: more for step, checks in tested.items() if (more := _more_to_pass(ladder, checks))}:
        step = min(hopeful, key=lambda step: (shaky[step], hopeful[step]))
        what = "the source policy" if step == NONE else f"{step.described(ladder.unit)},"
        text = (
            f"The labelled data are too few to tell. The most promising is {what} whose figures on "
            f"{_scored_on(ladder, step)} lie inside the limits, but not beyond doubt. If they stay "
            f"there, about {labelled(ladder, hopeful[step], 'more')} would give a PASS."
        )
        return Advice(text, step, "inconclusive", tested[step], hopeful[step])
    return _without_a_step(ladder, unrepaired, promising=bool(tested))


def _passes_on_all(ladder: Ladder, policy: Policy) -> bool:
    """The rows that a policy was fitted on flatter it. If they undo its PASS, the rest were only easy."""
    return overall(ladder.judged(policy, np.arange(len(ladder.rows)))) == "pass"


def _without_a_step(ladder: Ladder, unrepaired: tuple[Check, ...], promising: bool) -> Advice:
    """Judge each fix at its best: fitted on all the labels, and scored on those same rows."""
    everyone = np.arange(len(ladder.rows))
    fixes = [
        Step(fix)
        for fix in (*(["prior"] if ladder.study.policy.calibrator else []), *labelled_fixes(ladder.rows.kind))
    ]
    outcomes = [unrepaired]
    for step in worth_trying(fixes, ladder.claims):
        policy = ladder.fit(step, everyone) if step.fix == "prior" else ladder.fit_on_all(step.fix)
        outcomes.append(_excused(ladder, policy, ladder.judged(policy, everyone)))
    open_ = [checks for checks in outcomes if overall(checks) != "fail"]
    if not open_ and not promising:
        return Advice(_retrain(ladder, outcomes), status="fail")
    undecided = [check for check in (open_ or outcomes)[-1] if check.status == "inconclusive"]
    text = "The labelled data are too few to tell: no repair passes, but not all are ruled out."
    if stuck := next((check for check in undecided if not check.more_groups), None):
        return Advice(f"{text} At best, for {stuck.requirement}: {stuck.reason}", status="inconclusive")
    # Those figures had every label both to fit and to judge, and a PASS needs separate ones for each.
    more = max([ladder.groups, *(check.more_groups or 0 for check in undecided)])
    text += f" There are {labelled(ladder, ladder.groups)}; expect to need at least {more:,} more."
    return Advice(text, status="inconclusive", more_groups=more)


def _retrain(ladder: Ladder, outcomes: Sequence[Sequence[Check]]) -> str:
    missed = []
    for claim, checks in zip(ladder.claims, zip(*outcomes, strict=True), strict=True):
        if all(check.status == "fail" for check in checks):
            best = (max if claim.requirement.at_least else min)(check.value or 0 for check in checks)
            unit = built_in_catalogue().describe(claim.requirement.metric).unit
            missed.append(f"{claim.text} (at best {wording.figure(best, unit)})")
    text = (
        "No repair meets the requirements: the model needs retraining. Even fitted on all "
        f"{labelled(ladder, ladder.groups)} and scored on those same ones, every fix fails "
        f"{wording.joined(missed) or 'one requirement or another'}."
    )
    failed = (check.metric for checks in outcomes for check in checks if check.status == "fail")
    return " ".join((text, *dict.fromkeys(_TRADES[metric] for metric in failed if metric in _TRADES)))


def _excused(ladder: Ladder, policy: Policy, checks: Sequence[Check]) -> tuple[Check, ...]:
    """Withdraw a FAIL that may come of thresholds which had too few labels, rather than of the model."""
    thresholds = getattr(policy.conformal, "thresholds_", 0.0)
    if np.isfinite(thresholds).all() and getattr(policy.gate, "valid_", True):
        return tuple(checks)
    reason = "Its thresholds had too few labels to be set."
    return tuple(
        dataclasses.replace(check, status="inconclusive", more_groups=ladder.groups, reason=reason)
        if check.status == "fail" and stage_of(claim.requirement.metric) != "calibration"
        else check
        for claim, check in zip(ladder.claims, checks, strict=True)
    )


def _more_to_pass(ladder: Ladder, checks: Sequence[Check]) -> int | None:
    """Count the further groups that would turn these checks into a PASS, if more groups could."""
    needed = []
    for claim, check in zip(ladder.claims, checks, strict=True):
        if check.status != "pass":
            if check.value is None or (check.value >= check.limit) != claim.requirement.at_least:
                return None
            needed.append(check.more_groups or 0)
    return max(needed) if all(needed) else None


def _scored_on(ladder: Ladder, step: Step) -> str:
    if not step.labels:
        return f"all {labelled(ladder, ladder.groups)}"
    return f"the {wording.counted(ladder.groups - step.labels, ladder.unit)} that it was not fitted on"
