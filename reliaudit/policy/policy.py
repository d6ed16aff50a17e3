"""A policy, and applying it. The model as it is, is the policy with nothing fitted."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from reliaudit import io, storage
from reliaudit.arrays import Array, extremes
from reliaudit.data.labels import LabelType, class_names, typed_classes
from reliaudit.data.labelsets import ANSWERS, notes_together
from reliaudit.data.merging import merged_classes
from reliaudit.data.predictions import Kind, Predictions
from reliaudit.errors import InputError, listing
from reliaudit.io.account import Expected
from reliaudit.outcomes import Outcome
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.policy import answering, fingerprints
from reliaudit.policy.caveats import caveats_of, stray_certificate
from reliaudit.policy.decisions import Decisions, spelled
from reliaudit.policy.kinds import check_kind, other_kind, top_class_only
from reliaudit.policy.risk import RiskModel
from reliaudit.policy.schema import FORMAT, FORMAT_VERSION
from reliaudit.policy.stages import Head, evidence_for
from reliaudit.policy.stored import PARTS, fields_of, read_content, usable
from reliaudit.report.wording.policy import rule_in_words, text_of
from reliaudit.rules.interface import UNSURE
from reliaudit.selective import ACTIONS, ClosedGate
from reliaudit.selective.base import ACCEPT, DEFER, REVIEW
from reliaudit.settings import PolicySettings
from reliaudit.uncertainty import Evidence

CLOSED = Named("closed", {}, ClosedGate())


@dataclass(frozen=True, kw_only=True, eq=False)
class Policy:
    """A frozen calibrator, decision rule, conformal predictor, risk score and gate.

    `audit` fits one; `load` reads one.

    Attributes
    ----------
    model_classes : tuple of str
        The model's own classes.
    classes : tuple of str
        The classes after merging.
    costs : array of shape (k, k), or None
        What each answer costs, true by answered.
    kind : {"logits", "probabilities", "top1"}
        What it was fitted on, and so what it accepts.
    label_type : {"text", "integer", "boolean"}
        The type of the labels that it was fitted on, in which it answers.
    calibrator : component or None
        It turns scores into probabilities. Like the next three parts, it has its ``name``, its ``settings``
        and what it learned, such as ``temperature_``.
    rule : component
        It chooses the answer.
    conformal : component or None
        It gives the set of plausible classes.
    gate : component
        It turns the risk into an action.
    head : Head or None
        A refitted last layer, which comes before the calibrator.
    fitted_on : str
        "source", or "target:" and a name for a repaired policy.
    parts_fitted_on : mapping of str to str
        The same for each part, or "stated" for one that was not fitted.
    assumed_mix : mapping of class to float, or "same"
        For scores that were aligned without labels, the class mix that this assumes. Otherwise empty.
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

    # How the model's outputs are read, as the user states it.
    model_classes: tuple[str, ...]
    merge: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    aggregate: Literal["mean", "max"] | None = None
    costs: Array | None = None
    stated_rule: Named | None = None
    # What it was fitted on. The model as it is has no kind, and takes any.
    kind: Kind | None = None
    normalised: bool = False
    needs_passes: bool = False
    ranks_only: bool = False
    label_type: LabelType = "text"
    # The parts, in the order in which they run.
    head: Head | None = None
    calibrator: Named | None = None
    rule: Named = answering.ARGMAX
    conformal: Named | None = None
    risk: RiskModel = field(default_factory=RiskModel)
    gate: Named = CLOSED
    triage: Mapping[str, str] = field(default_factory=dict)
    fitted_on: str = "source"
    parts_fitted_on: Mapping[str, str] = field(default_factory=dict)
    assumed_mix: Mapping[str, float] | str = field(default_factory=dict)
    fingerprints: tuple[tuple[str, ...], ...] = ()
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    remarks: tuple[Outcome | str, ...] = ()  # the notes of its first fitting, for a report to word. Not saved

    @classmethod
    def as_it_is(
        cls, settings: PolicySettings, classes: Sequence[str], registry: Registry | None = None
    ) -> "Policy":
        """Take a model with nothing fitted: only merged, aggregated and read by a stated rule.

        Without a rule, the answer is the model's own decision if it gave one, and else the likeliest class.

        Examples
        --------
        >>> settings = PolicySettings(merge={"malignant": ["BCC", "MEL"]}, threshold=0.25)
        >>> model = Policy.as_it_is(settings, ["BCC", "MEL", "NEV"])
        >>> rows = Predictions(probabilities=[[0.2, 0.1, 0.7]], classes=model.model_classes)
        >>> model.classes, model.raw_answers(rows).tolist()
        (('NEV', 'malignant'), [1])
        """
        model = cls(
            model_classes=tuple(classes),
            merge=settings.merge,
            aggregate=settings.aggregate,
        )
        costs = answering.cost_table(settings, model.classes)
        rule = answering.stated_rule(settings, model.classes, costs, registry)
        return dataclasses.replace(model, costs=costs, stated_rule=rule).unfitted

    @property
    def fitted(self) -> bool:
        """Whether it is more than the model as it is."""
        return self.kind is not None

    @cached_property
    def unfitted(self) -> "Policy":
        """The same model as it is."""
        return Policy(
            model_classes=self.model_classes,
            merge=self.merge,
            aggregate=self.aggregate,
            costs=self.costs,
            stated_rule=self.stated_rule,
            rule=self.stated_rule or answering.ARGMAX,
        )

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return merged_classes(self.model_classes, self.merge) if self.merge else self.model_classes

    @property
    def expects(self) -> Expected:
        """What a reader must know of new cases: the model's own classes, before any merging, and its kind."""
        kind = "score" if self.ranks_only else self.kind
        return Expected(self.model_classes, kind, self.merge, by_label=False)

    @property
    def thresholds(self) -> dict[str, float]:
        """The calibrated probability, or ranking score, from which a class with a threshold is answered."""
        return dict(getattr(self.rule, "thresholds_", {}))

    @property
    def caveats(self) -> tuple[str, ...]:
        """What to know before relying on it: where its promises hold, and which could not be made."""
        return tuple(map(text_of, caveats_of(self)))

    def describe_rule(self, predictions: Predictions | None = None) -> str:
        """Say what is answered, in words that follow "It answers"."""
        return rule_in_words(self.rule_terms(predictions))

    def rule_terms(self, predictions: Predictions | None = None) -> dict[str, Any]:
        """Say what is answered, in names and numbers."""
        return answering.terms_of(self.rule if predictions is None else self.rule_for(predictions))

    def rule_for(self, predictions: Predictions) -> Named:
        """Give the rule that reads these predictions. The model as it is keeps any decisions of its own."""
        if self.fitted or self.stated_rule or predictions.answers is None:
            return self.rule
        return answering.OWN_ANSWERS

    def was_fitted_on(self, predictions: Predictions) -> bool:
        """Say whether these predictions hold most of the rows that it was fitted or repaired on."""
        return fingerprints.matches(self.fingerprints, self.accepted(predictions))

    def apply(self, predictions: Predictions | pd.DataFrame) -> pd.DataFrame:
        """Decide on new cases. A row's result is the same alone as among a million.

        A DataFrame is read as ``reliaudit apply`` reads a file.

        Returns
        -------
        DataFrame with a row for each case, or for each group if the policy aggregates
            ``id`` (if given), ``class`` (in the labels' own type), ``confidence``, ``zone`` (if the rule can
            be unsure),
            ``prob_<class>``, ``set`` (class names joined by "|"), ``set_size``, ``risk``, ``action`` (accept,
            review or defer) and ``priority`` (if there is a triage map).

        Raises
        ------
        InputError
            If the predictions' classes or kind differ from the policy's.
        """
        if isinstance(predictions, pd.DataFrame):
            predictions = io.read(predictions, like=self.expects, scores_only=True).predictions
        predictions = self.accepted(predictions)
        decisions = self._decided(predictions)
        table = decisions.to_frame(predictions, self.triage)
        if (label_type := self.label_type if self.fitted else predictions.label_type) != "text":
            table["class"] = typed_classes(self.classes, label_type)[decisions.predicted]
        return table

    def decide(self, predictions: Predictions) -> Decisions:
        """Do as `apply` does, but return arrays, with the classes in the policy's order."""
        return self._decided(self.accepted(predictions))

    def has_raw_answers(self, predictions: Predictions) -> bool:
        """Say whether `raw_answers` mean anything. For a score that only ranks, they take a threshold."""
        rule = self.unfitted.rule_for(predictions)
        return (
            not predictions.ranks_only
            or rule.name == "own_answers"
            or answering.reads_ranks(rule, predictions)
        )

    def raw_answers(self, predictions: Predictions) -> Array:
        """Give the class indices that the model answers as it is, under any stated rule."""
        predictions = self.accepted(predictions)
        rule = self.unfitted.rule_for(predictions)
        answering.check_usable(rule, predictions)
        if rule.name == "argmax" or predictions.kind == "top1" or not len(predictions):
            return predictions.predicted
        return answering.answers_of(rule, predictions, predictions.probabilities)[0]

    def accepted(self, predictions: Predictions) -> Predictions:
        """Return the predictions merged, aggregated and in class order, if they are of the right kind.

        Doing so twice is the same as once.
        """
        if not isinstance(predictions, Predictions):
            raise InputError(f"Expected reliaudit.Predictions(logits=...); got {type(predictions).__name__}.")
        if self.merge and predictions.classes == class_names(None, len(self.model_classes)):
            predictions = predictions.in_class_order(self.model_classes)  # a frame's columns may name them
        predictions = prepared(predictions, self).in_class_order(self.classes)
        if self.kind == "top1" and predictions.kind == "probabilities" and len(self.classes) == 2:
            predictions = top_class_only(predictions)
        if not (self.fitted and len(predictions)):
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
        return evidence_for(
            predictions, self.calibrator, self.conformal, self.head, self.rule_for(predictions)
        )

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
            **({"assumed_mix": self.assumed_mix} if self.assumed_mix else {}),
            "synthetic": self.synthetic,
            "classes": list(self.classes),
            "kind": self.kind,
            "normalised": self.normalised,
            "ranks_only": self.ranks_only,
            "needs_passes": self.needs_passes,
            **({} if self.label_type == "text" else {"label_type": self.label_type}),
            "model": self.model_json(),
            **{name: None if part is None else part.to_json() for name, part in parts.items()},
            "signals": self.risk.to_json(),
            "triage": dict(self.triage),
            "notes": list(self.notes),
            "fingerprints": [" ".join(hashes) for hashes in self.fingerprints],
        }

    def model_json(self) -> dict[str, Any]:
        """Give the part of ``policy.json`` that says how the model's outputs are read."""
        return {
            "classes": list(self.model_classes),
            "merge": {name: list(members) for name, members in self.merge.items()},
            "aggregate": self.aggregate,
            "costs": None if self.costs is None else self.costs.tolist(),
            "rule": self.stated_rule and self.stated_rule.to_json(),
        }

    @classmethod
    def load(cls, path: str | os.PathLike[str], registry: Registry | None = None) -> "Policy | Any":
        """Read a saved policy, or a `MultilabelPolicy`. It names registered components, and runs no code."""
        content, registry = read_content(Path(path)), registry or Registry()
        with usable(path):
            if "labels" in content:
                labels = content["labels"].items()
                return MultilabelPolicy({label: cls.from_json(own, registry) for label, own in labels})
            policy = cls.from_json(content, registry)
        if stray := stray_certificate(policy):
            warnings.warn(f"{path}: {text_of(stray)}", stacklevel=2)
        return policy

    @classmethod
    def from_json(cls, content: dict[str, Any], registry: Registry) -> "Policy":
        """Undo `to_json`, and run the parts on made-up rows, so that a damaged policy fails now."""
        policy = cls(**fields_of(content, registry))
        for count in (1, 2):  # state of a wrong length may broadcast against one count, but not both
            if policy.kind != "top1":
                logits, answers = np.zeros((count, len(policy.classes))), [policy.classes[0]] * count
                rows = Predictions(logits=logits, predicted=answers, classes=policy.classes)
                dataclasses.replace(policy, head=None).evidence(rows)
                answering.answers_of(policy.unfitted.rule_for(rows), rows, rows.probabilities)
            policy.actions(np.zeros(count))
        return policy

    def _decided(self, predictions: Predictions) -> Decisions:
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
        probs = None if self.calibrator is None else table
        sets = None if self.conformal is None else table.astype(bool)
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


