"""Loading a protocol's datasets, pooling the source, and checking all of it before any training."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from reliaudit.arrays import Array
from reliaudit.cases import Cases
from reliaudit.errors import InputError, listing
from reliaudit.labels import as_names
from reliaudit.plugins import Registry
from reliaudit.predictions import Predictions
from reliaudit.protocol.checks import located
from reliaudit.protocol.components import load_dataset
from reliaudit.protocol.hashing import digest
from reliaudit.protocol.schema import Protocol

_NAME_COLUMNS = ("ids", "groups", "domains", "partitions")
Loaded = Cases | Predictions


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases with checked labels and names, and a hash of all but their labels that a model can see."""

    cases: Cases
    facts: Predictions
    """What is known of the cases. Its scores are placeholders."""
    key: str

    @classmethod
    def of(cls, cases: Cases, classes: Sequence[str]) -> Self:
        """Check the cases as predictions are checked: for repeated ids, leaking groups and the like."""
        if not len(cases):
            raise InputError("The dataset has no rows.")
        facts = Predictions(
            confidence=np.ones(len(cases)),
            predicted=np.full(len(cases), classes[0]),
            classes=classes,
            labels=cases.labels,
            attributes=cases.attributes,
            synthetic=cases.synthetic,
            notes=cases.notes,
            **{name: getattr(cases, name) for name in _NAME_COLUMNS},
        )
        key = digest(inputs_hash(cases), facts.ids, facts.groups, facts.domains, facts.attributes)
        return cls(dataclasses.replace(cases, labels=None, partitions=None), facts, key)

    def subset(self, mask: Array) -> "Rows":
        """Keep the rows that a mask selects."""
        return Rows(self.cases.subset(mask), self.facts.subset(mask), digest(self.key, mask))

    def labelled(self) -> Cases:
        """Give the cases with their labels, as class names. Only training and explanations see these."""
        return dataclasses.replace(self.cases, labels=self.facts.label_names)

    def described(self, scores: Predictions) -> Predictions:
        """Join a model's scores on these rows to what is known of them."""
        return scores.replace(
            labels=self.facts.label_names,
            attributes=self.facts.attributes,
            synthetic=self.facts.synthetic or scores.synthetic,
            notes=(*self.facts.notes, *scores.notes),
            **{name: getattr(self.facts, name) for name in _NAME_COLUMNS},
        )


@dataclass(frozen=True)
class Data:
    """All the cases of an experiment."""

    source: Rows
    targets: Mapping[str, Rows]

    @classmethod
    def of(
        cls, sources: Mapping[str, Cases], targets: Mapping[str, Cases], classes: Sequence[str] | None
    ) -> Self:
        """Pool the sources, and check every dataset against the classes."""
        with located("source"):
            source = _pooled_cases(sources)
            checked = Rows.of(source, classes or _classes_seen(source))
        rows = {}
        for name, target in targets.items():
            with located(f"targets.{name}"):
                rows[name] = Rows.of(dataclasses.replace(target, partitions=None), checked.facts.classes)
        return cls(checked, rows)


def load_all(
    protocol: Protocol, folder: Path, registry: Registry
) -> tuple[dict[str, Loaded], dict[str, Loaded]]:
    """Read the sources and the targets. If several are missing, the one error names them all."""
    wanted = Predictions if protocol.classifier_of(next(iter(protocol.variants))) is None else Cases
    loaded: dict[str, dict[str, Loaded]] = {"source": {}, "targets": {}}
    faults = []
    for section, datasets in loaded.items():
        for name, choice in getattr(protocol, section).items():
            key = section if name == section else f"{section}.{name}"
            try:
                datasets[name] = load_dataset(choice, folder, registry)
            except InputError as error:
                faults.append(str(error) if wanted is Predictions else f"{key}: {error}")
                continue
            if not isinstance(datasets[name], wanted):
                faults.append(
                    f"{key} holds cases, and nothing scores them. Add `classifier:`."
                    if wanted is Predictions
                    else f"{key} holds predictions already, so the classifier cannot be run on it."
                )
    if faults:
        raise InputError("\n".join(faults))
    return loaded["source"], loaded["targets"]


def inputs_hash(cases: Cases) -> str:
    """Hash what the classifier reads, unless the dataset has done so."""
    return cases.fingerprint or digest(cases.inputs)


