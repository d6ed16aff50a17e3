"""A dataset's cases, with their labels kept apart from what a model sees."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from reliaudit import limits
from reliaudit.arrays import Array
from reliaudit.data.cases import Cases, Context
from reliaudit.data.labels import UNLABELLED, as_names
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.protocol.hashing import digest
from reliaudit.protocol.pooling import inputs_hash
from reliaudit.protocol.schema import SOURCE

NAME_COLUMNS = ("ids", "groups", "domains", "partitions")


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases with checked labels and names, and a hash of all but their labels that a model can see."""

    cases: Cases
    facts: Predictions
    """What is known of the cases. Its scores are placeholders."""
    key: str

    marks: ClassVar[tuple[str, ...]] = ()
    """What tells the cache that a model was trained on this kind of rows."""
    takes_probes: ClassVar[bool] = True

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
            **{name: getattr(cases, name) for name in NAME_COLUMNS},
        )
        key = digest(inputs_hash(cases), facts.ids, facts.groups, facts.domains, facts.attributes)
        return cls(dataclasses.replace(cases, labels=None, partitions=None), facts, key)

    @staticmethod
    def classes_of(source: Cases, stated: Sequence[str] | None) -> Sequence[str]:
        """Give the stated classes, or else those that the source has."""
        if stated:
            return stated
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

    @staticmethod
    def check_classifier(model: Any) -> None:
        """Refuse a classifier that cannot score this kind of rows."""

    @property
    def usable(self) -> Array:
        """Which rows can be trained on."""
        return self.facts.known

    @property
    def to_split(self) -> Predictions:
        """The facts, with the classes that a split is to balance."""
        return self.facts

    def subset(self, mask: Array) -> Self:
        """Keep the rows that a mask selects."""
        return type(self)(self.cases.subset(mask), self.facts.subset(mask), digest(self.key, mask))

    def labelled(self) -> Cases:
        """Give the cases with their labels, as class names. Only training and explanations see these."""
        return dataclasses.replace(self.cases, labels=self.facts.label_names)

    def context(self, **job: Any) -> Context:
        """Give what a classifier's ``fit`` is told beside the cases."""
        return Context(classes=self.facts.classes, **job)

    def described(self, scores: Predictions) -> Predictions:
        """Join a model's scores on these rows to what is known of them."""
        rows = scores.replace(
            labels=self.facts.label_names,
            attributes=self.facts.attributes,
            synthetic=self.facts.synthetic or scores.synthetic,
            notes=(*self.facts.notes, *scores.notes),
            **{name: getattr(self.facts, name) for name in NAME_COLUMNS},
        )
        rows.label_type = self.facts.label_type
        return rows

    def summary(self) -> str:
        """Count the cases, and those of them that cannot be trained on."""
        facts, unlabelled = self.facts, self.facts.labels == UNLABELLED
        parts = [f"{len(facts):,} {'synthetic ' if facts.synthetic else ''}cases"]
        if facts.groups is not None:
            parts[0] += f" in {facts.units.max() + 1:,} groups"
        others = {"labelled outside the classes": ~(self.usable | unlabelled), "unlabelled": unlabelled}
        return ", ".join([*parts, *(f"{rows.sum():,} {kind}" for kind, rows in others.items() if rows.any())])

    @staticmethod
    def composition(datasets: Mapping[str, "Rows"]) -> dict[str, dict[str, int]]:
        """Count each label in the whole datasets, training rows too, and in each domain of the source."""
        labels: dict[str, Array] = {}
        for name, rows in datasets.items():
            names, domains = rows.facts.label_names, rows.facts.domains
            if name == SOURCE and domains is not None:
                labels |= {domain: names[domains == domain] for domain in dict.fromkeys(domains)}
            else:
                labels[name] = names
        return {
            name or SOURCE: dict(Counter(own).most_common(limits.CLASSES)) for name, own in labels.items()
        }

    @staticmethod
    def to_audit(scored: Mapping[str, Predictions]) -> dict[str, Any]:
        """Where a classifier gave answers of its own for some datasets only, its others are the likeliest."""
        if all(rows.answers is None for rows in scored.values()):
            return dict(scored)
        return {
            name: rows
            if rows.answers is not None
            else rows.replace(predicted=np.take(rows.classes, rows.predicted))
            for name, rows in scored.items()
        }
