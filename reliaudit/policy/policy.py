"""A fitted policy: applying, saving and loading it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reliaudit import storage
from reliaudit.arrays import Array
from reliaudit.errors import InputError, ReliauditError
from reliaudit.labels import class_names
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.policy.decisions import Decisions
from reliaudit.policy.risk import RiskModel
from reliaudit.policy.stages import evidence_for, top_class
from reliaudit.predictions import Kind, Predictions

FORMAT, FORMAT_VERSION = "reliaudit-policy", 1
# Fewer rows of raw logits could all sum to 1 in exponent by chance.
_ROWS_TO_TELL_LOG_PROBABILITIES = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Policy:
    """A frozen calibrator, conformal predictor, risk score and gate. `audit` fits one; `load` reads one.

    Attributes
    ----------
    classes : tuple of str
    kind : {"logits", "probabilities", "top1"}
        What it was fitted on, and so what it accepts.
    calibrator, conformal, gate
        Each has its ``name``, its ``settings`` and what it learned, such as ``temperatures_``.
    fitted_on : str
        "source", or "target:" and a name for a repaired policy.
    notes : tuple of str
        What was pooled, left out or too thin when it was fitted.

    Examples
    --------
    >>> import reliaudit as ra
    >>> rng = np.random.default_rng(0)
    >>> labels = rng.integers(2, size=400)
    >>> source = ra.Predictions(logits=rng.normal(size=(400, 2)) + 2 * np.eye(2)[labels], labels=labels)
    >>> policy = ra.audit(source).policy
    >>> policy.apply(ra.Predictions(logits=[[6, 0], [0, 0]]))["action"].tolist()
    ['accept', 'defer']
    """

    classes: tuple[str, ...]
    kind: Kind
    normalised: bool
    needs_passes: bool
    calibrator: Named | None
    conformal: Named | None
    risk: RiskModel
    gate: Named
    triage: Mapping[str, str] = field(default_factory=dict)
    fitted_on: str = "source"
    synthetic: bool = False
    notes: tuple[str, ...] = ()

    def apply(self, predictions: Predictions) -> pd.DataFrame:
        """Decide on new cases. A row's result is the same alone as among a million.

        Returns
        -------
        DataFrame with a row for each case
            ``id`` (if given), ``class``, ``confidence``, ``prob_<class>``, ``set`` (class names joined by
            "|"), ``set_size``, ``risk``, ``action`` (accept, review or defer) and ``priority`` (if there is a
            triage map).

        Raises
        ------
        InputError
            If the predictions' classes or kind differ from the policy's.
        """
        predictions = self.accepted(predictions)
        return self.decide(predictions).to_frame(predictions, self.triage)

    def decide(self, predictions: Predictions) -> Decisions:
        """Do as `apply` does, but return arrays, with the classes in the policy's order."""
        evidence = evidence_for(self.accepted(predictions), self.calibrator, self.conformal)
        risk = self.risk.score(evidence)
        return Decisions(evidence.probs, *top_class(evidence), evidence.sets, risk, self._actions(risk))

    def accepted(self, predictions: Predictions) -> Predictions:
        """Return the predictions in this policy's class order, if they are of the kind it was fitted on."""
        if not isinstance(predictions, Predictions):
            raise InputError(f"Expected reliaudit.Predictions(logits=...); got {type(predictions).__name__}.")
        fitted, given = self.kind, predictions.kind
        if fitted == given == "logits" and predictions.normalised != self.normalised:
            if self.normalised or len(predictions) >= _ROWS_TO_TELL_LOG_PROBABILITIES:
                names = ("raw logits", "log-probabilities")
                raise _other_kind(names[self.normalised], names[predictions.normalised])
        elif fitted != given:
            raise _other_kind(fitted, given)
        if self.needs_passes and (predictions.passes is None or predictions.passes.shape[1] < 2):
            raise _other_kind("predictions with repeated passes", "predictions without them")
        return predictions.in_class_order(self.classes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as standard JSON, atomically."""
        storage.write_json(Path(path), self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Give the content of ``policy.json``."""
        parts = {"calibrator": self.calibrator, "conformal": self.conformal, "gate": self.gate}
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "fitted_on": self.fitted_on,
            "synthetic": self.synthetic,
            "classes": list(self.classes),
            "kind": self.kind,
            "normalised": self.normalised,
            "needs_passes": self.needs_passes,
            **{name: None if part is None else part.to_json() for name, part in parts.items()},
            "signals": self.risk.to_json(),
            "triage": dict(self.triage),
            "notes": list(self.notes),
        }

    @classmethod
    def load(cls, path: str | os.PathLike[str], registry: Registry | None = None) -> "Policy":
        """Read a saved policy. It names registered components only, and cannot run code."""
        content = storage.read_versioned_json(Path(path), FORMAT, FORMAT_VERSION)
        registry = registry or Registry()
        try:
            policy = cls._from_json(content, registry)
            policy._try_out()
        except ReliauditError as error:
            raise InputError(f"The policy {path} cannot be used. {error}") from error
        except Exception as error:  # a component may fail in any way on state that it did not write
            raise InputError(f"The policy {path} is damaged ({type(error).__name__}: {error}).") from error
        return policy

    @classmethod
    def _from_json(cls, content: dict[str, Any], registry: Registry) -> "Policy":
        from pydantic import TypeAdapter

        def field(name: str, form: Any) -> Any:
            return TypeAdapter(form).validate_python(content[name], strict=True)

        def part(kind: str) -> Named | None:
            return None if content["kind"] == "top1" else Named.from_json(content[kind], registry, kind)

        return cls(
            classes=class_names(field("classes", list[str]), len(content["classes"])),
            kind=field("kind", Kind),
            normalised=field("normalised", bool),
            needs_passes=field("needs_passes", bool),
            calibrator=part("calibrator"),
            conformal=part("conformal"),
            risk=RiskModel.from_json(content["signals"], registry),
            gate=Named.from_json(content["gate"], registry, "gate"),
            triage=field("triage", dict[str, str]),
            fitted_on=field("fitted_on", str),
            synthetic=field("synthetic", bool),
            notes=tuple(field("notes", list[str])),
        )

    def _actions(self, risk: Array) -> Array:
        actions = np.asarray(self.gate.component.decide(risk))
        if actions.shape != risk.shape or not np.isin(actions, (0, 1, 2)).all():
            raise InputError(f"The gate {self.gate.name!r} must return 0, 1 or 2 for each row.")
        return actions.astype(np.int8)

    def _try_out(self) -> None:
        """Run the parts on made-up rows, so that a damaged policy fails now rather than in use."""
        for count in (1, 2):  # state of a wrong length may broadcast against one count, but not both
            if self.kind != "top1":
                rows = Predictions(logits=np.zeros((count, len(self.classes))), classes=self.classes)
                evidence_for(rows, self.calibrator, self.conformal)
            self._actions(np.zeros(count))


def _other_kind(fitted: str, given: str) -> InputError:
    return InputError(
        f"The policy was fitted on {fitted}, but these are {given}. Its calibration and risk do not carry "
        "over from one to the other: save both in the same form."
    )