_OF_EACH_LABEL = ("label", "class", "zone", "prob", "set", "risk", "action", "priority")


@dataclass(frozen=True, eq=False)
class MultilabelPolicy:
    """A binary `Policy` for each label. `Policy.load` returns one for a multi-label audit's file.

    Attributes
    ----------
    policies : mapping of label to Policy
        The policy for each label's yes-or-no question.

    Examples
    --------
    >>> import reliaudit as ra
    >>> rng = np.random.default_rng(0)
    >>> truth, names = rng.integers(2, size=(400, 2)), ["mass", "edema"]
    >>> tasks = ra.by_label(logits=rng.normal(size=(400, 2)) + 4 * truth - 2, labels=truth, classes=names)
    >>> policy = MultilabelPolicy({label: ra.audit(rows).policy for label, rows in tasks.items()})
    >>> policy.apply(ra.by_label(logits=[[5.0, 5.0], [-5.0, 5.0]], classes=names))["labels"].tolist()
    ['mass|edema', 'edema']
    """

    policies: Mapping[str, Policy]

    def __post_init__(self) -> None:
        if not self.policies or any(policy.classes != ANSWERS for policy in self.policies.values()):
            raise InputError(f"A multi-label policy needs labels, each with the classes {listing(ANSWERS)}.")

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels."""
        return tuple(self.policies)

    @property
    def expects(self) -> Expected:
        """What a reader must know of new cases."""
        first = next(iter(self.policies.values()))
        return dataclasses.replace(first.expects, classes=self.classes, by_label=True)

    @property
    def aggregate(self) -> str | None:
        """How a group's rows are joined into one, if any label's policy joins them."""
        return next((policy.aggregate for policy in self.policies.values() if policy.aggregate), None)

    @property
    def synthetic(self) -> bool:
        """Whether it was fitted on made-up cases."""
        return any(policy.synthetic for policy in self.policies.values())

    @property
    def caveats(self) -> tuple[str, ...]:
        """Each label's caveats. One that several share is given once."""
        return notes_together({label: policy.caveats for label, policy in self.policies.items()})

    def accepted(self, tasks: Mapping[str, Predictions]) -> dict[str, Predictions]:
        """Return each label's predictions as its policy takes them, in the policy's order of labels."""
        if not isinstance(tasks, Mapping):
            raise InputError(
                "This policy is for several labels, so it takes reliaudit.by_label(...); "
                f"got {type(tasks).__name__}."
            )
        given = {label.casefold(): rows for label, rows in tasks.items()} | dict(tasks)
        names = {label: label if label in given else label.casefold() for label in self.policies}
        if missing := [label for label, name in names.items() if name not in given]:
            raise InputError(
                f"The policy needs scores for {listing(missing)}; these are for {listing(tasks)}."
            )
        accepted = {label: self.policies[label].accepted(given[name]) for label, name in names.items()}
        if len({len(rows) for rows in accepted.values()}) > 1:
            raise InputError("Each label needs a score for each case, but their numbers of rows differ.")
        return accepted

    def decide(self, tasks: Mapping[str, Predictions]) -> dict[str, Decisions]:
        """Give each label's decisions, as arrays."""
        return {label: self.policies[label].decide(rows) for label, rows in self.accepted(tasks).items()}

    def apply(self, tasks: Mapping[str, Predictions] | pd.DataFrame) -> pd.DataFrame:
        """Decide on new cases.

        Returns
        -------
        DataFrame with a row for each case
            ``id`` (if given); ``labels``, those answered yes, joined by "|"; ``action``, the most cautious of
            the labels' actions; and for each label ``class_<label>`` (yes or no), ``prob_<label>``,
            ``set_<label>``, ``risk_<label>``, ``action_<label>``, and its zone and priority if it has them.
        """
        if isinstance(tasks, pd.DataFrame):
            tasks = io.read_any(tasks, like=self.expects, scores_only=True).by_label
        tasks = self.accepted(tasks)
        decided = self.decide(tasks).items()
        columns = {label: own.columns(tasks[label], self.policies[label].triage) for label, own in decided}
        index = getattr(next(iter(tasks.values())), "index", None)
        return pd.DataFrame(side_by_side(columns), index=index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all the labels' policies as one standard JSON file, atomically."""
        storage.write_json(Path(path), self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Give the content of ``policy.json``."""
        labels = {label: policy.to_json() for label, policy in self.policies.items()}
        return {"format": FORMAT, "format_version": FORMAT_VERSION, "labels": labels}


AnyPolicy = Policy | MultilabelPolicy
"""What is saved and deployed."""


def side_by_side(by_task: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Lay the columns of each task's decisions out as one table. A lone task's stay as they are."""
    if "" in by_task:
        return by_task[""]
    first, yes = next(iter(by_task.values())), ANSWERS[1]
    joined = {"id": first["id"]} if "id" in first else {}
    answers = np.column_stack([own["class"] == yes for own in by_task.values()])
    joined["labels"] = spelled(answers, np.array(list(by_task), dtype=object))
    if "action" in first:
        actions = [pd.Categorical(own["action"], ACTIONS).codes for own in by_task.values()]
        joined["action"] = np.array(ACTIONS, dtype=object)[np.max(actions, axis=0)]
    for label, own in by_task.items():
        own = own | ({"prob": own[f"prob_{yes}"]} if f"prob_{yes}" in own else {})
        joined |= {f"{name}_{label}": own[name] for name in _OF_EACH_LABEL if name in own}
    return joined


def prepared(predictions: Predictions, settings: PolicySettings | Policy) -> Predictions:
    """Merge the classes and aggregate the groups, as the settings say. A split comes after this."""
    predictions = predictions.merged(settings.merge)
    return (
        predictions.aggregated(settings.aggregate) if settings.aggregate and len(predictions) else predictions
    )
