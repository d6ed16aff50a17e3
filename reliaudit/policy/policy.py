"""A fitted policy, and applying it."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reliaudit import storage
from reliaudit.arrays import Array, extremes
from reliaudit.data.predictions import Kind, Predictions
from reliaudit.errors import InputError
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.policy import answering, fingerprints
from reliaudit.policy.caveats import caveats_of
from reliaudit.policy.decisions import Decisions
from reliaudit.policy.head import Head
from reliaudit.policy.kinds import check_kind, other_kind, top_class_only
from reliaudit.policy.one_row import decide_one
from reliaudit.policy.risk import RiskModel
from reliaudit.policy.shipped import AsShipped
from reliaudit.policy.stages import evidence_for
from reliaudit.rules.interface import UNSURE
from reliaudit.selective import ClosedGate
from reliaudit.selective.base import ACCEPT, DEFER, REVIEW
from reliaudit.uncertainty import Evidence

FORMAT, FORMAT_VERSION = "reliaudit-policy", 2
PARTS = ("head", "calibrator", "rule", "conformal", "gate")
CLOSED = Named("closed", {}, ClosedGate())


@dataclass(frozen=True, kw_only=True, eq=False)
class Policy:
    """A frozen calibrator, decision rule, conformal predictor, risk score and gate.

    `audit` fits one; `load` reads one.

    Attributes
    ----------
    classes : tuple of str
        After merging.
    kind : {"logits", "probabilities", "top1"}
        What it was fitted on, and so what it accepts.
    calibrator, rule, conformal, gate
        Each has its ``name``, its ``settings`` and what it learned, such as ``temperatures_``.
    head : Head or None
        A refitted last layer, which comes before the calibrator.
    fitted_on : str
        "source", or "target:" and a name for a repaired policy.
    parts_fitted_on : mapping of str to str
        The same for each part, or "stated" for one that was not fitted.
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
    ranks_only: bool = False
    shipped: AsShipped
    head: Head | None = None
    calibrator: Named | None
    rule: Named = answering.ARGMAX
    conformal: Named | None
    risk: RiskModel
    gate: Named
    triage: Mapping[str, str] = field(default_factory=dict)
    fitted_on: str = "source"
    parts_fitted_on: Mapping[str, str]
    fingerprints: tuple[tuple[str, ...], ...] = ()
    synthetic: bool = False
    notes: tuple[str, ...] = ()

    @property
    def model_classes(self) -> tuple[str, ...]:
        """The model's classes, before merging."""
        return self.shipped.model_classes

    @property
    def costs(self) -> Array | None:
        """What each answer costs, of shape (k, k), true by answered, if costs were given."""
        return self.shipped.costs

    @property
    def thresholds(self) -> dict[str, float]:
        """The calibrated probability, or ranking score, from which a class with a threshold is answered."""
        return dict(getattr(self.rule, "thresholds_", {}))

    @property
    def caveats(self) -> tuple[str, ...]:
        """What to know before relying on it: where its promises hold, and which could not be made."""
        return tuple(caveats_of(self))

    def describe_rule(self) -> str:
        """Say what is answered, in words that follow "It answers"."""
        return answering.described(self.rule)

    def was_fitted_on(self, predictions: Predictions) -> bool:
        """Say whether these predictions hold most of the rows that it was fitted or repaired on."""
        return fingerprints.matches(self.fingerprints, self.accepted(predictions))

    def apply(self, predictions: Predictions) -> pd.DataFrame:
        """Decide on new cases. A row's result is the same alone as among a million.

        Returns
        -------
        DataFrame with a row for each case, or for each group if the policy aggregates
            ``id`` (if given), ``class``, ``confidence``, ``zone`` (if the rule can be unsure),
            ``prob_<class>``, ``set`` (class names joined by "|"), ``set_size``, ``risk``, ``action`` (accept,
            review or defer) and ``priority`` (if there is a triage map).

        Raises
        ------
        InputError
            If the predictions' classes or kind differ from the policy's.
        """
        predictions = self.accepted(predictions)
        return self._decided(predictions).to_frame(predictions, self.triage)

    def decide(self, predictions: Predictions) -> Decisions:
        """Do as `apply` does, but return arrays, with the classes in the policy's order."""
        return self._decided(self.accepted(predictions))

    def raw_answers(self, predictions: Predictions) -> Array:
        """Give the answers of the model as it is, under a stated rule but with nothing fitted."""
        return self.shipped.raw_answers(self.accepted(predictions))

    def accepted(self, predictions: Predictions) -> Predictions:
        """Return the predictions merged, aggregated and in class order, if they are of the right kind."""
        predictions = self.shipped.accepted(predictions)
        if self.kind == "top1" and predictions.kind == "probabilities" and len(self.classes) == 2:
            predictions = top_class_only(predictions)
        if not len(predictions):
            return predictions
        check_kind(self, predictions)
        if self.needs_passes and (predictions.passes is None or predictions.passes.shape[1] < 2):
            raise other_kind("predictions with repeated passes", "predictions without them")
        if self.head is not None and self.head.weights is not None:
            self.head.checked_features(predictions)
        answering.check_usable(self.rule, predictions)
        return predictions

    def evidence(self, predictions: Predictions) -> Evidence:
        """Run the parts that come before the risk, on predictions that were `accepted`."""
        return evidence_for(predictions, self.calibrator, self.conformal, self.head, self.rule)

    def refitted(self, place: str, rows: Iterable[Predictions] = (), **parts: Any) -> "Policy":
        """Swap in parts, recording that they were fitted on ``rows`` of ``place``, such as "target:phone"."""
        changed = {part: place for part in PARTS if part in parts}
        if "rule" in parts and not hasattr(parts["rule"].component, "fit"):
            changed["rule"] = "stated"
        if parts.get("gate") is CLOSED:
            changed["gate"] = "stated"
        policy = dataclasses.replace(self, **parts)
        places = {
            part: at for part, at in {**self.parts_fitted_on, **changed}.items() if getattr(policy, part)
        }
        rows = list(rows)
        added = [fingerprints.fingerprint(rows)] if rows else []
        return dataclasses.replace(policy, parts_fitted_on=places, fingerprints=(*self.fingerprints, *added))

    def closed(self) -> "Policy":
        """Give the same policy with a gate that accepts nothing."""
        return self.refitted("stated", gate=CLOSED)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as standard JSON, atomically."""
        storage.write_json(Path(path), self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Give the content of ``policy.json``."""
        parts = {name: getattr(self, name) for name in PARTS}
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "fitted_on": self.fitted_on,
            "parts_fitted_on": dict(self.parts_fitted_on),
            "synthetic": self.synthetic,
            "classes": list(self.classes),
            "kind": self.kind,
            "normalised": self.normalised,
            "ranks_only": self.ranks_only,
            "needs_passes": self.needs_passes,
            "model": self.shipped.to_json(),
            **{name: None if part is None else part.to_json() for name, part in parts.items()},
            "signals": self.risk.to_json(),
            "triage": dict(self.triage),
            "notes": list(self.notes),
            "fingerprints": [" ".join(hashes) for hashes in self.fingerprints],
        }

    @classmethod
    def load(cls, path: str | os.PathLike[str], registry: Registry | None = None) -> "Policy | Any":
        """Read a saved policy, or a `MultilabelPolicy`. It names registered components, and runs no code."""
        from reliaudit.policy.loading import load_policy

        return load_policy(Path(path), registry or Registry())

    def _decided(self, predictions: Predictions) -> Decisions:
        if len(predictions) == 1 and self.kind != "top1":
            return decide_one(self, predictions)
        if not len(predictions):
            return self._no_decisions()
        evidence = self.evidence(predictions)
        risk = self.risk.score(evidence)
        actions = self.actions(risk)
        if evidence.zones is not None:
            actions[(evidence.zones == UNSURE) & (actions == ACCEPT)] = REVIEW
        answers = evidence.answered()
        return Decisions(
            evidence.probs, answers, evidence.confidence(), evidence.sets, risk, actions, evidence.zones
        )

    def _no_decisions(self) -> Decisions:
        none, table = np.empty(0), np.empty((0, len(self.classes)))
        probs, sets = (None, None) if self.kind == "top1" else (table, table.astype(bool))
        zones = getattr(self.rule.component, "zones", lambda probs: None)(table)
        return Decisions(probs, none.astype(np.intp), none, sets, none, none.astype(np.int8), zones)

    def actions(self, risk: Array) -> Array:
        """Give the gate's action for each risk."""
        actions = np.asarray(self.gate.component.decide(risk))
        whole = actions.dtype.kind in "iub" or np.isin(actions, (ACCEPT, REVIEW, DEFER)).all()
        least, most = extremes(actions) if whole and actions.shape == risk.shape else (-1, -1)
        if least < ACCEPT or most > DEFER:
            raise InputError(f"The gate {self.gate.name!r} must return 0, 1 or 2 for each row.")
        return actions.astype(np.int8)
