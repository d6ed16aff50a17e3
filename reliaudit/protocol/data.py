"""An experiment's cases, checked before any training, with their labels kept apart from what a model sees."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from reliaudit.arrays import Array
from reliaudit.cases import Cases
from reliaudit.errors import InputError, listing
from reliaudit.labels import as_names
from reliaudit.predictions import Predictions
from reliaudit.protocol.checks import located
from reliaudit.protocol.hashing import digest
from reliaudit.protocol.pooling import inputs_hash, pooled_cases

_NAME_COLUMNS = ("ids", "groups", "domains", "partitions")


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
            source = pooled_cases(sources)
            checked = Rows.of(source, classes or _classes_seen(source))
        rows = {}
        for name, target in targets.items():
            with located(f"targets.{name}"):
                rows[name] = Rows.of(dataclasses.replace(target, partitions=None), checked.facts.classes)
        return cls(checked, rows)


def _classes_seen(source: Cases) -> tuple[str, ...]:
    seen = set(() if source.labels is None else as_names(source.labels)) - {""}
    if len(seen) < 2:
        raise InputError(f"It needs labels of 2 or more classes; found {listing(seen) or 'none'}.")
    if len({name.casefold() for name in seen}) < len(seen):
        raise InputError(
            f"Some labels differ only in letter case: {listing(sorted(seen))}. State `classes:`."
        )
    numbered = all(name.removeprefix("-").isdecimal() for name in seen)
    return tuple(sorted(seen, key=int) if numbered else sorted(seen))
