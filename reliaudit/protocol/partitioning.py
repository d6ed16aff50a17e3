"""Which partition each source row is in, for one seed."""

from collections.abc import Mapping

import numpy as np

from reliaudit.arrays import Array
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.protocol.schema import Partitions, Protocol
from reliaudit.splitting import FITTING, PARTITIONS, source_partitions, split_groups

_WITHOUT_TRAINING = Partitions(
    train=0, validation=0, calibration=0.25, conformal=0.25, threshold=0.25, test=0.25
)


def partitioned(source: Predictions, protocol: Protocol, seed: int, *, trains: bool) -> Array:
    """Name each row's partition, and refuse a split that training or the audit could not work with.

    Partitions that the dataset brings are kept. If a model is to be trained, those that it lacks are carved
    out of its training rows.
    """
    shares = (protocol.partitions or (Partitions() if trains else _WITHOUT_TRAINING)).model_dump()
    if source.partitions is None:
        names = _split(source, shares, protocol, seed)
    else:
        names, present = source.partitions.copy(), set(source.partitions)
        for name in present - set(PARTITIONS):
            raise unknown_name("partition", name, PARTITIONS)
        if trains and "train" in present and not present >= {*FITTING, "test"}:
            lacking = {
                name: share for name, share in shares.items() if name == "train" or name not in present
            }
            names[names == "train"] = _split(source.subset(names == "train"), lacking, protocol, seed)
    source_partitions(source.replace(partitions=names), seed)
    if trains and not source.known[names == "train"].any():
        raise InputError(f"There are no labelled rows to train on, only {listing(sorted(set(names)))}.")
    return names


def trained_on(train: Predictions, targets: Mapping[str, Predictions]) -> list[str]:
    """Warn of targets with a group that is trained on. It may be a namesake, so it is no error."""
    groups = set(() if train.groups is None else train.groups) - {""}
    return [
        f"{name} shares {len(shared):,} group names, such as {min(shared)!r}, with the rows that the "
        "model was trained on. If they are the same groups, its figures are too good."
        for name, target in targets.items()
        if target.groups is not None and (shared := groups.intersection(target.groups))
    ]


def _split(source: Predictions, shares: Mapping[str, float], protocol: Protocol, seed: int) -> Array:
    """Deal out the groups with a label among the classes. The others can only be tested on."""
    known = source.subset(source.known)
    if not len(known):
        raise InputError(
            f"No source row has a label among the classes {listing(source.classes)}. "
            f"Its labels: {listing(source.outside_labels) or 'none'}."
        )
    strata = [*([] if known.domains is None else [known.domains]), known.label_names]
    refine = [known.attributes[name] for name in protocol.stratify]
    units = source.units[source.known]
    by_unit = np.full(source.units.max() + 1, "test", dtype=object)
    by_unit[units] = split_groups(units, shares, strata=strata, refine=refine, seed=seed)
    names: Array = by_unit[source.units]
    return names
