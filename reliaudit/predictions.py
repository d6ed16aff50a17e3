"""The one border between a model and the audit."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from reliaudit import arrays
from reliaudit.arrays import Array
from reliaudit.errors import InputError, NotAvailable, RowError, listing
from reliaudit.labels import OUTSIDE, UNLABELLED, as_names, class_names, match_labels

Kind = Literal["logits", "probabilities", "top1"]

_PER_ROW = (
    *("scores", "labels", "label_names", "predicted", "ids", "groups"),
    *("domains", "partitions", "features", "passes"),
)


class Predictions:
    """A classifier's outputs on n cases of k classes, checked once, with what is known about the cases.

    Give exactly one of ``logits``, ``probabilities``, or ``confidence`` with ``predicted`` and ``classes``.
    Anything array-like is accepted: lists, numpy, pandas, torch tensors on any device.

    Parameters
    ----------
    logits, probabilities : array-like of shape (n, k)
        For two classes, shape (n,) gives the second class's log-odds or probability. Rounded probabilities
        that sum to within 0.02 of 1 are rescaled.
    confidence, predicted : array-like of shape (n,)
        The top class's probability and that class, where nothing more was kept.
    labels : array-like of shape (n,), optional
        Class names, or indices from 0. A missing label marks an unlabelled row, and a label outside the
        classes an out-of-distribution row.
    classes : sequence of k names, optional
        In the order of the score columns. By default "0", "1", ...
    ids, groups, domains, partitions : array-like of shape (n,), optional
        Unique row names; the patient or other unit whose rows belong together; the site or device; and
        calibration, conformal, threshold or test. A row without a group is a group of its own.
    attributes : mapping or DataFrame of columns of shape (n,), optional
        What subgroups are audited on.
    features : array-like of shape (n, d), optional
        The model's penultimate layer, for distance-based OOD scores.
    passes : array-like of shape (n, passes, k), optional
        Repeated stochastic outputs, of the same kind as the scores.
    synthetic : bool
        Whether the cases were made up. Every output then says so.
    notes : sequence of str
        Caveats for the report.

    Attributes
    ----------
    kind : {"logits", "probabilities", "top1"}
    scores : array of shape (n, k)
        As given. For "top1", the confidence, of shape (n,).
    labels : array of shape (n,)
        Class indices, -1 where unlabelled and -2 where outside the classes. ``label_names`` has the text.
    predicted : array of shape (n,)
        The index of the class with the highest raw score.

    Examples
    --------
    >>> logits = [[2, 0], [0, 1], [1, 1]]
    >>> cases = Predictions(logits=logits, labels=["cat", "Dog", "fox"], classes=["cat", "dog"])
    >>> cases.labels.tolist(), cases.outside_labels
    ([0, 1, -2], {'fox': 1})
    """

    kind: Kind
    scores: Array
    predicted: Array

    def __init__(
        self,
        *,
        logits: Any = None,
        probabilities: Any = None,
        confidence: Any = None,
        predicted: Any = None,
        labels: Any = None,
        classes: Any = None,
        ids: Any = None,
        groups: Any = None,
        domains: Any = None,
        partitions: Any = None,
        attributes: Mapping[str, Any] | None = None,
        features: Any = None,
        passes: Any = None,
        synthetic: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        self.kind, self.scores = _checked_scores(logits, probabilities, confidence)
        rows = len(self.scores)
        if (self.kind == "top1") != (predicted is not None) or (self.kind == "top1" and classes is None):
            raise InputError("confidence, predicted and classes go together: give all three, or full scores.")
        self.classes = class_names(classes, len(classes) if self.kind == "top1" else self.scores.shape[1])
        self.predicted = self.scores.argmax(axis=1) if predicted is None else self._matched(predicted)
        column = np.full(rows, np.nan) if labels is None else arrays.as_column(labels, rows, "labels")
        self.labels, self.label_names = match_labels(column, self.classes)
        self.ids = _names(ids, rows, "ids")
        self.groups = _names(groups, rows, "groups")
        self.domains = _names(domains, rows, "domains")
        self.partitions = _names(partitions, rows, "partitions", fold=True)
        self.attributes = {
            str(name): arrays.as_column(values, rows, f"attribute {name!r}")
            for name, values in ({} if attributes is None else attributes).items()
        }
        self.features = None if features is None else self._checked_features(features)
        self.passes = None if passes is None else self._checked_passes(passes)
        self.synthetic = synthetic
        self.notes = tuple(notes)
        self._refuse_duplicate_ids()
        self._refuse_split_groups()

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<Predictions: {len(self):,} rows of {self.kind}, classes {listing(self.classes)}>"

    @property
    def logits(self) -> Array:
        """The logits, or the logarithms of the probabilities, of shape (n, k)."""
        return self.scores if self.kind == "logits" else arrays.safe_log(self.probabilities)

    @property
    def probabilities(self) -> Array:
        """The uncalibrated probabilities, in float64, of shape (n, k)."""
        if self.kind == "top1":
            raise NotAvailable("needs every class's score, and only the top class's was given")
        if self.kind == "logits":
            return arrays.softmax(self.scores)
        probs: Array = self.scores.astype(np.float64)
        probs /= rescaling(probs.sum(axis=1, keepdims=True))
        return probs

    @property
    def known(self) -> Array:
        """Which rows are labelled with one of the classes."""
        return self.labels > UNLABELLED

    @property
    def outside(self) -> Array:
        """Which rows are out of distribution: labelled, but with none of the classes."""
        return np.asarray(self.labels == OUTSIDE)

    @property
    def outside_labels(self) -> dict[str, int]:
        """The labels outside the classes with their counts, most frequent first."""
        return dict(Counter(sorted(self.label_names[self.outside])).most_common())

    @property
    def normalised(self) -> bool:
        """Whether the logits' offset is lost: these are probabilities, or their logarithms."""
        if self.kind != "logits":
            return True
        blocks = (self.scores[rows] for rows in arrays.row_blocks(self.scores))
        return all(np.abs(arrays.logsumexp(block)).max() < arrays.SUM_TOLERANCE for block in blocks)

    @cached_property
    def units(self) -> Array:
        """Each row's independent unit, numbered from 0 in an order that does not depend on the row order."""
        if self.ids is not None:
            alone: Array = pd.factorize(self.ids, sort=True)[0]
        else:
            table = self.scores.reshape(len(self), -1)
            alone = np.empty(len(self), dtype=np.intp)
            keys = (self.labels, table[:, 0], table[:, -1], arrays.row_max(table))
            alone[np.lexsort(keys)] = np.arange(len(self))
        if self.groups is None:
            return alone
        codes = np.where(self.groups == "", alone + len(self), pd.factorize(self.groups, sort=True)[0])
        return np.unique(codes, return_inverse=True)[1]

    def subset(self, rows: Any) -> Self:
        """Keep the rows that a mask, a slice or a list of positions selects."""
        part = copy.copy(self)
        for name in _PER_ROW:
            if (column := getattr(self, name)) is not None:
                setattr(part, name, column[rows])
        part.attributes = {name: column[rows] for name, column in self.attributes.items()}
        if "units" in vars(self):
            part.units = np.unique(self.units[rows], return_inverse=True)[1]
        return part

    def replace(self, **changes: Any) -> "Predictions":
        """Build predictions that differ from these in the given constructor arguments."""
        kept = ("classes", "ids", "groups", "domains", "partitions", "attributes", "features", "passes")
        arguments = {name: getattr(self, name) for name in (*kept, "synthetic", "notes")}
        if not changes.keys() & {"logits", "probabilities", "confidence"}:
            top1 = {"confidence": self.scores, "predicted": np.array(self.classes)[self.predicted]}
            arguments |= top1 if self.kind == "top1" else {self.kind: self.scores}
        return Predictions(**{"labels": self.label_names, **arguments, **changes})

    def rescored(self, other: "Predictions") -> Self:
        """Keep these cases and their resampling units, but take another model's outputs on the same rows."""
        if len(other) != len(self):
            raise InputError(f"Expected outputs for the same {len(self):,} rows; got {len(other):,}.")
        other, result = other.in_class_order(self.classes), copy.copy(self)
        result.units = self.units
        for name in ("kind", "scores", "predicted", "features", "passes"):
            setattr(result, name, getattr(other, name))
        return result

    def in_class_order(self, classes: Sequence[str]) -> "Predictions":
        """Put the score columns in the order of ``classes``, matching them by name."""
        if tuple(classes) == self.classes:
            return self
        spell = str if set(classes) == set(self.classes) else str.casefold
        position = {spell(name): index for index, name in enumerate(self.classes)}
        if sorted(map(spell, classes)) != sorted(position) or len(classes) != len(self.classes):
            raise InputError(
                f"The classes are {listing(self.classes)}, but {listing(classes)} are needed. "
                "Classes are matched by name: give both sides the same names."
            )
        order = [position[spell(name)] for name in classes]
        if self.kind == "top1":
            return self.replace(classes=classes)
        passes = None if self.passes is None else self.passes[:, :, order]
        return self.replace(classes=classes, passes=passes, **{self.kind: self.scores[:, order]})

    def _matched(self, predicted: Any) -> Array:
        indices, names = match_labels(arrays.as_column(predicted, len(self), "predicted"), self.classes)
        if indices.min() < 0:
            row = int(indices.argmin())
            raise RowError(f"the predicted class {names[row]!r} is not among {listing(self.classes)}.", row)
        return indices

    def _checked_features(self, values: Any) -> Array:
        features = arrays.as_floats(values, "features", ndim=2)
        if len(features) != len(self):
            raise InputError(f"features has {len(features):,} rows, but the scores have {len(self):,}.")
        return features

    def _checked_passes(self, values: Any) -> Array:
        passes = arrays.as_floats(values, "passes", ndim=3)
        if passes.shape[::2] != self.scores.shape:
            raise InputError(
                f"passes must have the shape (rows, passes, classes), here ({len(self)}, any, "
                f"{len(self.classes)}); got {passes.shape}."
            )
        if self.kind == "probabilities":
            arrays.as_probabilities(passes.reshape(-1, len(self.classes)), "passes")
        return passes

    def _refuse_duplicate_ids(self) -> None:
        if self.ids is None:
            return
        if (empty := np.flatnonzero(self.ids == "")).size:
            raise RowError("the id is missing.", empty[0])
        if (repeats := np.flatnonzero(pd.Index(self.ids).duplicated())).size:
            repeated = self.ids[repeats[0]]
            raise RowError(
                f"the id {repeated!r} appears twice. Ids are unique; related rows share a group.",
                *np.flatnonzero(self.ids == repeated)[:2],
            )

    def _refuse_split_groups(self) -> None:
        if self.groups is None or self.partitions is None:
            return
        codes = pd.factorize(self.groups)[0]
        first = np.unique(codes, return_index=True)[1][codes]
        if (strays := np.flatnonzero((self.partitions != self.partitions[first]) & (self.groups != ""))).size:
            row = strays[0]
            raise RowError(
                f"the group {self.groups[row]!r} is in two partitions, {self.partitions[first[row]]!r} and "
                f"{self.partitions[row]!r}, so one would leak into the other. Keep each group in one.",
                first[row],
                row,
            )


