"""One yes-or-no policy for each label, in one file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reliaudit import storage
from reliaudit.data.labelsets import ANSWERS, notes_together
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.policy.answering import parse_aim
from reliaudit.policy.decisions import Decisions, spelled
from reliaudit.policy.policy import FORMAT, FORMAT_VERSION, Policy
from reliaudit.rules.interface import class_index
from reliaudit.selective import ACTIONS
from reliaudit.settings import PolicySettings

_YES = ANSWERS[1]


@dataclass(frozen=True, eq=False)
class MultilabelPolicy:
    """A binary `Policy` for each label. `Policy.load` returns one for a multi-label audit's file.

    Attributes
    ----------
    policies : mapping of label to Policy

    Examples
    --------
    >>> import reliaudit as ra
    >>> from reliaudit.data.labelsets import by_label
    >>> rng = np.random.default_rng(0)
    >>> truth, names = rng.integers(2, size=(400, 2)), ["mass", "edema"]
    >>> tasks = by_label(logits=rng.normal(size=(400, 2)) + 4 * truth - 2, labels=truth, classes=names)
    >>> policy = MultilabelPolicy({label: ra.audit(rows).policy for label, rows in tasks.items()})
    >>> policy.apply(by_label(logits=[[5.0, 5.0], [-5.0, 5.0]], classes=names))["labels"].tolist()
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

    def apply(self, tasks: Mapping[str, Predictions]) -> pd.DataFrame:
        """Decide on new cases.

        Returns
        -------
        DataFrame with a row for each case
            ``id`` (if given); ``labels``, those answered yes, joined by "|"; ``action``, the most cautious of
            the labels' actions; and for each label ``class_<label>`` (yes or no), ``prob_<label>``,
            ``set_<label>``, ``risk_<label>``, ``action_<label>``, and its zone and priority if it has them.
        """
        tasks = self.accepted(tasks)
        decisions, first = self.decide(tasks), next(iter(tasks.values()))
        answers = np.column_stack([own.predicted == 1 for own in decisions.values()])
        columns: dict[str, Any] = {} if first.ids is None else {"id": first.ids}
        columns["labels"] = spelled(answers, np.array(self.classes, dtype=object))
        columns["action"] = np.array(ACTIONS, dtype=object)[
            np.max([own.actions for own in decisions.values()], axis=0)
        ]
        for label, own in decisions.items():
            named = own.columns(tasks[label], self.policies[label].triage)
            named["prob"] = named.get(f"prob_{_YES}")
            kept = ("class", "zone", "prob", "set", "risk", "action", "priority")
            columns |= {f"{name}_{label}": named[name] for name in kept if name in named}
        return pd.DataFrame(columns, index=getattr(first, "index", None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all the labels' policies as one standard JSON file, atomically."""
        storage.write_json(Path(path), self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Give the content of ``policy.json``."""
        labels = {label: policy.to_json() for label, policy in self.policies.items()}
        return {"format": FORMAT, "format_version": FORMAT_VERSION, "labels": labels}


def settings_by_label(settings: PolicySettings, labels: Sequence[str]) -> dict[str, PolicySettings]:
    """Give each label its binary task's settings. What names a label is for that one; the rest is for all.

    Examples
    --------
    >>> settings = settings_by_label(PolicySettings(threshold={"mass": 0.2, "*": 0.4}), ["mass", "edema"])
    >>> settings["mass"].threshold, settings["edema"].threshold
    (0.2, 0.4)
    """
    if settings.merge or settings.costs:
        raise InputError(
            "Each label is a yes-or-no task of its own, so merge and a table of costs do not apply."
        )

    def of(label: str, named: Mapping[str, Any], what: str) -> Any:
        own = {labels[class_index(name, labels, what)]: value for name, value in named.items() if name != "*"}
        return own.get(label, named.get("*"))

    thresholds = settings.threshold if isinstance(settings.threshold, dict) else {"*": settings.threshold}
    aims: dict[str, dict[str, float]] = {}
    for figure, name, least in map(parse_aim, settings.operate):
        aims.setdefault(figure, {})[name or "*"] = least
    result = {}
    for label in labels:
        own = {figure: of(label, named, "an operating point") for figure, named in aims.items()}
        cost, priority = of(label, settings.cost, "the costs"), of(label, settings.triage, "policy.triage")
        result[label] = settings.model_copy(
            update={
                "threshold": of(label, thresholds, "a threshold"),
                "operate": tuple(
                    f"{figure}>={least:.12f}" for figure, least in own.items() if least is not None
                ),
                "cost": {} if cost is None else {_YES: cost},
                "triage": {} if priority is None else {_YES: priority},
            }
        )
    return result
