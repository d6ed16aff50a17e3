"""Repairing each target of a study: the advice, all that must be said beside it, and the policy to save."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from reliaudit.data.cases import Progress
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Finding, Outcome, RepairSummary, Severity, Status, overall
from reliaudit.policy import Policy
from reliaudit.policy.policy import CLOSED
from reliaudit.policy.stored import PARTS
from reliaudit.repair.advice import Advice, advise
from reliaudit.repair.curves import Curves, Moved
from reliaudit.repair.fixes.align import Alignment
from reliaudit.repair.fixes.thresholds import aimed_alpha, by_class, usual_alpha
from reliaudit.repair.ladder import Ladder
from reliaudit.repair.rungs import Rungs
from reliaudit.repair.steps import NONE, Step
from reliaudit.repair.task import RepairTask, promised_parts
from reliaudit.requirements import PendingCheck, checks_of, obstacles, suspect_labels
from reliaudit.selector import Selector
from reliaudit.settings import RepairSettings

# A share that moves by less than this, or another figure by less than this part of itself, is not named.
_MATERIAL, _MATERIAL_PART = 0.05, 0.2
_MOST_FIGURES, _MOST_CLASSES = 2, 8

Repaired = tuple[RepairSummary, Policy | None]
"""What to do about one target, not yet in words, and the new policy for it if there is one."""


def repair_targets(
    study: Study, required: Sequence[PendingCheck], settings: RepairSettings, progress: Progress
) -> Iterator[Repaired]:
    """Score the ladder on each target, starting from the study's policy, or from the model as it is."""
    for target in study.targets:
        own = tuple(check for check in required if check.dataset is target and check.pool is None)
        if len(target.measured):
            task = RepairTask(study, target, own, settings, promised_parts(study), _doubt(target, own))
            yield _repaired(task, progress)
        else:
            advice = (Finding.of(Outcome("nothing_to_repair", dataset=target.name)),)
            yield (
                RepairSummary(dataset=target.name, label=study.label, advice=advice, status="inconclusive"),
                None,
            )


def _doubt(target: Frame, required: Sequence[PendingCheck]) -> Outcome | None:
    """Say why no repair could pass on these labels. A requirement that chooses its rows accepts odd ones."""
    chosen = all(check.key.option("rows") for check in required)
    return next(iter(obstacles(target, rows_chosen=chosen)), None)


def _repaired(asked: RepairTask, progress: Progress) -> Repaired:
    ladder, closing = Ladder(asked), []
    while unkept := ladder.unkept_promise():
        usable = 0 if asked.doubt else asked.groups
        closing.append(asked.outcome("gate_closed", "serious", part=unkept[0], why=unkept[1], groups=usable))
        ladder = Ladder(ladder.task.giving_up(unkept[0]))
    task, curves = ladder.task, Curves(ladder, progress)
    advice = advise(curves).adding(*closing)
    if closing:
        advice = _with_closed_gate(ladder, asked, advice)
    step, rungs = advice.step, Rungs(curves, advice.step)
    moved = {} if step is None else curves.moved_by(step)
    policy = _to_save(ladder, step) if step is not None and (step.stack or closing) else None
    first, *reasons = advice.outcomes
    effects = (
        [*_effects(curves, advice, moved)] if step and step.stack and task.groups and not task.doubt else []
    )
    harmed = {each.about.class_: each["after"].value for each in effects if each.code == "class_harmed"}
    outcomes = [
        dataclasses.replace(first, numbers={**first.numbers, "harmed": harmed}),
        *effects,
        *reasons,
        *(_about_policy(asked, ladder, step, policy) if step and policy else ()),
        *_notes(ladder, rungs),
    ]
    summary = RepairSummary(
        dataset=task.target.name,
        label=task.study.label,
        advice=tuple(map(Finding.of, outcomes)),
        points=rungs.points(),
        rungs=rungs.rungs(),
        changes=rungs.changes(moved),
        gain=rungs.gain,
        harm=rungs.harm,
        fix=None if step is None else step.fix,
        labels=None if step is None else step.labels,
        fitting_groups=_fitting_groups(ladder, step) if step and task.study.settings.ids else None,
        status=advice.status,
        checks=advice.checks,
        closed=bool(closing),
        more_groups=next((each["more"] for each in reasons if each.code == "labels_wanted"), None),
        groups=task.groups,
        draws=curves.draws if any(each.labels for each in rungs.scores) else 0,
    )
    return summary, policy