def rescaling(sums: Array) -> Array:
    """Give what to divide rounded probabilities by. A sum that is 1 but for float error changes nothing."""
    return np.where(np.abs(sums - 1) < 1e-12, 1, sums)


def _names(values: Any, rows: int, name: str, *, fold: bool = False) -> Array | None:
    if values is None:
        return None
    names = as_names(arrays.as_column(values, rows, name))
    if fold:
        codes, spellings = pd.factorize(names)
        names = np.array([spelling.casefold() for spelling in spellings], dtype=object)[codes]
    return names


def _checked_scores(logits: Any, probabilities: Any, confidence: Any) -> tuple[Kind, Array]:
    if sum(given is not None for given in (logits, probabilities, confidence)) != 1:
        raise InputError("Give exactly one of logits, probabilities and confidence.")
    if confidence is not None:
        return "top1", _two_columns(confidence, "confidence")[:, 1].copy()
    if probabilities is not None:
        single = _is_one_column(arrays.as_array(probabilities, "probabilities"))
        scores = _two_columns(probabilities, "probabilities") if single else probabilities
        return "probabilities", arrays.as_probabilities(scores, "probabilities")
    scores = arrays.as_array(logits, "logits")
    if _is_one_column(scores):
        log_odds = arrays.as_floats(scores.ravel(), "logits", ndim=1)
        scores = np.column_stack([np.zeros_like(log_odds), log_odds])
    scores = arrays.as_scores(scores)
    if max(scores.max(), -scores.min()) > np.finfo(np.float32).max:
        row = int(np.abs(scores).max(axis=1).argmax())
        raise RowError(f"logits has {np.abs(scores[row]).max():g}, which no model can have computed.", row)
    return "logits", scores


def _is_one_column(scores: Array) -> bool:
    return scores.ndim > 0 and scores.shape[1:] in ((), (1,))


def _two_columns(values: Any, name: str) -> Array:
    column = arrays.as_array(values, name)
    positive = arrays.as_floats(column.ravel() if _is_one_column(column) else column, name, ndim=1)
    return arrays.as_probabilities(np.column_stack([1 - positive.astype(np.float64), positive]), name)
