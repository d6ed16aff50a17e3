"""Fitting a policy. It is handed source partitions and nothing else, so a target cannot leak into it."""

import contextlib
import dataclasses
import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from reliaudit.arrays import Array
from reliaudit.data.merging import merged_classes
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, ThinDataWarning, unknown_name
from reliaudit.metrics.calibration import row_nll
from reliaudit.outcomes import Outcome
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.policy import answering
from reliaudit.policy.caveats import remarks_of
from reliaudit.policy.kinds import are_log_probabilities
from reliaudit.policy.policy import CLOSED, Policy
from reliaudit.policy.risk import RiskModel, Signal
from reliaudit.policy.stages import Head, calibrated, logits_under
from reliaudit.report.wording.policy import text_of
from reliaudit.rules.interface import UNSURE
from reliaudit.rules.operating_point import OperatingPoint
from reliaudit.settings import Choice, PolicySettings
from reliaudit.splitting import FITTING, groups_by_class, split_groups
from reliaudit.uncertainty import Evidence

GROUPS_PER_CLASS = 20
_FOLDS = 5

Notes = list[Outcome | str]
"""What was met in fitting. A warning, and what a plugin says of itself, come as text."""


def fit_policy(
    partitions: Mapping[str, Predictions],
    settings: PolicySettings,
    registry: Registry,
    model_classes: Sequence[str] | None = None,
) -> Policy:
    """Fit each part on its own partition: calibration, conformal and threshold.

    Hand it whole partitions: a certified gate counts the rows outside the classes. If they were merged
    already, ``model_classes`` names the model's own columns.
    """
    model = Policy.as_it_is(settings, model_classes or partitions["calibration"].classes, registry)
    whole = {name: model.accepted(partitions[name]) for name in FITTING}
    calibration, conformal_rows, threshold = parts = [labelled(whole[name]) for name in FITTING]
    check_policy_settings(settings, registry, model.classes)
    head = _standardising(calibration) if calibration.ranks_only else None
    calibrator = conformal = None
    with noted_warnings(model.classes) as notes:
        if calibration.kind == "top1":
            notes.append(Outcome("top_class_only"))
        else:
            choice = _calibrator_for(calibration, settings, registry, notes, head)
            calibrator = fit_calibrator(choice, calibration, registry, head)
            choice = settings.conformal[0] if settings.conformal else _conformal_for(conformal_rows, notes)
            conformal = fit_conformal(choice, settings.alpha, calibrator, conformal_rows, registry, head)
        policy = dataclasses.replace(
            model,
            kind=calibration.kind,
            normalised=calibration.kind != "logits" or all(map(are_log_probabilities, parts)),
            ranks_only=calibration.ranks_only,
            label_type=calibration.label_type,
            head=head,
            calibrator=calibrator,
            conformal=conformal,
            triage=settings.triage,
            parts_fitted_on=dict.fromkeys(("head", "calibrator", "conformal"), "source"),
            synthetic=calibration.synthetic,
        )
        rule = model.rule_for(calibration)
        if model.stated_rule is None and (asked := answering.rule_choice(settings)):
            # A certificate holds only for a rule that has not seen the gate's rows.
            gates = (registry.create("gate", gate.name, gate.settings) for gate in settings.gate)
            fresh = [conformal_rows, *([] if any(map(_needs_fresh_rows, gates)) else [threshold])]
            rule = fit_rule(asked, policy, fresh, registry, notes, seen=calibration)
        answering.check_usable(rule, calibration)
        policy = policy.refitted("source", parts, rule=rule)
        own, other = (policy.evidence(any_label(whole[name])) for name in ("threshold", "conformal"))
        risk, gate = fit_gate(settings.gate[0], settings.signals, own, other, registry, notes)
    return policy.refitted(
        "source",
        risk=risk,
        gate=gate,
        needs_passes=any(signal.scorer.name == "mutual_information" for signal in risk.live),
        notes=tuple(dict.fromkeys(map(text_of, notes))),
        remarks=tuple(notes),
    )


def deployable(model: Policy, rows: Predictions, registry: Registry) -> Policy:
    """Make the model as it is a policy that can be saved. It answers as before, and accepts nothing."""
    if model.fitted:
        return model
    calibrator = None
    if rows.kind != "top1":
        calibrator = Named.create(registry, "calibrator", "none")
        calibrator.component.fit(np.zeros((1, len(model.classes))), [0])
    policy = dataclasses.replace(
        model,
        kind=rows.kind,
        normalised=rows.kind != "logits" or are_log_probabilities(rows),
        ranks_only=rows.ranks_only,
        label_type=rows.label_type,
        rule=model.rule_for(rows),
        risk=confidence_risk(registry),
    )
    head = _standardising(rows) if rows.ranks_only else None
    return policy.refitted("stated", head=head, calibrator=calibrator, rule=policy.rule, gate=CLOSED)


def confidence_risk(registry: Registry) -> RiskModel:
    """Give the risk that needs no fitting: one less the answer's probability."""
    return RiskModel((Signal(Named.create(registry, "uncertainty", "confidence"), weight=1, mean=0, sd=1),))


