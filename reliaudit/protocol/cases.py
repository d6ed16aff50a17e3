"""An experiment's cases and their partitions, with the labels kept apart from what a model sees."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from reliaudit import limits
from reliaudit.arrays import Array
from reliaudit.data.cases import Cases
from reliaudit.data.labels import UNLABELLED, as_names, as_text
from reliaudit.data.labelsets import refuse_many_labels
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing, located, unknown_name
from reliaudit.formatting import counted
from reliaudit.outcomes import Outcome
from reliaudit.protocol.hashing import digest
from reliaudit.protocol.pooling import inputs_hash, pooled_cases
from reliaudit.protocol.schema import Partitions, Protocol
from reliaudit.splitting import FITTING, PARTITIONS, source_partitions, split_groups

_WITHOUT_TRAINING = Partitions(
    train=0, validation=0, calibration=0.25, conformal=0.25, threshold=0.25, test=0.25
)
_FEW_ABSENT = 0.1
_NAME_COLUMNS = ("ids", "groups", "domains", "partitions")


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases with checked labels and names, and a hash of all but their labels that a model can see."""

    cases: Cases
    facts: Predictions
    """What is known of the cases. Its scores are placeholders."""
    key: str
    multilabel: bool = False

    @classmethod
    def of(cls, cases: Cases, classes: Sequence[str], multilabel: bool = False) -> Self:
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
        return cls(dataclasses.replace(cases, labels=None, partitions=None), facts, key, multilabel)

    @property
    def usable(self) -> Array:
        """Which rows can be trained on. With several labels, a cell such as "A|B" is no class but will do."""
        return self.facts.labels != UNLABELLED if self.multilabel else self.facts.known

    @property
    def to_split(self) -> Predictions:
        """The facts, with each distinct cell of several labels as a class, so that a split balances them."""
        if not self.multilabel:
            return self.facts
        cells = [*np.unique(self.facts.label_names[self.usable]), "|"]
        common = sorted(cells, key=Counter(self.facts.label_names).__getitem__)[-limits.CLASSES :]
        labels = np.where(np.isin(self.facts.label_names, [*common, ""]), self.facts.label_names, common[0])
        return self.facts.replace(
            classes=common,
            labels=labels,
            confidence=self.facts.scores,
            predicted=np.full(len(labels), common[0]),
        )

    def subset(self, mask: Array) -> "Rows":
        """Keep the rows that a mask selects."""
        return Rows(self.cases.subset(mask), self.facts.subset(mask), digest(self.key, mask), self.multilabel)

    def labelled(self) -> Cases:
        """Give the cases with their labels, as class names. Only training and explanations see these."""
        return dataclasses.replace(self.cases, labels=self.facts.label_names)

    def described(self, scores: Predictions) -> Predictions:
        """Join a model's scores on these rows to what is known of them."""
        rows = scores.replace(
            labels=self.facts.label_names,
            attributes=self.facts.attributes,
            synthetic=self.facts.synthetic or scores.synthetic,
            notes=(*self.facts.notes, *scores.notes),
            **{name: getattr(self.facts, name) for name in _NAME_COLUMNS},
        )
        rows.label_type = self.facts.label_type
        return rows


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
        multilabel: bool = False,
    ) -> Self:
        """Pool the sources, and check every dataset against the classes."""
        if multilabel:
            refuse_many_labels(len(classes or ()))
        with located("source" if sources else f"targets.{next(iter(targets))}"):
            source = pooled_cases(sources) if sources else next(iter(targets.values()))
            checked = Rows.of(source, classes or _classes_seen(source, multilabel), multilabel)
        rows = {}
        for name, target in targets.items():
            with located(f"targets.{name}"):
                target = dataclasses.replace(target, partitions=None)
                rows[name] = Rows.of(target, checked.facts.classes, multilabel)
        return cls(checked, rows, bool(sources))


def absent_cases(datasets: Mapping[str, Cases]) -> Iterator[Outcome]:
    """Warn of each dataset that lacks some of the cases that it lists."""
    for name, cases in datasets.items():
        if absent := +Counter({as_text(label): count for label, count in cases.absent.items()}):
            listed = absent + Counter([""] * len(cases) if cases.labels is None else as_names(cases.labels))
            many = absent.total() > _FEW_ABSENT * listed.total()
            numbers = {"absent": dict(absent), "listed": dict(listed)}
            yield Outcome("cases_absent", "serious" if many else "warning", name, numbers=numbers)


def _classes_seen(source: Cases, multilabel: bool) -> tuple[str, ...]:
    if multilabel:
        raise InputError("With `multilabel`, list the labels under `classes:`, in the order of the scores.")
    seen = set(() if source.labels is None else as_names(source.labels)) - {""}
    if len(seen) < 2:
        raise InputError(
            f"It needs labels of 2 or more classes, but has {listing(seen) or 'none'}. "
            "Check the dataset's labels and `classes:`."
        )
    if len({name.casefold() for name in seen}) < len(seen):
        raise InputError(
            f"Some labels differ only in letter case: {listing(sorted(seen))}. State `classes:`."
        )
    numbered = all(name.removeprefix("-").isdecimal() for name in seen)
    return tuple(sorted(seen, key=int) if numbered else sorted(seen))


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
