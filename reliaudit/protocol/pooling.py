"""Joining several source datasets into one."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from reliaudit.arrays import Array
from reliaudit.data.cases import Cases
from reliaudit.data.labels import as_names
from reliaudit.data.labelsets import Dataset, as_dataset, by_task
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.protocol.hashing import digest

Loaded = Cases | Predictions


def inputs_hash(cases: Cases) -> str:
    """Hash what the classifier reads, unless the dataset has done so."""
    return cases.fingerprint or digest(cases.inputs)


def pooled_predictions(parts: Mapping[str, Dataset]) -> Dataset:
    """Join the predictions of several source datasets, matching their tasks and classes by name."""
    return as_dataset({task: _pooled_task(own) for task, own in by_task(parts).items()})


def _pooled_task(parts: Mapping[str, Predictions]) -> Predictions:
    first, *others = parts.values()
    if not others:
        return first
    if len({(part.kind, part.ranks_only) for part in parts.values()}) > 1:
        kinds = listing(f"{name} has {part.kind}" for name, part in parts.items())
        raise InputError(f"The source datasets must have one kind of score, but {kinds}. Save them alike.")
    ordered = [part.in_class_order(first.classes) for part in parts.values()]
    for name, what in (("weights", "weights"), ("answers", "the model's own decisions")):
        if len({getattr(part, name) is None for part in ordered}) > 1:
            raise InputError(f"Either all of {listing(parts)} have {what}, or none does.")
    outputs = [part.outputs() for part in ordered]
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in ordered])
        for name in ("features", "passes", "weights")
        if all(getattr(part, name) is not None for part in ordered)
    }
    columns |= {
        name: np.concatenate([own[name] for own in outputs]) for name in outputs[0].keys() - {"ranks_only"}
    }
    pooled = Predictions(
        classes=first.classes,
        unscored=[case for part in ordered for case in part.unscored],
        labels=np.concatenate([part.label_names for part in ordered]),
        ranks_only=first.ranks_only,
        **columns,
        **_pooled_facts(parts),
    )
    pooled.label_type = first.label_type
    pooled.repeats = max(part.repeats for part in ordered)
    return pooled


def pooled_cases(parts: Mapping[str, Cases]) -> Cases:
    """Join the cases of several source datasets. Rows without ids are numbered."""
    first, *others = parts.values()
    if not others:
        return first if first.ids is not None else dataclasses.replace(first, ids=np.arange(len(first)))
    try:
        joined = _stacked([part.inputs for part in parts.values()])
    except (TypeError, ValueError) as error:
        raise InputError(f"The inputs of {listing(parts)} cannot be pooled: {error}") from None
    return Cases(
        inputs=joined,
        labels=np.concatenate([_names_or(part.labels, "", len(part)) for part in parts.values()]),
        fingerprint=digest([inputs_hash(part) for part in parts.values()]),
        **_pooled_facts(parts),
    )


def _stacked(inputs: list[Any]) -> Any:
    if isinstance(inputs[0], pd.DataFrame | pd.Series):
        return pd.concat(inputs, ignore_index=True)
    if hasattr(type(inputs[0]), "vstack"):  # polars
        return functools.reduce(type(inputs[0]).vstack, inputs)
    if hasattr(inputs[0], "tocsr"):
        return scipy.sparse.vstack(inputs)
    return np.concatenate(inputs)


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