def pooled_predictions(parts: Mapping[str, Predictions]) -> Predictions:
    """Join the predictions of several source datasets, matching their classes by name."""
    first, *others = parts.values()
    if not others:
        return first
    if len({part.kind for part in parts.values()}) > 1:
        kinds = listing(f"{name} has {part.kind}" for name, part in parts.items())
        raise InputError(f"The source datasets must have one kind of score, but {kinds}.")
    ordered = [part.in_class_order(first.classes) for part in parts.values()]
    columns = {
        name: np.concatenate([getattr(part, name) for part in ordered])
        if all(getattr(part, name) is not None for part in ordered)
        else None
        for name in ("scores", "label_names", "predicted", "features", "passes")
    }
    scores: dict[str, Any] = {first.kind: columns["scores"]}
    if first.kind == "top1":
        scores = {"confidence": columns["scores"], "predicted": np.array(first.classes)[columns["predicted"]]}
    return Predictions(
        classes=first.classes,
        labels=columns["label_names"],
        features=columns["features"],
        passes=columns["passes"],
        **scores,
        **_pooled_facts(parts),
    )


def _pooled_cases(parts: Mapping[str, Cases]) -> Cases:
    first, *others = parts.values()
    if not others:
        return first if first.ids is not None else dataclasses.replace(first, ids=np.arange(len(first)))
    inputs = [part.inputs for part in parts.values()]
    try:
        joined = (
            pd.concat(inputs, ignore_index=True)
            if isinstance(first.inputs, pd.DataFrame | pd.Series)
            else np.concatenate(inputs)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The inputs of {listing(parts)} cannot be pooled: {error}") from None
    return Cases(
        inputs=joined,
        labels=np.concatenate([_names_or(part.labels, "", len(part)) for part in parts.values()]),
        fingerprint=digest([inputs_hash(part) for part in parts.values()]),
        **_pooled_facts(parts),
    )


def _pooled_facts(parts: Mapping[str, Loaded]) -> dict[str, Any]:
    """Join what the datasets know of their rows. A group's name means the same group in all of them."""
    if len({part.partitions is None for part in parts.values()}) > 1:
        raise InputError(f"Either all of {listing(parts)} bring their own partitions, or none does.")
    ids = {
        name: as_names(np.arange(len(part)) if part.ids is None else part.ids) for name, part in parts.items()
    }
    if pd.Index(np.concatenate(list(ids.values()))).has_duplicates:
        ids = {name: f"{name}/" + column for name, column in ids.items()}
    facts: dict[str, Any] = {
        column: np.concatenate([_names_or(getattr(part, column), "", len(part)) for part in parts.values()])
        for column in ("groups", "partitions")
        if any(getattr(part, column) is not None for part in parts.values())
    }
    attributes = dict.fromkeys(name for part in parts.values() for name in part.attributes)
    return facts | {
        "ids": np.concatenate(list(ids.values())),
        "domains": np.concatenate([_names_or(part.domains, name, len(part)) for name, part in parts.items()]),
        "attributes": {name: _pooled_attribute(name, parts) for name in attributes},
        "synthetic": any(part.synthetic for part in parts.values()),
        "notes": tuple(dict.fromkeys(note for part in parts.values() for note in part.notes)),
    }


def _pooled_attribute(name: str, parts: Mapping[str, Loaded]) -> Array:
    columns = [part.attributes.get(name, np.full(len(part), np.nan)) for part in parts.values()]
    numeric = all(column.dtype.kind in "iuf" for column in columns)
    return np.concatenate([column if numeric else column.astype(object) for column in columns])


def _names_or(column: Array | None, default: str, rows: int) -> Array:
    return np.full(rows, default, dtype=object) if column is None else as_names(column)


def _classes_seen(source: Cases) -> tuple[str, ...]:
    seen = set(_names_or(source.labels, "", len(source))) - {""}
    if len(seen) < 2:
        raise InputError(f"It needs labels of 2 or more classes; found {listing(seen) or 'none'}.")
    if len({name.casefold() for name in seen}) < len(seen):
        raise InputError(
            f"Some labels differ only in letter case: {listing(sorted(seen))}. State `classes:`."
        )
    numbered = all(name.removeprefix("-").isdecimal() for name in seen)
    return tuple(sorted(seen, key=int) if numbered else sorted(seen))