def check_policy_settings(
    settings: PolicySettings, registry: Registry, classes: tuple[str, ...] | None = None
) -> None:
    """Build every component that the settings name, so that a wrong name or value fails before any work."""
    for kind, choices in (
        ("calibrator", settings.calibrator),
        ("conformal", settings.conformal),
        ("gate", settings.gate),
        ("rule", filter(None, [answering.rule_choice(settings)])),
    ):
        for choice in choices:
            registry.create(kind, choice.name, choice.settings)
    for name in settings.signals:
        registry.create("uncertainty", name)
    classes = classes and merged_classes(classes, settings.merge)
    for name in settings.triage.keys() - set(classes or settings.triage):
        raise unknown_name("class in policy.triage:", name, classes or ())


def labelled(rows: Predictions) -> Predictions:
    """Keep the rows that are labelled with one of the classes."""
    return rows if rows.known.all() else rows.subset(rows.known)


def any_label(rows: Predictions) -> Predictions:
    """Keep the rows that are labelled, with one of the classes or not."""
    return rows if rows.known.all() else rows.subset(rows.known | rows.outside)


def fit_calibrator(choice: Choice, rows: Predictions, registry: Registry, head: Head | None = None) -> Named:
    """Fit a calibrator on labelled rows."""
    calibrator = Named.create(registry, "calibrator", choice.name, choice.settings)
    weights = _weights_for(calibrator, "calibrator", rows.weights)
    calibrator.component.fit(logits_under(head, rows), rows.labels, **weights)
    return calibrator


def fit_conformal(
    choice: Choice,
    alpha: float,
    calibrator: Named,
    rows: Predictions,
    registry: Registry,
    head: Head | None = None,
) -> Named:
    """Fit a conformal predictor on labelled rows that the calibrator has not seen."""
    conformal = Named.create(registry, "conformal", choice.name, {"alpha": alpha, **choice.settings})
    conformal.component.fit(
        calibrated(calibrator, rows, head),
        rows.labels,
        domains=rows.domains,
        groups=_groups(rows),
        **_weights_for(conformal, "conformal method", rows.weights),
    )
    return conformal


def fit_rule(
    choice: Choice,
    policy: Policy,
    fresh: Sequence[Predictions],
    registry: Registry,
    notes: Notes,
    *,
    seen: Predictions | None = None,
) -> Named:
    """Fit a rule on sets of labelled rows that share no group, and that the head and calibrator never saw.

    The rows that the calibrator has ``seen`` count too where it left the cases in the model's order, since a
    threshold then falls among the same cases whatever the calibrator learned.
    """
    rule = answering.bound_rule(choice, policy.classes, policy.costs, registry)
    answering.check_usable(rule, fresh[0])
    if not hasattr(rule.component, "fit"):
        return rule
    assert policy.calibrator is not None
    parts = [*fresh, *([] if seen is None else [seen])]
    read = [
        rows.scores if answering.reads_ranks(rule, rows) else calibrated(policy.calibrator, rows, policy.head)
        for rows in parts
    ]
    if seen is not None and not (isinstance(rule.component, OperatingPoint) and _in_same_order(parts, read)):
        del parts[-1], read[-1]
    units = np.concatenate([rows.units * len(parts) + at for at, rows in enumerate(parts)])
    weights = None if parts[0].weights is None else np.concatenate([rows.weights for rows in parts])
    rule.component.fit(
        np.concatenate(read),
        np.concatenate([rows.labels for rows in parts]),
        **_wanted(rule, groups=None if parts[0].groups is None else units),
        **_weights_for(rule, "rule", weights),
    )
    notes += remarks_of(rule)
    return rule


def fit_gate(
    choice: Choice,
    weights: Mapping[str, float],
    own: Evidence,
    other: Evidence,
    registry: Registry,
    notes: Notes,
) -> tuple[RiskModel, Named]:
    """Fit the risk and a gate on ``own`` rows. A gate that needs fresh rows has it scaled on ``other``.

    Both come from `Policy.evidence`, on rows with `any_label`.
    """
    gate = Named.create(registry, "gate", choice.name, choice.settings)
    if not getattr(gate.component, "counts_outside_rows", False):
        own = _where(own, own.predictions.known)
    other, fresh = _where(other, other.predictions.known), _needs_fresh_rows(gate.component)
    risk, left_out = RiskModel.fit(weights, other if fresh else own, registry)
    notes += left_out
    if own.zones is not None:  # an unsure case is never accepted, so the gate is for the others
        own, other = (_where(each, np.asarray(each.zones != UNSURE)) for each in (own, other))
        if not (len(own.predictions) and len(other.predictions)):
            notes.append(Outcome("always_unsure"))
            return risk, CLOSED
    rows = own.predictions
    gate.component.fit(
        risk.score(own),
        rows.labels,
        own.answered(),
        groups=_groups(rows),
        **_wanted(gate, classes=rows.classes),
        **(_wanted(gate, reference_risk=risk.score(other)) if fresh else {}),
        **_weights_for(gate, "gate", rows.weights),
    )
    notes += remarks_of(gate)
    return risk, gate


