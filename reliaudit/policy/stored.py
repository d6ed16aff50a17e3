"""Reading ``policy.json``: migrating earlier versions, and refusing numbers that make no sense."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from reliaudit import storage
from reliaudit.arrays import as_floats
from reliaudit.data.labels import class_names
from reliaudit.data.merging import merged_classes
from reliaudit.errors import InputError, ReliauditError, listing
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named, get_state
from reliaudit.policy.answering import ARGMAX
from reliaudit.policy.risk import RiskModel
from reliaudit.policy.schema import FORMAT, FORMAT_VERSION, OnePolicy
from reliaudit.policy.stages import Head
from reliaudit.selective import ThresholdGate
from reliaudit.settings import PolicySettings, validated

PARTS = ("head", "calibrator", "rule", "conformal", "gate")

_AS_STORED = {
    *("kind", "normalised", "ranks_only", "needs_passes", "label_type", "triage"),
    *("fitted_on", "parts_fitted_on", "assumed_mix", "synthetic"),
}
_POSITIVE = ("temperature_", "temperatures_", "scales_")
_NUMBERS = (*_POSITIVE, "biases_", "thresholds_", "accept_", "review_", "low_", "high_", "costs_")
_ON_SOURCE = "Fitted on source rows, with no promise for "


def read_content(path: Path) -> dict[str, Any]:
    """Read a policy's file as today's version would write it."""
    content = storage.read_versioned_json(path, FORMAT, FORMAT_VERSION)
    with usable(path):
        return _from_version_1(content) if content["format_version"] == 1 else content


@contextlib.contextmanager
def usable(path: str | os.PathLike[str]) -> Iterator[None]:
    """Blame any failure on the policy's file."""
    try:
        yield
    except ReliauditError as error:
        raise InputError(f"The policy {path} cannot be used. {error}") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"The policy {path} is damaged ({listing(faults)}).") from error
    except Exception as error:  # a component may fail in any way on state that it did not write
        raise InputError(f"The policy {path} is damaged ({type(error).__name__}: {error}).") from error


def fields_of(content: dict[str, Any], registry: Registry) -> dict[str, Any]:
    """Give the checked fields of one `Policy`."""
    stored = OnePolicy.model_validate(content)
    classes = class_names(stored.classes, len(stored.classes))
    if stored.calibrator is None and stored.kind != "top1":
        raise InputError("It has no calibrator.")
    parts: dict[str, Any] = {
        kind: _part(kind, content[kind], registry) for kind in PARTS[1:] if content[kind] is not None
    }
    if stored.head is not None:
        parts["head"] = Head.from_json(content["head"], len(classes))
    if missing := [part for part in parts if part not in stored.parts_fitted_on]:
        raise InputError(f"It does not say where these were fitted: {listing(missing)}.")
    risk = RiskModel.from_json(content["signals"], registry)
    if not any(signal.weight for signal in risk.signals):
        raise InputError("It has no signal with a weight, so every case would get the same risk.")
    return {
        **_model(content["model"], classes, registry),
        **parts,
        **stored.model_dump(include=_AS_STORED),
        "risk": risk,
        "fingerprints": tuple(
            tuple(f"{int(value, 16):016x}"[:16] for value in text.split()) for text in stored.fingerprints
        ),
        "notes": tuple(stored.notes),
    }


def _model(content: dict[str, Any], classes: tuple[str, ...], registry: Registry) -> dict[str, Any]:
    stated = validated(PolicySettings, {key: content[key] for key in ("merge", "aggregate")}, "model")
    own, costs, rule = (
        class_names(content["classes"], len(content["classes"])),
        content["costs"],
        content["rule"],
    )
    if (merged_classes(own, stated.merge) if stated.merge else own) != classes:
        raise InputError(f"Its classes, {listing(classes)}, are not those that its model gives.")
    return {
        "model_classes": own,
        "merge": stated.merge,
        "aggregate": stated.aggregate,
        "costs": None if costs is None else as_floats(costs, "costs", ndim=2).reshape(2 * [len(classes)]),
        "stated_rule": None if rule is None else Named.from_json(rule, registry, "rule"),
    }


def _part(kind: str, content: dict[str, Any], registry: Registry) -> Named:
    part = Named.from_json(content, registry, kind)
    if type(part.component).__module__.startswith("reliaudit."):  # a plugin's state is its own affair
        _check_numbers(kind, get_state(part.component))
    if isinstance(gate := part.component, ThresholdGate) and gate.accept_ > gate.review_:
        raise InputError(f"The gate accepts up to {gate.accept_:g}, above its review_, {gate.review_:g}.")
    return part


def _check_numbers(kind: str, state: dict[str, Any]) -> None:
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
