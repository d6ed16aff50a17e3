"""Dividing source rows into partitions that share no group."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from reliaudit.arrays import Array
from reliaudit.data.labels import coded_names
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.outcomes import Outcome

FITTING = ("calibration", "conformal", "threshold")
PARTITIONS = ("train", "validation", *FITTING, "test")
SEEN_IN_TRAINING = ("train", "training", "val", "valid", "validation")
_SHORT_FORMS = {"training": "train", "val": "validation", "valid": "validation", "cal": "calibration"}


def split_groups(
    groups: Array,
    shares: Mapping[str, float],
    *,
    strata: Sequence[Array] = (),
    refine: Sequence[Array] = (),
    seed: int,
) -> Array:
    """Name each row's partition, keeping groups whole. The row order has no effect.

    Parameters
    ----------
    groups : array of shape (n,)
    shares : mapping of partition name to its share of the groups
    strata : columns of shape (n,)
        Each combination, such as domain and class, is divided in those shares. A group with mixed values
        counts under the rarest, so that rare classes are spread evenly.
    refine : columns of shape (n,)
        Further columns, such as sex, that are balanced within a stratum as far as its size allows.
    """
    units = pd.factorize(groups, sort=True)[0]
    rng = np.random.default_rng(seed)
    keys = [_rarest_per_unit(column, units) for column in (*strata, *refine)]
    order = rng.permutation(units.max() + 1).argsort()
    for key in reversed(keys):  # as np.lexsort would, but a small type is sorted in linear time
        order = order[key.astype(np.min_scalar_type(key.max()))[order].argsort(kind="stable")]
    dealt = np.empty(len(order), dtype=np.intp)
    dealt[order] = _even_deal(len(order), np.array(list(shares.values()), dtype=float), rng)
    partitions: Array = np.array(list(shares), dtype=object)[dealt[units]]
    return partitions


def groups_by_class(rows: Predictions) -> Array:
    """Count the groups that each class's rows come from. Every row must be of a class."""
    k = len(rows.classes)
    return np.bincount(pd.unique(rows.units * k + rows.labels) % k, minlength=k)


def source_partitions(source: Predictions, seed: int) -> tuple[dict[str, Predictions], list[Outcome]]:
    """Return the calibration, conformal, threshold and test rows, and notes on how they were made."""
    if not source.known.any():
        found = f" Its labels, {listing(source.outside_labels)}, match none." if source.outside.any() else ""
        found = found or " It has no labels: name their column with --label."
        raise InputError(f"The source needs rows labelled with one of {listing(source.classes)}.{found}")
    names, notes = partition_names(source, seed)
    parts = {name: source.subset(names == name) for name in (*FITTING, "test")}
    for name, part in parts.items():
        if not part.known.any():
            raise InputError(
                f"The source's {name} partition has no labelled row, of {source.known.sum():,} in all. "
                "An audit needs some in each of calibration, conformal, threshold and test. To judge the "
                "model as it is, on every row, use `reliaudit validate`."
            )
    return parts, notes


def partition_names(
    source: Predictions, seed: int, strata: Array | None = None
) -> tuple[Array, list[Outcome]]:
    """Name each row's partition. What is split is balanced over ``strata``, by default the labels."""
    strata = source.label_names if strata is None else strata
    if source.partitions is not None:
        return _completed(source, strata, seed)
    note = Outcome("source_split", numbers={"seed": seed, "grouped": source.groups is not None})
    return _split_evenly(source, strata, (*FITTING, "test"), seed), [note]


def _completed(source: Predictions, strata: Array, seed: int) -> tuple[Array, list[Outcome]]:
    """Take the partitions as given; where the three for fitting are not all there, divide what is."""
    codes, given = pd.factorize(source.partitions)
    present = [_SHORT_FORMS.get(name, name) for name in given]
    for name in set(present) - set(PARTITIONS):
        raise unknown_name("partition", name, PARTITIONS)
    names = np.array(present, dtype=object)[codes]
    held_out = [name for name in PARTITIONS[1:-1] if name in present]
    if set(FITTING) <= set(present) or not held_out:
        return names, []
    rows = pd.Series(names).isin(held_out).to_numpy()
    names[rows] = _split_evenly(source.subset(rows), strata[rows], FITTING, seed)
    return names, [Outcome("source_split", numbers={"seed": seed, "given": held_out, "into": FITTING})]


def _split_evenly(source: Predictions, kinds: Array, names: Sequence[str], seed: int) -> Array:
    strata = [source.known, kinds, *([] if source.domains is None else [source.domains])]
    return split_groups(source.units, dict.fromkeys(names, 1.0), strata=strata, seed=seed)


def _rarest_per_unit(column: Array, units: Array) -> Array:
    seen, names = coded_names(np.asarray(column))
    codes = pd.factorize(np.array(names, dtype=object), sort=True)[0][seen]
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    rarest = np.full(units.max() + 1, len(rarity))
    np.minimum.at(rarest, units, rarity[codes])
    return rarest


def _even_deal(count: int, shares: Array, rng: np.random.Generator) -> Array:
    """Order ``count`` turns so that any run of them gives each partition its share, to within about one."""
    shares = shares / shares.sum()
    dealt_to = np.flatnonzero(shares > 0)
    due = [(np.arange(int(count * shares[index]) + 2) + 0.5) / shares[index] for index in dealt_to]
    owners = np.repeat(dealt_to, [len(times) for times in due])
    ties = rng.permutation(len(shares))[owners]
    turns: Array = owners[np.lexsort([ties, np.concatenate(due)])][:count]
    return turns