def _with_closed_gate(ladder: Ladder, asked: RepairTask, advice: Advice) -> Advice:
    """Save a policy unless the model needs retraining, and judge the requirements on its gate too."""
    step = NONE if advice.step is None and advice.status != "fail" else advice.step
    checks = advice.checks
    if step is not None and (on_gate := asked.required_of("gate")):
        frame = ladder.held_out(step)
        checks += checks_of([dataclasses.replace(check, dataset=frame) for check in on_gate])
    status: Status = "fail" if "fail" in (advice.status, overall(checks)) else "inconclusive"
    return dataclasses.replace(advice, step=step, checks=checks, status=status)


# The policy to save


def _to_save(ladder: Ladder, step: Step) -> Policy:
    """Mark a step's saved fit as meant for the target, with a record of what each part was fitted on."""
    task, policy = ladder.task, ladder.policy(step)
    if step == NONE and not task.required_of("conformal"):
        policy = ladder.without_stale_parts(policy)
    new = [part for part in PARTS if getattr(policy, part) not in (None, CLOSED, getattr(task.policy, part))]
    rows = [frame.predictions for frame in ladder.saved.fitting(step) if len(frame)]
    policy = policy.refitted(task.place, rows)
    return dataclasses.replace(
        policy,
        fitted_on=task.place,
        parts_fitted_on={**policy.parts_fitted_on, **dict.fromkeys(new, task.place)},
        synthetic=policy.synthetic or task.target.predictions.synthetic,
    )


def _fitting_groups(ladder: Ladder, step: Step) -> dict[str, tuple[str, ...]]:
    """Name the groups that each fix was fitted on. A row without one goes by its id, or its number from 1."""
    rows = ladder.task.target.predictions
    own = np.arange(1, len(rows) + 1).astype(str).astype(object) if rows.ids is None else rows.ids
    names = own if rows.groups is None else np.where(rows.groups == "", own, rows.groups)
    which = np.cumsum([0, *step.sizes]).searchsorted(ladder.saved.places, "right") - 1
    return {
        name: tuple(sorted(set(names[which == at]))) for at, name in enumerate(step.stack) if step.sizes[at]
    }


# What the saved policy does on the groups that it has not seen


def _effects(curves: Curves, advice: Advice, moved: Mapping[Selector, Moved]) -> Iterator[Outcome]:
    """Give what the step gains, how many of each class it finds, and what it costs."""
    ladder, task, step = curves.ladder, curves.ladder.task, advice.step
    assert step is not None
    shown = {key: each for key, each in moved.items() if not each.after.missing}
    if ladder.policy(step).gate is CLOSED:
        shown = {
            key: each for key, each in shown.items() if task.study.catalogue[key.metric].moved_by != "gate"
        }
    by = {key: _improvement(task, key, each) for key, each in shown.items()}
    clear = [key for key in shown if key not in curves.sensitivities and _is_clear(shown[key])]
    aims = sorted((key for key in advice.aims if key in shown), key=lambda key: by[key] < 1)
    gains = list(dict.fromkeys(aims or [key for key in clear if by[key] >= 1]))[:_MOST_FIGURES]
    for key in gains:
        over_draws = {"mean": curves[step].figures[key].value, "draws": curves.draws} if step.labels else {}
        yield task.outcome("repair_gain", "info", key, **shown[key]._asdict(), **over_draws)
    yield from _classes_found(curves, step, moved)
    for key in sorted((key for key in clear if by[key] <= -1 and key not in gains), key=by.__getitem__)[:1]:
        yield task.outcome("repair_price", "info", key, **shown[key]._asdict())


def _improvement(task: RepairTask, key: Selector, moved: Moved) -> float:
    """Give a figure's improvement, where 1 is just worth naming."""
    metric, change = task.study.catalogue.describe(key.metric), moved.after.value - moved.before.value
    unit = _MATERIAL if metric.unit in ("share", "points") else _MATERIAL_PART * abs(moved.before.value)
    if key.metric == "coverage" and moved.after.high >= 1 - usual_alpha(task):
        change = max(change, 0)  # coverage beyond the promise is no loss
    return float(np.nan_to_num({"higher": 1, "lower": -1, None: 0}[metric.better] * change / (unit or 1)))


def _is_clear(moved: Moved) -> bool:
    """Tell whether each figure lies outside the other's interval, as one on a handful of cases does not."""
    return not any(one.low <= other.value <= one.high for one, other in (moved, moved[::-1]))


