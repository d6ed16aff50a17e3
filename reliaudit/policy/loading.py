"""Reading ``policy.json``, of any format version, and refusing one whose numbers make no sense."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from reliaudit import storage
from reliaudit.data.labels import class_names
from reliaudit.data.predictions import Kind, Predictions
from reliaudit.errors import InputError, ReliauditError, listing
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named, get_state
from reliaudit.policy.answering import ARGMAX, answers_of
from reliaudit.policy.caveats import stray_certificate
from reliaudit.policy.head import Head
from reliaudit.policy.multilabel import MultilabelPolicy
from reliaudit.policy.policy import FORMAT, FORMAT_VERSION, PARTS, Policy
from reliaudit.policy.risk import RiskModel
from reliaudit.policy.shipped import AsShipped
from reliaudit.selective import ThresholdGate

_POSITIVE = ("temperature_", "temperatures_", "scales_")
_NUMBERS = (*_POSITIVE, "biases_", "thresholds_", "accept_", "review_", "low_", "high_", "costs_")
_ON_SOURCE = "Fitted on source rows, with no promise for "


def load_policy(path: Path, registry: Registry) -> Policy | MultilabelPolicy:
    """Read a policy, or one for each label."""
    content = storage.read_versioned_json(path, FORMAT, FORMAT_VERSION)
    try:
        if "labels" in content:
            labels = content["labels"].items()
            return MultilabelPolicy({label: _checked(_policy(own, registry)) for label, own in labels})
        old = content["format_version"] == 1
        policy = _checked(_policy(_from_version_1(content) if old else content, registry))
    except ReliauditError as error:
        raise InputError(f"The policy {path} cannot be used. {error}") from error
    except Exception as error:  # a component may fail in any way on state that it did not write
        raise InputError(f"The policy {path} is damaged ({type(error).__name__}: {error}).") from error
    if stray := stray_certificate(policy):
        warnings.warn(f"{path}: {stray}", stacklevel=3)
    return policy


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 always answered by argmax, and only a note told which parts a repair left on the source."""
    place, repair = content["fitted_on"], next(iter(content["notes"]), "")
    left = "conformal gate"
    if repair.startswith("Repaired for "):
        left = repair.rpartition(": ")[2] if _ON_SOURCE in repair else ""
    places = {part: "source" if part in left else place for part in PARTS if content.get(part)}
    return content | {
        "parts_fitted_on": places | {"rule": "stated"},
        "ranks_only": False,
        "model": {"classes": content["classes"], "merge": {}, "aggregate": None, "costs": None, "rule": None},
        "head": None,
        "rule": ARGMAX.to_json(),
        "fingerprints": [],
    }


def _policy(content: dict[str, Any], registry: Registry) -> Policy:
    def field(name: str, form: Any) -> Any:
        return TypeAdapter(form).validate_python(content[name], strict=True)

    def part(kind: str) -> Named:
        return Named.from_json(content[kind], registry, kind)

    classes, top1 = (
        class_names(field("classes", list[str]), len(content["classes"])),
        content["kind"] == "top1",
    )
    return Policy(
        classes=classes,
        kind=field("kind", Kind),
        normalised=field("normalised", bool),
        ranks_only=field("ranks_only", bool),
        needs_passes=field("needs_passes", bool),
        shipped=AsShipped.from_json(content["model"], registry),
        head=None if content["head"] is None else Head.from_json(content["head"], len(classes)),
        calibrator=None if top1 else part("calibrator"),
        rule=part("rule"),
        conformal=None if top1 else part("conformal"),
        risk=RiskModel.from_json(content["signals"], registry),
        gate=part("gate"),
        triage=field("triage", dict[str, str]),
        fitted_on=field("fitted_on", str),
        parts_fitted_on=field("parts_fitted_on", dict[str, str]),
        fingerprints=tuple(
            tuple(f"{int(value, 16):016x}"[:16] for value in text.split())
            for text in field("fingerprints", list[str])
        ),
        synthetic=field("synthetic", bool),
        notes=tuple(field("notes", list[str])),
    )


def _checked(policy: Policy) -> Policy:
    if policy.shipped.classes != policy.classes:
        raise InputError(f"Its classes, {listing(policy.classes)}, are not those that its model gives.")
    if missing := [part for part in PARTS if getattr(policy, part) and part not in policy.parts_fitted_on]:
        raise InputError(f"It does not say where these were fitted: {listing(missing)}.")
    for kind in PARTS[1:]:
        if part := getattr(policy, kind):
            _check_numbers(kind, part)
    gate = policy.gate.component
    if isinstance(gate, ThresholdGate) and gate.accept_ > gate.review_:
        raise InputError(f"The gate accepts up to {gate.accept_:g}, above its review_, {gate.review_:g}.")
    if not any(signal.weight for signal in policy.risk.signals):
        raise InputError("It has no signal with a weight, so every case would get the same risk.")
    _try_out(policy)
    return policy


def _check_numbers(kind: str, part: Named) -> None:
    """Check the state of a built-in component. A plugin's is its own affair."""
    if not type(part.component).__module__.startswith("reliaudit."):
        return
    state = get_state(part.component)
    for name in state.keys() & _NUMBERS:
        values = np.asarray([*state[name].values()] if isinstance(state[name], dict) else state[name])
        if values.dtype.kind not in "iuf" or np.isnan(values).any():
            raise InputError(f"The {kind}'s {name} must be numbers; got {state[name]!r:.80}.")
        if (
            kind == "calibrator"
            and not (np.isfinite(values) & ((values > 0) | (name not in _POSITIVE))).all()
        ):
            need = "finite and above 0" if name in _POSITIVE else "finite"
            raise InputError(f"The calibrator's {name} must be {need}; got {values.tolist()!r:.80}.")


def _try_out(policy: Policy) -> None:
    """Run the parts on made-up rows, so that a damaged policy fails now rather than in use."""
    for count in (1, 2):  # state of a wrong length may broadcast against one count, but not both
        if policy.kind != "top1":
            logits = np.zeros((count, len(policy.classes)))
            rows = Predictions(logits=logits, predicted=[policy.classes[0]] * count, classes=policy.classes)
            dataclasses.replace(policy, head=None).evidence(rows)
            answers_of(policy.shipped.rule_for(rows), rows, rows.probabilities)
        policy.actions(np.zeros(count))
