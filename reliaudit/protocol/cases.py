"""An experiment's cases and their partitions."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from reliaudit.arrays import Array
from reliaudit.data.cases import Cases
from reliaudit.data.labels import as_names, as_text
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing, located, unknown_name
from reliaudit.formatting import counted
from reliaudit.outcomes import Outcome
from reliaudit.protocol.pooling import pooled_cases
from reliaudit.protocol.rows import Rows
from reliaudit.protocol.schema import Partitions, Protocol
from reliaudit.splitting import FITTING, PARTITIONS, source_partitions, split_groups

_WITHOUT_TRAINING = Partitions(
    train=0, validation=0, calibration=0.25, conformal=0.25, threshold=0.25, test=0.25
)
_FEW_ABSENT = 0.1


@dataclass(frozen=True)
class Data:
    """All the cases of an experiment. Without a source, ``source`` is the first target, and only sampled."""

    source: Rows
    targets: Mapping[str, Rows]
    has_source: bool = True

    @classmethod
    def of(
        cls,
        sources: Mapping[str, Cases],
        targets: Mapping[str, Cases],
        classes: Sequence[str] | None,
        kind: type[Rows] = Rows,
    ) -> Self:
        """Pool the sources, and check every dataset against the classes."""
        with located("source" if sources else f"targets.{next(iter(targets))}"):
            source = pooled_cases(sources) if sources else next(iter(targets.values()))
            checked = kind.of(source, kind.classes_of(source, classes))
        rows = {}
        for name, target in targets.items():
            with located(f"targets.{name}"):
                target = dataclasses.replace(target, partitions=None)
                rows[name] = kind.of(target, checked.facts.classes)
        return cls(checked, rows, bool(sources))


def absent_cases(datasets: Mapping[str, Cases]) -> Iterator[Outcome]:
    """Warn of each dataset that lacks some of the cases that it lists."""
    for name, cases in datasets.items():
        if absent := +Counter({as_text(label): count for label, count in cases.absent.items()}):
            listed = absent + Counter([""] * len(cases) if cases.labels is None else as_names(cases.labels))
            many = absent.total() > _FEW_ABSENT * listed.total()
            numbers = {"absent": dict(absent), "listed": dict(listed)}
            yield Outcome("cases_absent", "serious" if many else "warning", name, numbers=numbers)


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
        raise InputError(
            f"There are no labelled rows to train on, only {listing(sorted(set(names)))}. "
            "Give `train` a share under `partitions:`."
        )
    return names


def refuse_trained_groups(train: Predictions, targets: Mapping[str, Predictions]) -> None:
    """Refuse a target with groups that the model is trained on, whose figures would be too good."""
    groups = set(() if train.groups is None else train.groups) - {""}
    for name, target in targets.items():
        if target.groups is not None and (shared := groups.intersection(target.groups)):
            raise InputError(
                f"{name} shares {counted(len(shared), 'group name')}, such as {min(shared)!r}, with the rows "
                "that the model is trained on. If they are the same groups, take them out of the source or "
                "the target. If they only have the same names, add `namesakes: true` to the protocol."
            )


def _split(source: Predictions, shares: Mapping[str, float], protocol: Protocol, seed: int) -> Array:
    """Deal out the labelled groups. Those without any label can only be tested on."""
    known = source.subset(source.known)
    if not len(known):
        raise InputError(
            f"No source row has a label among the classes {listing(source.classes)}. "
            f"Its labels: {listing(source.outside_labels) or 'none'}. "
            "Check the dataset's labels and `classes:`."
        )
    strata = [*([] if known.domains is None else [known.domains]), known.label_names]
    refine = [known.attributes[name] for name in protocol.stratify]
    units = source.units[source.known]
    by_unit = np.full(source.units.max() + 1, "test", dtype=object)
    by_unit[units] = split_groups(units, shares, strata=strata, refine=refine, seed=seed)
    # Groups wholly outside the classes take the same shares, or the test rows would hold far too many.
    outside = source.outside & ~np.isin(source.units, units)
    if outside.any():
        others, labels = source.units[outside], source.label_names[outside]
        by_unit[others] = split_groups(others, shares, strata=[labels], seed=seed)
    names: Array = by_unit[source.units]
    return names
