"""Fixes that set thresholds anew: those of the answers, of the conformal sets and of the gate."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.frame import Frame
from reliaudit.plugins.state import Named
from reliaudit.policy import Decisions, Policy
from reliaudit.policy.caveats import remarks_of
from reliaudit.policy.fitting import GROUPS_PER_CLASS, Notes, fit_conformal, fit_gate, median_class_groups
from reliaudit.policy.policy import CLOSED
from reliaudit.repair.fixes.interface import ReadsScores, RepairParts, noted
from reliaudit.repair.task import RepairTask
from reliaudit.requirements import PendingCheck
from reliaudit.rules import Threshold
from reliaudit.selective import QuantileGate
from reliaudit.settings import Choice
from reliaudit.stats import Estimate

_MOST_CLASSES = 10
_LEAST_KEPT = 0.75
# Candidates lie at these quantiles of the class's own cases, and of the others, from the far end.
_QUANTILES = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 0.9])
# Sets that promise just the limit fall short of it half the time, so they may miss only this much of it.
_ALLOWED_MISSES = 2 / 3
_LEAST_ALPHA = 0.001
_SHARES = np.arange(1, 21) / 20
# A setting this far inside its limits, on its own rows, is likely to pass on others.
_TAIL = 0.01
_RESAMPLES = 100

_Setting = TypeVar("_Setting")


class MovedThreshold(ReadsScores):
    """Choose the operating point again, or else move thresholds no further than the requirements need."""

    title, part, share = "a new decision threshold", "rule", 2

    def helps(self, task: RepairTask) -> bool:
        return "rule" in task.promised or bool(task.required_of("rule") and _classes(task))

    def check(self, task: RepairTask) -> None:
        super().check(task)
        if "rule" not in task.promised and len(_classes(task)) > _MOST_CLASSES:
            raise NotAvailable(f"needs requirements on no more than {_MOST_CLASSES} classes")

    def fit(self, policy: Policy, parts: RepairParts) -> Policy:
        task = parts.task
        if "rule" in task.promised:
            return parts.with_rule(policy, policy.rule.name, **policy.rule.settings)
        own, chosen = parts.frame.under(policy), policy.thresholds
        for name in _classes(task):
            tried = [chosen, *({**chosen, name: at} for at in _candidates(own.measured, name))]
            if task.met_by_guessing:
                tried = [each for each in tried if _keeps_most(own.measured, parts.frame.measured, each)] or [
                    chosen
                ]
            chosen = _first_with_room(tried, _decided, own, task.required_of("rule"))
        return parts.with_rule(policy, "threshold", at=chosen) if chosen != policy.thresholds else policy


def _classes(task: RepairTask) -> list[str]:
    """Name the classes to set thresholds for. One threshold does for two classes."""
    if task.target.k == 2:
        return [next(iter(task.policy.thresholds), task.target.classes[1])]
    return list(dict.fromkeys(check.key.class_ for check in task.required_of("rule") if check.key.class_))


def _scores(frame: Frame) -> Array:
    return np.asarray(frame.predictions.scores if frame.predictions.ranks_only else frame.decided.probs)


def _candidates(own: Frame, name: str) -> list[float]:
    """List thresholds for a class, those that change the fewest answers first."""
    column = own.classes.index(name)
    scores, is_it = _scores(own)[:, column].astype(np.float64), own.labels == column
    ordered = np.unique(scores)
    edges = [
        np.quantile(scores[side], quantiles, method="nearest")
        for side, quantiles in ((is_it, _QUANTILES), (~is_it, 1 - _QUANTILES))
        if side.any()
    ]
    at = ordered.searchsorted(np.concatenate(edges))
    # Just under one of the class's own cases, and just over one of the others.
    above = np.r_[
        np.zeros(len(_QUANTILES) * is_it.any(), int), np.ones(len(_QUANTILES) * (~is_it).any(), int)
    ]
    gaps = np.unique((at + above).clip(1, len(ordered) - 1))
    cuts = (ordered[gaps - 1] + ordered[gaps]) / 2
    changed = np.abs((scores[:, None] >= cuts).sum(axis=0) - np.sum(own.predicted == column))
    return [float(cut) for cut in cuts[np.argsort(changed, kind="stable")]]


def _keeps_most(own: Frame, before: Frame, thresholds: Mapping[str, float]) -> bool:
    """Tell whether these thresholds still find most of what was found of each class."""
    right = _decided(own, thresholds).predicted == own.labels
    found, was = (np.bincount(own.labels, each, own.k) for each in (right, before.right))
    return bool((found >= _LEAST_KEPT * was).all())


def _decided(frame: Frame, thresholds: Mapping[str, float]) -> Decisions:
    assert frame.policy is not None
    if thresholds == frame.policy.thresholds:
        return frame.decided
    answers = Threshold(at=thresholds).bind(frame.classes).choose(_scores(frame))
    return dataclasses.replace(frame.decided, predicted=answers)


class NewConformalThresholds(ReadsScores):
    """Fit the policy's conformal method on the target, aiming above any required coverage."""

    title, part, share = "new conformal thresholds", "conformal", 2

    def helps(self, task: RepairTask) -> bool:
        return bool(task.policy.conformal or task.required_of("conformal", "gate"))

    def fit(self, policy: Policy, parts: RepairParts) -> Policy:
        task, old = parts.task, policy.conformal
        assert policy.calibrator is not None
        alpha, groups = aimed_alpha(task), int(parts.rows.units.max()) + 1
        settings = {"name": old.name if old else "lac", **(old.settings if old else {}), "alpha": alpha}
        settings.pop("label_weights", None)  # they stood in for the target labels that are now at hand
        if not _method_was_named(task):
            settings["by"] = "class" if by_class(task, groups) else None
        choice, registry = Choice.model_validate(settings), task.study.registry
        conformal = fit_conformal(choice, alpha, policy.calibrator, parts.rows, registry, policy.head)
        return dataclasses.replace(policy, conformal=conformal)


