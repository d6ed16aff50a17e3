"""The whole audit, from predictions to a result."""

import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

from reliaudit import decision
from reliaudit.analyses import (
    alternatives,
    balanced,
    benefit,
    gate,
    ood,
    performance,
    sets,
    subgroups,
    uncertainty,
)
from reliaudit.analyses.paired import probed
from reliaudit.arrays import checked_number
from reliaudit.cases import Progress, silent
from reliaudit.errors import InputError, listing
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import Slicer
from reliaudit.evaluation.study import Study
from reliaudit.labels import UNLABELLED
from reliaudit.plugins.registry import Registry
from reliaudit.policy import fit_policy
from reliaudit.policy.fitting import labelled
from reliaudit.predictions import Predictions
from reliaudit.result import Result, Run
from reliaudit.settings import AnalysisSettings, PolicySettings, validated
from reliaudit.splitting import FITTING, source_partitions
from reliaudit.table import Row, to_frame
from reliaudit.version import __version__

_ANALYSES = (
    performance.composition,
    performance.performance,
    balanced.class_balanced,
    uncertainty.error_detection,
    sets.conformal_sets,
    gate.gate,
    benefit.net_benefit,
    alternatives.alternatives,
    subgroups.subgroups,
    ood.ood,
)


def audit(
    source: Predictions,
    targets: Mapping[str, Predictions] | None = None,
    *,
    name: str = "source",
    require: str | Iterable[str] = (),
    policy: Any = None,
    analysis: Any = None,
    repair: Any = None,
    probes: Mapping[str, Mapping[str, Predictions]] | None = None,
    seed: int = 0,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Result:
    """Fit a policy on the source alone, and measure it on the source's test rows and on each target.

    Parameters
    ----------
    source : Predictions
        Labelled cases that the model was not trained on. Without ``partitions`` they are split by group into
        equal calibration, conformal, threshold and test parts.
    targets : mapping of name to Predictions, optional
        Cases from the new device, site or population, with or without labels. Classes are matched by name.
    name : str
        What the results call the source.
    require : requirements such as ``"accuracy>=0.8"``
    policy, analysis, repair : dict, optional
        The protocol's sections of those names. ``repair={}`` scores the ladder of fixes with its defaults.
    probes : mapping of dataset name to a mapping of change to Predictions, optional
        A dataset's rows (the source's test rows) again, under a named change such as masked metadata.
    seed : int
        Drives the split and the resampling.
    registry : Registry, optional
        By default, the built-ins and all installed plugins.
    progress : callable, optional
        Takes a task's name, the steps done and the number of steps.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> labels = rng.integers(3, size=2000)
    >>> def drawn(skill):
    ...     return Predictions(logits=rng.normal(size=(2000, 3)) + skill * np.eye(3)[labels], labels=labels)
    >>> audit(drawn(3.0), {"phone": drawn(1.0)}, require=["accuracy>=0.8"]).verdict
    'fail'
    """
    requirements = decision.parse_requirements([require] if isinstance(require, str) else list(require))
    repairing = None if repair is None else validated(decision.RepairSettings, repair, "repair")
    steps = len(_ANALYSES) + 2
    progress("Auditing", 0, steps)
    study, notes = prepare(
        source, targets, name=name, policy=policy, analysis=analysis, seed=seed, registry=registry
    )
    assessment = decision.assess(study, requirements, repairing, progress)
    rows: list[Row] = []
    for done, analyse in enumerate(_ANALYSES, start=2):
        progress("Auditing", done, steps)
        rows += analyse(study)
    rows += probed(study, probes or {})
    progress("Auditing", steps, steps)
    return Result(
        name=name,
        source=name,
        targets=tuple(dataset.name for dataset in study.targets),
        classes=study.classes,
        table=to_frame([*rows, *assessment.rows], seed=seed),
        checks=assessment.checks,
        findings=assessment.findings,
        repairs=assessment.repairs,
        notes=tuple(dict.fromkeys(notes)),
        synthetic=any(dataset.predictions.synthetic for dataset in study.datasets),
        provenance=_provenance(study),
        runs=(Run("main", seed, study.policy, study.datasets, assessment.repaired),),
        registry=study.registry,
    )


def prepare(
    source: Predictions,
    targets: Mapping[str, Predictions] | None = None,
    *,
    name: str = "source",
    policy: Any = None,
    analysis: Any = None,
    seed: int = 0,
    registry: Registry | None = None,
) -> tuple[Study, list[str]]:
    """Split the source, fit the policy and apply it. The notes are the caveats met on the way."""
    targets = _checked_targets(source, targets, name)
    policy_settings = validated(PolicySettings, policy, "policy")
    settings = validated(AnalysisSettings, analysis, "analysis")
    checked_number("seed", seed, 0, 2**63 - 1, inclusive=True, whole=True)
    registry = registry or Registry()
    check_analysis_settings(settings, registry)
    partitions, notes = source_partitions(source, seed)
    fitting = {part: labelled(partitions.pop(part)) for part in FITTING}
    fitted = fit_policy(fitting, policy_settings, registry)
    named = {key: _accepted(key, rows, fitted) for key, rows in {name: partitions["test"], **targets}.items()}
    slicer, catalogue = Slicer.fit(list(named.values()), settings), Catalogue(registry)
    datasets: list[Frame] = []
    for key, rows in named.items():
        frame = Frame(
            rows,
            name=key,
            reference=datasets[0] if datasets else None,
            fitting=fitting,
            slicer=slicer,
            catalogue=catalogue,
            settings=settings,
            resamples=settings.resamples,
            seed=seed,
        )
        datasets.append(frame.under(fitted))
    for key, rows in {name: source, **targets}.items():
        notes += _data_notes(key, rows)
    notes += filter(None, (_overlap(source, key, rows) for key, rows in targets.items()))
    study = Study(
        policy=fitted,
        source=datasets[0],
        targets=tuple(datasets[1:]),
        fitting=fitting,
        policy_settings=policy_settings,
        settings=settings,
        seed=seed,
    )
    return study, [*notes, *fitted.notes, *slicer.notes]


def check_analysis_settings(settings: AnalysisSettings, registry: Registry) -> None:
    """Build every scorer that the settings name, so that a wrong name or value fails before any work."""
    for kind in ("uncertainty", "ood"):
        for choice in getattr(settings, kind):
            registry.create(kind, choice.name, choice.settings)


def _checked_targets(source: Any, targets: Any, name: str) -> dict[str, Predictions]:
    if targets is not None and not isinstance(targets, Mapping):
        raise InputError(
            f"targets must map names to Predictions, as in {{'phone': ...}}; got {type(targets).__name__}."
        )
    named = {str(key): rows for key, rows in (targets or {}).items()}
    if name in named:
        raise InputError(f"A target has the source's name, {name!r}. Give it another.")
    for key, rows in {name: source, **named}.items():
        if not isinstance(rows, Predictions):
            raise InputError(
                f"{key} must be reliaudit.Predictions(logits=..., labels=...); got {type(rows).__name__}."
            )
        if not len(rows):
            raise InputError(f"{key} has no rows.")
    return named


def _accepted(name: str, rows: Predictions, policy: Any) -> Predictions:
    try:
        return policy.accepted(rows)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _data_notes(name: str, rows: Predictions) -> list[str]:
    notes = list(rows.notes)
    if outside := rows.outside_labels:
        counts = listing(f"{label} ({count:,})" for label, count in outside.items())
        notes.append(
            f"In {name}, these labels are outside the classes and count as out of distribution: {counts}."
        )
    if rows.known.any() and (unlabelled := int((rows.labels == UNLABELLED).sum())):
        notes.append(
            f"In {name}, {unlabelled:,} of {len(rows):,} rows have no label; the figures are for the others."
        )
    if rows.groups is not None and (loose := int((rows.groups == "").sum())):
        notes.append(f"In {name}, {loose:,} rows have no group, and each counts as a group of its own.")
    return notes


def _overlap(source: Predictions, name: str, target: Predictions) -> str:
    if source.groups is None or target.groups is None:
        return ""
    if not (shared := sorted((set(source.groups) & set(target.groups)) - {""})):
        return ""
    return (
        f"{name} shares {len(shared):,} group names with the source ({listing(shared[:3])}). If these are "
        "the same patients or cases, its figures are not independent of the fitting, and may flatter it."
    )


def _provenance(study: Study) -> dict[str, Any]:
    policy = study.policy.to_json()
    parts = {kind: policy[kind] for kind in ("calibrator", "conformal", "gate") if policy[kind]}
    packages = {package: version(package) for package in ("numpy", "pandas", "scipy")}
    return {
        "seed": study.seed,
        "kind": study.policy.kind,
        "components": {kind: {"name": part["name"], **part["settings"]} for kind, part in parts.items()},
        "signals": {signal["name"]: signal["weight"] for signal in policy["signals"]},
        "policy": study.policy_settings.model_dump(mode="json"),
        "analysis": study.settings.model_dump(mode="json"),
        "versions": {"reliaudit": __version__, "python": platform.python_version(), **packages},
    }