def _classes_found(curves: Curves, step: Step, moved: Mapping[Selector, Moved]) -> Iterator[Outcome]:
    """Count each class's cases that are found, and warn of a class that is harmed, or is mostly missed."""
    ladder, task = curves.ladder, curves.ladder.task
    found = {key.class_: moved[key] for key in curves.sensitivities if not moved[key].after.missing}
    harms = ladder.harms(step)
    harmed = [harm.class_ for harm in harms if harm.seen]
    weakest = sorted(found, key=lambda name: found[name].after.high)
    missed = [name for name in weakest if found[name].after.value < 0.5]
    first = list(dict.fromkeys([*harmed, *missed, *weakest]))[:_MOST_CLASSES]
    counts = {name: each._asdict() for name, each in found.items() if name in first}
    weighted = ladder.held_out(step).measured.weights is not None
    yield task.outcome("classes_found", classes=counts, others=len(found) - len(counts), weighted=weighted)
    # Where the user has set a limit for a class, meeting it is all that was asked.
    limited = _classes_with_a_limit(task)
    counting = {"weighted": weighted, "label": task.study.label}
    harmed, missed = ([name for name in names if name not in limited] for names in (harmed, missed))
    if harmed:
        before, after = found[harmed[0]]
        severity: Severity = "serious" if after.value < before.value / 2 else "warning"
        numbers = {"before": before, "after": after, "others": harmed[1:], **counting}
        yield task.outcome("class_harmed", severity, Selector("sensitivity", harmed[0]), **numbers)
    if missed := [name for name in missed if name not in harmed[:1]]:
        numbers = {"after": found[missed[0]].after, "others": missed[1:], **counting}
        yield task.outcome("class_missed", "warning", Selector("sensitivity", missed[0]), **numbers)
    if unsure := {harm.class_: harm.before.n for harm in harms if not harm.seen}:
        yield task.outcome("harm_not_ruled_out", cases=unsure)


def _classes_with_a_limit(task: RepairTask) -> set[str]:
    """Name the classes whose sensitivity is required. Of two, that is the other's specificity."""
    limited = set()
    for key in (check.key for check in task.required):
        if key.metric == "sensitivity":
            limited.add(key.class_)
        elif key.metric == "specificity" and task.target.k == 2:
            limited |= set(task.target.classes) - {key.class_}
    return limited


# What else must be known


def _about_policy(asked: RepairTask, ladder: Ladder, step: Step, policy: Policy) -> Iterator[Outcome]:
    task, old = ladder.task, asked.policy
    if "align" in step.stack:
        yield task.outcome("mix_assumed", "warning", mix=policy.assumed_mix)
    sets = bool(old.conformal) and not policy.conformal
    gate = old.gate.name != CLOSED.name and policy.gate is CLOSED and not task.closed
    if sets or gate:
        yield task.outcome("parts_dropped", "warning", sets=sets, gate=gate)
    if policy.rule is not task.policy.rule:
        yield task.outcome("new_rule", rule=policy.rule_terms())
    if policy.head is not None and policy.head.weights is not None:
        yield task.outcome("needs_features", features=len(policy.head.weights))
    if (groups := ladder.plan.parts(step).get("conformal")) is not None:
        alphas = {"alpha": aimed_alpha(task), "usual": usual_alpha(task)}
        yield task.outcome("new_sets", by_class=by_class(task, groups), **alphas)
    yield from (task.outcome("thin_fit", note=note) for note in dict.fromkeys(policy.notes))


def _notes(ladder: Ladder, rungs: Rungs) -> Iterator[Outcome]:
    task, plan = ladder.task, ladder.plan
    for need in dict.fromkeys(plan.untried.values()):
        titles = [title for title, own in plan.untried.items() if own == need]
        asked = task.settings.fixes or Alignment.title in titles
        yield task.outcome("not_tried", "warning" if asked else "info", titles=titles, need=need)
    untried = sorted(set(task.settings.budgets) - {each.labels for each in rungs.scores})
    if task.groups and not task.doubt and untried and "budgets" in task.settings.model_fields_set:
        yield task.outcome("budgets_not_tried", budgets=untried, groups=task.groups)
    if not task.doubt:
        yield from suspect_labels(task.target)[:1]
    if outside := int(task.target.predictions.outside.sum()):
        yield task.outcome("outside_not_repaired", rows=outside)
