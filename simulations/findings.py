"""How often an audit reports a finding where nothing is wrong, and how often it finds a planted fault."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from reliaudit.arrays import Array
from reliaudit.decision.conclusions import Finding
from reliaudit.decision.findings import examine
from reliaudit.decision.label_free import Reference
from reliaudit.predictions import Predictions
from reliaudit.workflows.auditing import prepare
from simulations.population import BUILT_INS
from simulations.worlds import Scenario, World

# These say what could not be found, and claim no difference.
_STATEMENTS = ("too_few", "no_change", "no_labels")
_WORLD, _PATIENTS = World(prevalence=(0.5, 0.25, 0.15, 0.1)), 500
_OTHER_MIX = dataclasses.replace(_WORLD, prevalence=(0.1, 0.15, 0.25, 0.5), trained_on=_WORLD.prevalence)


def false_findings(scenario: Scenario, repeats: int, seed: int = 0) -> dict[str, float]:
    """Give the share of audits with any finding, where the targets are drawn just as the source is."""
    rng, (world, patients) = np.random.default_rng(seed), scenario
    with_labels: list[bool] = []
    without: list[bool] = []
    for _ in range(repeats):
        source, target = (world.draw(count, rng, attributes=True) for count in (4 * patients, patients))
        for alarms, rows in ((with_labels, target), (without, _unlabelled(target))):
            alarms.append(any(finding.kind not in _STATEMENTS for finding in _findings(source, rows)))
    return {"labelled": float(np.mean(with_labels)), "unlabelled": float(np.mean(without))}


class Fault(NamedTuple):
    """A change to the target, and for each question the kind of finding and the words that answer it."""

    plant: Callable[[Predictions], Predictions]
    looked_for: dict[str, tuple[str, str]]
    world: World = _WORLD


def detections(fault: Fault, repeats: int, seed: int = 0) -> dict[str, float]:
    """Give the share of audits in which each finding that is looked for appears on the target."""
    rng, found = np.random.default_rng(seed), dict.fromkeys(fault.looked_for, 0)
    for _ in range(repeats):
        source = _WORLD.draw(4 * _PATIENTS, rng, attributes=True)
        findings = _findings(source, fault.plant(fault.world.draw(_PATIENTS, rng, attributes=True)))
        for question, (kind, words) in fault.looked_for.items():
            found[question] += any(
                (f.dataset, f.kind) == ("target", kind) and words in f.text for f in findings
            )
    return {question: count / repeats for question, count in found.items()}


def _findings(source: Predictions, target: Predictions) -> Sequence[Finding]:
    study = prepare(source, {"target": target}, registry=BUILT_INS)[0]
    return examine(study, Reference(study))[0]


def _unlabelled(rows: Predictions) -> Predictions:
    return rows.replace(labels=None)


def _weakened(rows: Predictions, share: float, where: Array | bool = True) -> Predictions:
    """Take a share of the evidence for the true class away."""
    evidence = _WORLD.sharpness * _WORLD.skill**2 * np.eye(len(rows.classes))[rows.labels]
    return rows.replace(logits=rows.logits - share * evidence * np.reshape(where, (-1, 1)))


def _leaking(rows: Predictions) -> Predictions:
    missing = (rows.labels == 1) & (rows.units % 3 == 0)
    return rows.replace(attributes={**rows.attributes, "sex": np.where(missing, "", rows.attributes["sex"])})


def _with_unknown_class(rows: Predictions) -> Predictions:
    return rows.replace(labels=np.where(rows.units % 5 == 0, "unknown", rows.label_names))


_CAUSES = {
    "accuracy drop": ("accuracy_drop", ""),
    "put down to the cases": ("accuracy_drop", "Most of the drop is not prevalence"),
    "put down to prevalence": ("accuracy_drop", "Most of the drop is prevalence"),
}
_SHIFTS = {"outputs differ": ("shift", ""), "estimates not to be trusted": ("assumption", "")}

FAULTS = {
    "20% of the evidence lost": Fault(lambda rows: _weakened(rows, 0.2), _CAUSES),
    "35% of the evidence lost": Fault(
        lambda rows: _weakened(rows, 0.35), {**_CAUSES, "overconfidence": ("overconfidence", "")}
    ),
    "80% of the evidence lost": Fault(
        lambda rows: _weakened(rows, 0.8),
        {"errors accepted": ("accepted_errors", ""), "against a constant guess": ("no_skill", "")},
    ),
    "Class mix reversed": Fault(lambda rows: rows, _CAUSES, _OTHER_MIX),
    "Class B loses half its evidence": Fault(
        lambda rows: _weakened(rows, 0.5, rows.labels == 1),
        {
            "B's sensitivity": ("class_drop", "of B cases"),
            "B under-covered": ("coverage", "B is under-covered"),
        },
    ),
    "The face loses half its evidence": Fault(
        lambda rows: _weakened(rows, 0.5, rows.attributes["site"] == "face"),
        {"weak slice": ("worst_slice", "site is face"), "under-covered": ("slice_coverage", "site is face")},
    ),
    "Sex missing for a third of class B": Fault(_leaking, {"leak": ("missingness_leak", "sex")}),
    "A fifth are of an unknown class": Fault(_with_unknown_class, {"accepted": ("accepted_ood", "")}),
    "No labels, 50% of the evidence lost": Fault(lambda rows: _unlabelled(_weakened(rows, 0.5)), _SHIFTS),
    "No labels, class mix reversed": Fault(_unlabelled, _SHIFTS, _OTHER_MIX),
}