def _method_was_named(task: RepairTask) -> bool:
    """Tell whether the user chose the conformal method. In a saved policy, any but the default shows so."""
    conformal = task.policy.conformal
    return bool(conformal and (task.study.policy_settings.conformal or conformal.name != "lac"))


def usual_alpha(task: RepairTask) -> float:
    settings = task.policy.conformal.settings if task.policy.conformal else {}
    return float(settings.get("alpha", task.study.policy_settings.alpha))


def aimed_alpha(task: RepairTask) -> float:
    """Lower alpha as far as the requirements on coverage need."""
    limits = [
        c.requirement.limit for c in task.required if c.key.metric == "coverage" and c.requirement.at_least
    ]
    aims = (max(round((1 - limit) * _ALLOWED_MISSES, 4), _LEAST_ALPHA) for limit in limits)
    return min([usual_alpha(task), *aims])


def by_class(task: RepairTask, groups: int) -> bool:
    """Tell whether new conformal thresholds from so many groups are set for each class."""
    if task.policy.conformal and _method_was_named(task):
        return bool(task.policy.conformal.settings.get("by", "class") == "class")
    asked = any(check.key.metric == "coverage" and check.key.class_ for check in task.required)
    return asked or _enough_for_each_class(task, groups)


def stretched(task: RepairTask, groups: int) -> bool:
    """Tell whether thresholds are set by class on so few groups that the sets hold most classes."""
    return by_class(task, groups) and not _enough_for_each_class(task, groups)


def _enough_for_each_class(task: RepairTask, groups: int) -> bool:
    # The class sizes to expect rather than those drawn, so that all draws of a step are one method.
    return bool(task.target.measured.shared(_median_class) * groups / task.groups >= GROUPS_PER_CLASS)


def _median_class(frame: Frame) -> float:
    return median_class_groups(frame.predictions)


