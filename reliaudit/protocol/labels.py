"""The rows of a protocol in which a case may have several labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reliaudit import limits
from reliaudit.arrays import Array
from reliaudit.data.cases import Cases, Context
from reliaudit.data.labels import UNLABELLED
from reliaudit.data.labelsets import by_label, refuse_many_labels
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError
from reliaudit.protocol.adapters import EstimatorClassifier
from reliaudit.protocol.rows import NAME_COLUMNS, Rows
from reliaudit.protocol.schema import Protocol


class MultilabelRows(Rows):
    """Cases with several labels each, in a cell such as "A|B". The classes are the labels."""

    marks = ("multilabel",)
    takes_probes = False

    @staticmethod
    def classes_of(source: Cases, stated: Sequence[str] | None) -> Sequence[str]:
        if not stated:
            raise InputError(
                "With `multilabel`, list the labels under `classes:`, in the order of the scores."
            )
        refuse_many_labels(len(stated))
        return stated

    @staticmethod
    def check_classifier(model: Any) -> None:
        if isinstance(model, EstimatorClassifier):
            raise InputError("With `multilabel`, give a function that returns a logit for each label.")

    @property
    def usable(self) -> Array:
        return np.asarray(self.facts.labels != UNLABELLED)

    @property
    def to_split(self) -> Predictions:
        """The facts, with each distinct cell as a class."""
        cells = [*np.unique(self.facts.label_names[self.usable]), "|"]
        common = sorted(cells, key=Counter(self.facts.label_names).__getitem__)[-limits.CLASSES :]
        labels = np.where(np.isin(self.facts.label_names, [*common, ""]), self.facts.label_names, common[0])
        return self.facts.replace(
            classes=common,
            labels=labels,
            confidence=self.facts.scores,
            predicted=np.full(len(labels), common[0]),
        )

    def context(self, **job: Any) -> Context:
        return super().context(multilabel=True, **job)

    @staticmethod
    def composition(datasets: Mapping[str, Rows]) -> dict[str, dict[str, int]]:
        return {}

    @staticmethod
    def to_audit(scored: Mapping[str, Predictions]) -> dict[str, Any]:
        """Split a classifier's logit for each label into yes-or-no tasks."""
        return {name: _as_tasks(rows) for name, rows in scored.items()}


def kind_of_rows(protocol: Protocol) -> type[Rows]:
    return MultilabelRows if protocol.multilabel else Rows


def _as_tasks(rows: Predictions) -> dict[str, Predictions]:
    if rows.kind != "logits":
        raise InputError(
            f"With `multilabel`, the classifier must give a logit for each label; got {rows.kind}."
        )
    shared = ("classes", *NAME_COLUMNS, "attributes", "passes", "synthetic", "notes")
    return by_label(
        logits=rows.scores, labels=rows.label_names, **{key: getattr(rows, key) for key in shared}
    )
