"""Fitting a policy. It is handed source partitions and nothing else, so a target cannot leak into it."""

import contextlib
import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from reliaudit.errors import InputError, ThinDataWarning, unknown_name
from reliaudit.metrics.calibration import row_nll
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.policy.policy import Policy
from reliaudit.policy.risk import RiskModel
from reliaudit.policy.stages import calibrated, evidence_for, top_class
from reliaudit.predictions import Predictions
from reliaudit.settings import Choice, PolicySettings
from reliaudit.splitting import FITTING, split_groups
from reliaudit.uncertainty import Evidence

GROUPS_PER_CLASS = 20
_FOLDS = 5


def fit_policy(partitions: Mapping[str, Predictions], settings: PolicySettings, registry: Registry) -> Policy:
    """Fit each part on the labelled rows of its own partition: calibration, conformal and threshold."""
    calibration, conformal_rows, threshold = (labelled(partitions[name]) for name in FITTING)
    check_policy_settings(settings, registry, calibration.classes)
    calibrator = conformal = None
    with noted_warnings(calibration.classes) as notes:
        if calibration.kind == "top1":
            notes.append(
                "Only the top class's confidence was given, so nothing is calibrated and there are no sets."
            )
        else:
            calibrator = fit_calibrator(
                _calibrator_for(calibration, settings, registry, notes), calibration, registry
            )
            choice = settings.conformal[0] if settings.conformal else _conformal_for(conformal_rows, notes)
            conformal = fit_conformal(choice, settings.alpha, calibrator, conformal_rows, registry)
        own, other = (evidence_for(rows, calibrator, conformal) for rows in (threshold, conformal_rows))
        risk, gate = fit_gate(settings.gate[0], settings.signals, own, other, registry, notes)
    return Policy(
        classes=calibration.classes,
        kind=calibration.kind,
        normalised=all(rows.normalised for rows in (calibration, conformal_rows, threshold)),
        needs_passes=any(signal.sd and signal.scorer.name == "mutual_information" for signal in risk.signals),
        calibrator=calibrator,
        conformal=conformal,
        risk=risk,
        gate=gate,
        triage=settings.triage,
        synthetic=calibration.synthetic,
        notes=tuple(dict.fromkeys(notes)),
    )


def check_policy_settings(
    settings: PolicySettings, registry: Registry, classes: tuple[str, ...] | None = None
) -> None:
    """Build every component that the settings name, so that a wrong name or value fails before any work."""
    for kind, choices in (
        ("calibrator", settings.calibrator),
        ("conformal", settings.conformal),
        ("gate", settings.gate),
    ):
        for choice in choices:
            registry.create(kind, choice.name, choice.settings)
    for name in settings.signals:
        registry.create("uncertainty", name)
    for name in settings.triage.keys() - set(classes or settings.triage):
        raise unknown_name("class in policy.triage:", name, classes or ())


def labelled(rows: Predictions) -> Predictions:
    """Keep the rows that are labelled with one of the classes."""
    return rows if rows.known.all() else rows.subset(rows.known)


def fit_calibrator(choice: Choice, rows: Predictions, registry: Registry) -> Named:
    """Fit a calibrator on labelled rows."""
    calibrator = Named.create(registry, "calibrator", choice.name, choice.settings)
    calibrator.component.fit(rows.logits, rows.labels)
    return calibrator


def fit_conformal(
    choice: Choice, alpha: float, calibrator: Named, rows: Predictions, registry: Registry
) -> Named:
    """Fit a conformal predictor on labelled rows that the calibrator has not seen."""
    conformal = Named.create(registry, "conformal", choice.name, {"alpha": alpha, **choice.settings})
    conformal.component.fit(
        calibrated(calibrator, rows), rows.labels, domains=rows.domains, groups=_groups(rows)
    )
    return conformal


def fit_gate(
    choice: Choice,
    weights: Mapping[str, float],
    own: Evidence,
    other: Evidence,
    registry: Registry,
    notes: list[str],
) -> tuple[RiskModel, Named]:
    """Fit the risk and a gate on ``own`` rows. A gate that needs fresh rows has it scaled on ``other``."""
    gate = Named.create(registry, "gate", choice.name, choice.settings)
    fresh = getattr(gate.component, "needs_fresh_rows", False)
    risk, left_out = RiskModel.fit(weights, other if fresh else own, registry)
    rows, wanted = own.predictions, inspect.signature(gate.component.fit).parameters
    extras = {"classes": rows.classes} if "classes" in wanted else {}
    reference = {"reference_risk": risk.score(other)} if fresh and "reference_risk" in wanted else {}
    gate.component.fit(
        risk.score(own), rows.labels, top_class(own)[0], groups=_groups(rows), **extras, **reference
    )
    notes += [*left_out, *filter(None, [getattr(gate.component, "note_", "")])]
    return risk, gate


@contextlib.contextmanager
def noted_warnings(classes: Sequence[str] = ()) -> Iterator[list[str]]:
    """Collect warnings of thin data as notes, which reach the report. Other warnings pass through."""
    notes: list[str] = []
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
    k = len(rows.classes)
    return float(np.median(np.bincount(np.unique(rows.units * k + rows.labels) % k, minlength=k)))


def _conformal_for(rows: Predictions, notes: list[str]) -> Choice:
    if (groups := median_class_groups(rows)) >= GROUPS_PER_CLASS:
        return Choice.model_validate({"name": "lac", "by": "class"})
    notes.append(
        f"The median class has {groups:g} groups in the conformal partition, under {GROUPS_PER_CLASS}, "
        "so the classes are pooled: coverage is promised overall, not for each class."
    )
    return Choice.model_validate({"name": "lac", "by": None})


def _calibrator_for(
    rows: Predictions, settings: PolicySettings, registry: Registry, notes: list[str]
) -> Choice:
    if len(settings.calibrator) > 1:
        losses = [_held_out_nll(choice, rows, registry) for choice in settings.calibrator]
        tried = "; ".join(
            f"{choice} {loss:.4f}" for choice, loss in zip(settings.calibrator, losses, strict=True)
        )
        best = settings.calibrator[int(np.argmin(losses))]
        notes.append(
            f"The calibrator {best} has the least cross-validated NLL on the calibration partition: {tried}."
        )
        return best
    if settings.calibrator:
        return settings.calibrator[0]
    if (groups := median_class_groups(rows)) >= GROUPS_PER_CLASS:
        return Choice(name="class_temperature")
    notes.append(
        f"The median class has {groups:g} groups in the calibration partition, under {GROUPS_PER_CLASS}, "
        "so the classes are pooled: one temperature serves them all."
    )
    return Choice(name="temperature")


def _held_out_nll(choice: Choice, rows: Predictions, registry: Registry) -> float:
    if rows.units.max() + 1 < _FOLDS:
        raise InputError(
            f"Choosing among calibrators needs {_FOLDS} groups in the calibration partition. Name one."
        )
    folds = split_groups(
        rows.units, dict.fromkeys(map(str, range(_FOLDS)), 1.0), strata=[rows.labels], seed=0
    )
    loss = 0.0
    with noted_warnings():  # the folds' thin data is not the policy's
        for fold in np.unique(folds):
            held_out = rows.subset(folds == fold)
            calibrator = fit_calibrator(choice, rows.subset(folds != fold), registry)
            loss += float(row_nll(calibrated(calibrator, held_out), held_out.labels).sum())
    return loss / len(rows)