@contextlib.contextmanager
def noted_warnings(classes: Sequence[str] = ()) -> Iterator[Notes]:
    """Collect warnings of thin data as notes, which reach the report. Other warnings pass through."""
    notes: Notes = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ThinDataWarning)
        yield notes
    for warning in caught:
        if isinstance(warning.message, ThinDataWarning):
            notes.append(warning.message.naming(classes) if classes else str(warning.message))
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def _groups(rows: Predictions) -> np.ndarray | None:
    return None if rows.groups is None else rows.units


def median_class_groups(rows: Predictions) -> float:
    """Count the groups that the median class has. Under `GROUPS_PER_CLASS`, the classes are pooled."""
    return float(np.median(groups_by_class(rows)))


def _conformal_for(rows: Predictions, notes: Notes) -> Choice:
    if (groups := median_class_groups(rows)) >= GROUPS_PER_CLASS:
        return Choice.model_validate({"name": "lac", "by": "class"})
    notes.append(Outcome("classes_pooled", numbers={"groups": groups, "least": GROUPS_PER_CLASS}))
    return Choice.model_validate({"name": "lac", "by": None})


def _calibrator_for(
    rows: Predictions, settings: PolicySettings, registry: Registry, notes: Notes, head: Head | None
) -> Choice:
    if len(settings.calibrator) > 1:
        losses = [_held_out_nll(choice, rows, registry, head) for choice in settings.calibrator]
        tried = dict(zip(map(str, settings.calibrator), losses, strict=True))
        best = settings.calibrator[int(np.argmin(losses))]
        notes.append(Outcome("calibrator_chosen", numbers={"best": str(best), "losses": tried}))
        return best
    if settings.calibrator:
        return settings.calibrator[0]
    # One temperature changes no answer. A score that only ranks has no zero of its own, so it needs a bias.
    return Choice(name="temperature_bias" if rows.ranks_only else "temperature")


def _held_out_nll(choice: Choice, rows: Predictions, registry: Registry, head: Head | None) -> float:
    if rows.units.max() + 1 < _FOLDS:
        raise InputError(
            f"Choosing among calibrators needs {_FOLDS} groups in the calibration partition. Name one."
        )
    folds = split_groups(
        rows.units, dict.fromkeys(map(str, range(_FOLDS)), 1.0), strata=[rows.labels], seed=0
    )
    losses = np.empty(len(rows))
    with noted_warnings():  # the folds' thin data is not the policy's
        for fold in np.unique(folds):
            held_out = rows.subset(folds == fold)
            calibrator = fit_calibrator(choice, rows.subset(folds != fold), registry, head)
            losses[folds == fold] = row_nll(calibrated(calibrator, held_out, head), held_out.labels)
    return float(np.average(losses, weights=rows.weights))


def _standardising(rows: Predictions) -> Head:
    """Bring a score on any scale to that of logits, where a calibrator's limits and priors suit it."""
    scores = np.sort(rows.scores[:, 1].astype(np.float64))
    scale = 1 / (float(scores.std()) or 1.0)
    return Head(scale, np.array([0.0, -scale * float(scores.mean())]))


def _wanted(part: Named, **offered: Any) -> dict[str, Any]:
    """Keep the optional arguments that a component's ``fit`` has a parameter for."""
    parameters = inspect.signature(part.component.fit).parameters
    return {name: value for name, value in offered.items() if name in parameters}


def _weights_for(part: Named, kind: str, weights: Array | None) -> dict[str, Any]:
    if weights is None:
        return {}
    if (
        not (taken := _wanted(part, weights=weights))
        and weights.min() < weights.max()
        and part.name != "closed"
    ):
        message = (
            f"The {kind} {part.name} cannot use weights, so it was fitted on the rows as they were sampled. "
            "It may not suit the population that they stand for."
        )
        warnings.warn(ThinDataWarning(message), stacklevel=3)
    return taken


def _needs_fresh_rows(gate: Any) -> bool:
    return bool(getattr(gate, "needs_fresh_rows", False))


def _where(evidence: Evidence, rows: Array) -> Evidence:
    if rows.all():
        return evidence
    columns = (evidence.probs, evidence.sets, evidence.answers, evidence.zones)
    return Evidence(
        evidence.predictions.subset(rows), *(None if each is None else each[rows] for each in columns)
    )


def _in_same_order(parts: Sequence[Predictions], read: Sequence[Array]) -> bool:
    """Say whether a binary task's calibrated probabilities never fall as the model's own rise."""
    if len(parts[0].classes) != 2:
        return False
    log_odds = np.concatenate([np.diff(rows.logits.astype(np.float64))[:, 0] for rows in parts])
    return bool((np.diff(np.concatenate(read)[np.argsort(log_odds), 1]) >= -1e-12).all())