class NewGate:
    """Fit the policy's kind of gate on the target. A quantile gate's shares are set for the requirements."""

    title, part, share = "a new gate", "gate", 2

    def helps(self, task: RepairTask) -> bool:
        return not task.closed and (task.policy.gate.name != CLOSED.name or bool(task.required_of("gate")))

    def fit(self, policy: Policy, parts: RepairParts) -> Policy:
        registry, notes = parts.task.study.registry, Notes()
        asked, signals = _gate_asked_for(parts.task)
        if parts.earlier is None and getattr(asked.component, "needs_fresh_rows", False):
            raise NotAvailable("needs a labelled reference")
        own = policy.evidence(parts.frame.predictions)
        other = own if parts.earlier is None else policy.evidence(parts.earlier)
        risk, gate = fit_gate(parts.shared(asked), signals, own, other, registry, notes)
        notes = [note for note in notes if note not in remarks_of(gate)]  # the caveats have that one
        policy = noted(dataclasses.replace(policy, risk=risk, gate=parts.restated(gate, asked)), notes)
        if parts.task.required_of("gate") and isinstance(gate.component, QuantileGate):
            return dataclasses.replace(policy, gate=_aimed(policy, parts))
        return policy


def _gate_asked_for(task: RepairTask) -> tuple[Named, dict[str, float]]:
    """Give the kind of gate to fit. Its signals are the policy's live ones, so it needs no other input."""
    study, risk, saved = task.study, task.policy.risk, task.policy.gate
    kind = study.policy_settings.gate[0] if study.fitting or saved.name == CLOSED.name else saved
    signals = {each.scorer.name: each.weight for each in risk.live or risk.signals}
    return Named.create(study.registry, "gate", kind.name, kind.settings), signals


def _aimed(policy: Policy, parts: RepairParts) -> Named:
    """Move the two shares, one after the other, no further than the requirements need."""
    own, shares = parts.frame.under(policy), dict(policy.gate.settings)
    risk = own.measured.decided.risk

    def decided(frame: Frame, shares: Mapping[str, float]) -> Decisions:
        return dataclasses.replace(
            frame.decided, actions=QuantileGate(**shares).fit(risk).decide(frame.decided.risk)
        )

    for name in ("accept", "review"):
        required = [
            check
            for check in parts.task.required_of("gate")
            if (check.key.metric in ("review_rate", "defer_rate")) == (name == "review")
        ]
        values = sorted({shares[name], *_SHARES.tolist()}, key=lambda value: abs(value - shares[name]))
        tried = [shares | {name: value} for value in values]
        tried = [each | {"review": max(each["accept"], each["review"])} for each in tried]
        shares = _first_with_room(tried, decided, own, required)
    gate = Named.create(parts.task.study.registry, "gate", "quantile", shares)
    gate.component.fit(risk)
    return gate


def _first_with_room(
    settings: Iterable[_Setting],
    decide: Callable[[Frame, _Setting], Decisions],
    own: Frame,
    required: Sequence[PendingCheck],
) -> _Setting:
    """Give the first setting that clears every requirement with room, or else the one that comes nearest."""
    own = dataclasses.replace(own, resamples=_RESAMPLES)
    # Each figure's rows are cut out once, and figures on the same rows share one frame.
    cut = [(check, key._replace(slice=()), own.part_for(key)) for check in required for key in check.keys]
    cut = [(check, key, dataclasses.replace(part, narrowed=False)) for check, key, part in cut if len(part)]
    rooms = []
    for setting in settings:
        frames = {id(part.predictions): part for _, _, part in cut}
        frames = {rows: part.deciding(decide(part, setting)) for rows, part in frames.items()}
        room = sorted(_room(frames[id(part.predictions)].estimate(key), check) for check, key, part in cut)
        if not room or room[0] >= 1:
            return setting
        rooms.append((room, setting))
    return max(rooms, key=lambda each: [min(room, 1) for room in each[0]])[1]


def _room(figure: Estimate, check: PendingCheck) -> float:
    """Give the distance inside the limit in margins of error: 1 or more would pass, and -1 or less fail."""
    gap = figure.value - check.requirement.limit
    low, high = figure.bounds(_TAIL)
    margin = figure.value - low if gap > 0 else high - figure.value
    return gap / margin * (1 if check.requirement.at_least else -1) if margin > 0 else -math.inf
