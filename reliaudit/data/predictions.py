"""The one border between a model and the audit."""

import copy
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from reliaudit import arrays
from reliaudit.arrays import Array
from reliaudit.data.aggregating import aggregated_fields
from reliaudit.data.column_names import bare, column_names, column_order
from reliaudit.data.estimators import outputs_of
from reliaudit.data.labels import (
    FEW_ROWS,
    OUTSIDE,
    UNLABELLED,
    as_names,
    class_names,
    match_labels,
    type_of_labels,
)
from reliaudit.data.merging import merged_fields
from reliaudit.data.unscored import Unscored, attached, of_unscored_groups
from reliaudit.data.weights import as_weights, unaccounted_share, unevenness
from reliaudit.errors import InputError, NotAvailable, RowError, listing

Kind = Literal["logits", "probabilities", "top1"]

_PER_ROW = (
    *("scores", "labels", "label_names", "predicted", "answers", "ids", "groups"),
    *("domains", "partitions", "weights", "features", "passes", "index", "_unscored"),
)
_LARGEST_LOGIT = float(np.finfo(np.float32).max)
_FLAT_PAIR = (
    "Two scores in a flat list were read as two cases of a binary task. If they are the two classes of one "
    "case, write [[a, b]]; if they are two cases, [[a], [b]] says so."
)


class Predictions:
    """A classifier's outputs on n cases of k classes, checked once, with what is known about the cases.

    Give exactly one of ``logits``, ``probabilities``, or ``confidence`` with ``predicted`` and ``classes``.
    Anything array-like is accepted: lists, numpy, pandas, polars, torch tensors on any device.

    Parameters
    ----------
    logits : array-like of shape (n, k), optional
        The model's raw scores. With two classes, the shape (n,) gives the second class's log-odds. A frame's
        columns are matched to ``classes`` by name.
    probabilities : array-like of shape (n, k), optional
        The model's probabilities, in the same forms as ``logits``. Rounded probabilities that sum to within
        0.02 of 1 are rescaled.
    confidence : array-like of shape (n,)
        The probability of the ``predicted`` class, where nothing more was kept.
    predicted : array-like of shape (n,), optional
        The class that the model answered. Beside full scores it need not be the likeliest.
    labels : array-like of shape (n,), optional
        Class names, or indices from 0. A missing label, or torch's -100, marks an unlabelled row, and a
        label outside the classes an out-of-distribution row.
    classes : sequence of k names, optional
        In the order of the score columns. By default "0", "1", ...
    ids : array-like of shape (n,), optional
        A unique name for each row.
    groups : array-like of shape (n,), optional
        The patient, or other unit whose rows belong together. A row without a group is a group of its own.
    domains : array-like of shape (n,), optional
        The site or device that each row comes from.
    partitions : array-like of shape (n,), optional
        Your own split of the source: "calibration", "conformal", "threshold" or "test" for each row.
    weights : array-like of shape (n,), optional
        How many cases each row stands for, where rows were not drawn with equal chances. All are above 0;
        only an unlabelled row may have none (NaN).
    attributes : mapping or DataFrame of columns of shape (n,), optional
        The columns that form the subgroups, such as sex or age.
    features : array-like of shape (n, d), optional
        The model's penultimate layer, for distance-based OOD scores.
    passes : array-like of shape (n, passes, k), optional
        The outputs of repeated runs with dropout on, or of an ensemble's members, of the same kind as the
        scores.
    unscored : array-like of shape (m,), optional
        The labels of further cases that the model gave no score, such as ungradable images. A PASS must hold
        with them as errors.
    ranks_only : bool
        Whether ``logits`` is one column that only ranks the cases, such as a marker, and is no log-odds.
    synthetic : bool
        Whether the cases were made up. Every output then says so.
    notes : sequence of str
        Caveats for the report.

    Attributes
    ----------
    kind : {"logits", "probabilities", "top1"}
        What was given. "top1" means only the model's answer and its confidence.
    scores : array of shape (n, k)
        As given. For "top1", the confidence, of shape (n,).
    labels : array of shape (n,)
        Class indices, -1 where unlabelled and -2 where outside the classes. ``label_names`` has the text.
    label_type : {"text", "integer", "boolean"}
        The type that the classes or the labels were given in. A policy answers in it.
    predicted : array of shape (n,)
        The index of the class with the highest raw score.
    answers : array of shape (n,), or None
        The indices of the classes that were given as ``predicted`` beside full scores.
    unaccounted : float
        Where only the rows that were chosen for labelling have weights: the share of all rows by which those
        weights fall short, as they do when some of the chosen rows were deleted.
    repeats : str
        A column of the file that looks like the patient's and repeats, though it was not given as the groups.
    index : pandas Index, or None
        That of the frame or series that the scores came in. Decisions keep it.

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
    answers: Array | None
    repeats = ""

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
        weights: Any = None,
        attributes: Any = None,
        features: Any = None,
        passes: Any = None,
        unscored: Iterable[Any] = (),
        ranks_only: bool = False,
        synthetic: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        given = probabilities if logits is None else logits
        self.kind, self.scores = _checked_scores(logits, probabilities, confidence, classes)
        rows = len(self.scores)
        if self.kind == "top1" and (predicted is None or classes is None):
            raise InputError("confidence, predicted and classes go together: give all three, or full scores.")
        if ranks_only and (self.kind != "logits" or self.scores.shape[1] != 2):
            raise InputError("ranks_only is for one score a case, of two classes: give it as logits.")
        if rows == 2 and labels is None and ids is None and confidence is None and _is_flat(given):
            warnings.warn(_FLAT_PAIR, stacklevel=2)
        order = self._name_columns(given, classes, labels)
        if self.kind == "top1":
            self.predicted, self.answers = self._matched(predicted), None
        else:
            self.predicted = self.scores.argmax(axis=1)
            self.answers = None if predicted is None else self._matched(predicted)
        column = None if labels is None else arrays.as_column(labels, rows, "labels")
        named = classes is None or isinstance(next(iter(classes)), str)  # no need to look at a thousand names
        self.label_type = type_of_labels(None if named else list(classes), column)
        if column is None:
            self.labels, self.label_names = np.full(rows, UNLABELLED), np.full(rows, "", dtype=object)
        else:
            self.labels, self.label_names = match_labels(column, self.classes)
        self.ids = _names(ids, rows, "ids")
        self.groups = _names(groups, rows, "groups")
        self.domains = _names(domains, rows, "domains")
        self.partitions = _names(partitions, rows, "partitions", fold=True)
        self.weights = None if weights is None else as_weights(weights, rows, needed=self.label_names != "")
        self.attributes = {
            str(name): arrays.as_column(attributes[name], rows, f"attribute {name!r}")
            for name in (() if attributes is None else getattr(attributes, "columns", attributes))
        }
        self.features = None if features is None else self._checked_features(features)
        self.passes = None if passes is None else self._checked_passes(passes)[:, :, order or slice(None)]
        self.index = pandas_index(confidence if given is None else given)
        self.ranks_only = ranks_only
        self.synthetic = synthetic
        self.notes = (*notes, *(() if self.weights is None else unevenness(self.weights)))
        self.unaccounted = 0.0 if self.weights is None else unaccounted_share(self.weights)
        self._unscored = attached(unscored, self)
        self._refuse_duplicate_ids()
        self._refuse_split_groups()

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any = None, *, own_answers: bool | None = None, **facts: Any
    ) -> Self:
        """Run a fitted scikit-learn classifier, or a pipeline that ends in one.

        The scores are those of ``predict_proba``. Without it they are those of ``decision_function``, and
        without that, the answers of ``predict`` count as certain.

        Parameters
        ----------
        estimator : classifier
            It has ``classes_`` and ``predict``, and was not trained on these rows.
        X : array-like of shape (n, features)
            Whatever the estimator takes. A DataFrame's index is kept.
        y : array-like of shape (n,), optional
            The true labels.
        own_answers : bool, optional
            Whether to keep the answers of ``predict`` as ``predicted``. By default they are kept if any is
            not the likeliest class, as under a tuned threshold. A policy that was fitted with them needs them
            for every batch, so give True there.
        **facts
            Other arguments of the constructor, such as ``groups`` and ``attributes``.

        Examples
        --------
        >>> from sklearn.linear_model import LogisticRegression
        >>> model = LogisticRegression().fit([[0], [1], [2], [3]], [7, 7, 9, 9])
        >>> Predictions.from_estimator(model, [[0.5], [2.5]], [7, 9])
        <Predictions: 2 rows of probabilities, classes 7, 9>
        """
        given = outputs_of(estimator, X, own_answers=own_answers)
        given["notes"] = (*given.get("notes", ()), *facts.pop("notes", ()))
        cases = cls(**given, labels=y, **facts)
        cases.index = pandas_index(X)
        return cases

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
    def unscored(self) -> list[Unscored]:
        """The further cases that have no score. A part of the rows keeps its share of them."""
        return [] if self._unscored is None else [case for cases in self._unscored for case in cases]

    @property
    def normalised(self) -> bool:
        """Whether the logits' offset is lost: these are probabilities, or their logarithms."""
        if self.kind != "logits":
            return True
        if self.ranks_only:
            return False
        blocks = (self.scores[rows] for rows in arrays.row_blocks(self.scores))
        return all(np.abs(arrays.logsumexp(block)).max() < arrays.SUM_TOLERANCE for block in blocks)

    @cached_property
    def units(self) -> Array:
        """Each row's independent unit, numbered from 0 in an order that does not depend on the row order."""
        if self.ids is not None:
            alone: Array = pd.factorize(self.ids, sort=True)[0]
        else:
            table = self.scores[:, None] if self.kind == "top1" else self.scores
            alone = np.empty(len(self), dtype=np.intp)
            keys = (self.labels, table[:, 0], table[:, -1], arrays.row_max(table))
            alone[arrays.row_order(keys)] = np.arange(len(self))
        if self.groups is None:
            return alone
        codes = np.where(self.groups == "", alone + len(self), pd.factorize(self.groups, sort=True)[0])
        return arrays.renumbered(codes)

    def subset(self, rows: Any) -> Self:
        """Keep the rows that a mask, a slice or a list of positions selects."""
        part = copy.copy(self)
        for name in _PER_ROW:
            if (column := getattr(self, name)) is not None:
                setattr(part, name, column[rows])
        part.attributes = {name: column[rows] for name, column in self.attributes.items()}
        if "units" in vars(self):
            part.units = arrays.renumbered(self.units[rows])
        return part

    def replace(self, **changes: Any) -> "Predictions":
        """Build predictions that differ from these in the given constructor arguments.

        New scores come without the old ones' ``predicted`` and ``ranks_only``.
        """
        kept = ("classes", "ids", "groups", "domains", "partitions", "weights", "attributes", "features")
        arguments = {
            name: getattr(self, name) for name in (*kept, "passes", "unscored", "synthetic", "notes")
        }
        if not changes.keys() & {"logits", "probabilities", "confidence"}:
            arguments |= self.outputs()
            if self.answers is not None and "classes" in changes:
                arguments["predicted"] = np.array(class_names(changes["classes"], len(self.classes)))[
                    self.answers
                ]
        result = Predictions(**{"labels": self.label_names, **arguments, **changes})
        if result.index is None and len(result) == len(self):
            result.index = self.index
        if "labels" not in changes and result.classes == self.classes:
            result.label_type = self.label_type
        if "weights" not in changes:  # or the caveat on uneven weights would be there twice
            result.notes = tuple(changes.get("notes", self.notes))
            result.unaccounted = self.unaccounted
        result.repeats = self.repeats
        return result

    def outputs(self) -> dict[str, Any]:
        """Give the model's scores and answers, as arguments of the constructor."""
        answers = self.predicted if self.kind == "top1" else self.answers
        return {
            "confidence" if self.kind == "top1" else self.kind: self.scores,
            **({} if answers is None else {"predicted": np.array(self.classes)[answers]}),
            **({"ranks_only": True} if self.ranks_only else {}),
        }

    def rescored(self, other: "Predictions") -> Self:
        """Keep these cases and their resampling units, but take another model's outputs on the same rows."""
        if len(other) != len(self):
            raise InputError(f"Expected outputs for the same {len(self):,} rows; got {len(other):,}.")
        other = other.in_class_order(self.classes)
        taken = ("kind", "scores", "predicted", "answers", "features", "passes", "ranks_only")
        return self._changed({"units": self.units} | {name: getattr(other, name) for name in taken})

    def merged(self, merges: Mapping[str, Sequence[str]]) -> Self:
        """Join several classes into one: their probabilities add, and labels and answers follow.

        A merge may take in labels that have no score, such as another spelling, and names that do not occur
        here. New classes come last, in the order given, so the last is a binary task's positive class.

        Examples
        --------
        >>> classes = ["BCC", "MEL", "NEV"]
        >>> cases = Predictions(probabilities=[[0.25, 0.25, 0.5]], labels=["SCC"], classes=classes)
        >>> binary = cases.merged({"malignant": ["BCC", "MEL", "SCC"]})
        >>> binary.classes, binary.probabilities.tolist(), binary.labels.tolist()
        (('NEV', 'malignant'), [[0.5, 0.5]], [1])
        """
        return self._changed(merged_fields(self, merges)) if merges else self

    def aggregated(self, how: Literal["mean", "max"]) -> Self:
        """Give one row for each group, with the group's name for its id. Its labels must agree.

        "mean" averages the probabilities, and takes the most frequent answer. With two classes "max" takes
        the row with the highest probability of the second, which is answered if any row answered it. With
        more, it takes each class's highest probability and rescales them to sum to 1.

        Examples
        --------
        >>> cases = Predictions(probabilities=[0.25, 0.75, 0.5], groups=["a", "a", "b"])
        >>> cases.aggregated("max").probabilities[:, 1].tolist()
        [0.75, 0.5]
        """
        joined = self._changed(aggregated_fields(self, how))
        assert self.groups is not None
        joined._unscored = attached(of_unscored_groups(self.unscored, self.groups), joined)
        return joined

    def in_class_order(self, classes: Sequence[str]) -> "Predictions":
        """Put the score columns in the order of ``classes``, matching them by name."""
        if classes is self.classes or tuple(classes) == self.classes:
            return self
        order = column_order(self._columns, classes)  # a frame's names, if no classes came with it
        if order is None:
            spell = str if set(classes) == set(self.classes) else str.casefold
            position = {spell(name): index for index, name in enumerate(self.classes)}
            if sorted(map(spell, classes)) != sorted(position) or len(classes) != len(self.classes):
                raise InputError(
                    f"The classes are {listing(self.classes)}, but {listing(classes)} are needed. "
                    "Classes are matched by name: give both sides the same names, or join some with --merge."
                )
            order = [position[spell(name)] for name in classes]
        moved, names = np.argsort(order), class_names(classes, len(order))
        labels = np.where(self.known, moved[np.maximum(self.labels, 0)], self.labels)
        fields = {
            "classes": names,
            "labels": labels,
            "label_names": np.where(self.known, np.array(names, dtype=object)[labels], self.label_names),
            "answers": None if self.answers is None else moved[self.answers],
            "passes": None if self.passes is None else self.passes[:, :, order],
        }
        if self.kind == "top1":
            return self._changed(fields | {"predicted": moved[self.predicted]})
        scores = np.ascontiguousarray(self.scores[:, order])
        return self._changed(fields | {"scores": scores, "predicted": scores.argmax(axis=1)})

    def _changed(self, fields: Mapping[str, Any]) -> Self:
        result = copy.copy(self)
        vars(result).pop("units", None)
        vars(result).update(fields, _columns=None)
        if result.ranks_only:  # the first class may have become the second
            result.scores = result.scores - result.scores[:, :1]
        return result

    def _name_columns(self, given: Any, classes: Any, labels: Any) -> list[int] | None:
        """Name the classes. Where a frame has their columns in another order, put the scores in theirs."""
        columns = column_names(given)
        if classes is None and columns and labels is not None:
            seen = set(map(str.casefold, set(as_names(arrays.as_column(labels, len(self), "labels")))))
            named = (each for each in (columns, bare(columns)) if seen & set(map(str.casefold, each)))
            classes = next(named, None)
        self.classes = class_names(classes, len(classes) if self.kind == "top1" else self.scores.shape[1])
        order = column_order(columns, self.classes)
        self._columns = columns if classes is None and order is None else None
        if order is not None:
            self.scores = np.ascontiguousarray(self.scores[:, order])
        return order

    def _matched(self, predicted: Any) -> Array:
        indices, names = match_labels(arrays.as_column(predicted, len(self), "predicted"), self.classes)
        if (indices < 0).any():
            row = int(indices.argmin())
            raise RowError(
                f"the predicted class {names[row]!r} is not among {listing(self.classes)}. "
                "Spell them alike, or check --predicted and --classes.",
                row,
            )
        return indices

    def _checked_features(self, values: Any) -> Array:
        features = arrays.as_floats(values, "features", ndim=2, empty=True)
        if len(features) != len(self):
            raise InputError(f"features has {len(features):,} rows, but the scores have {len(self):,}.")
        return features

    def _checked_passes(self, values: Any) -> Array:
        passes = arrays.as_floats(values, "passes", ndim=3, empty=True)
        if passes.shape[::2] != self.scores.shape:
            raise InputError(
                f"passes must have the shape (rows, passes, classes), here ({len(self)}, any, "
                f"{len(self.classes)}); got {passes.shape}."
            )
        if self.kind == "probabilities" and len(self):
            arrays.as_probabilities(passes.reshape(-1, len(self.classes)), "passes")
        return passes

    def _refuse_duplicate_ids(self) -> None:
        if self.ids is None or (len(self) <= FEW_ROWS and len({"", *self.ids.tolist()}) > len(self)):
            return
        if (empty := np.flatnonzero(self.ids == "")).size:
            raise RowError("the id is missing. Fill it in, or name another column with --id.", empty[0])
        if (repeats := np.flatnonzero(pd.Index(self.ids).duplicated())).size:
            repeated = self.ids[repeats[0]]
            raise RowError(
                f"the id {repeated!r} appears twice. Remove the repeat or, if the column names a "
                "patient, give it as --group, and name another with --id.",
                *np.flatnonzero(self.ids == repeated)[:2],
            )

    def _refuse_split_groups(self) -> None:
        if self.groups is None or self.partitions is None or len(self) < 2:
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


def pandas_index(values: Any) -> Any:
    """Give the index of a pandas frame or series, and None for anything else."""
    return values.index if isinstance(values, (pd.DataFrame, pd.Series)) else None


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


def _checked_scores(logits: Any, probabilities: Any, confidence: Any, classes: Any) -> tuple[Kind, Array]:
    if (logits is None) + (probabilities is None) + (confidence is None) != 2:
        raise InputError("Give exactly one of logits, probabilities and confidence.")
    if confidence is not None:
        column = arrays.as_array(confidence, "confidence")
        return "top1", _two_columns(column, "confidence")[:, 1].copy() if column.size else np.empty(0)
    kind: Kind = "probabilities" if logits is None else "logits"
    scores = arrays.as_array(probabilities if logits is None else logits, kind)
    count = len(classes) if hasattr(classes, "__len__") else 2
    if scores.shape[:1] == (0,) and scores.ndim <= 2:  # a batch with no cases
        return kind, np.empty((0, count if _is_one_column(scores) else scores.shape[1]))
    if scores.ndim == 1 and len(scores) == count > 2:
        raise InputError(f"{kind} needs a row for each case. For one case, put it in a list: {kind}=[row].")
    if logits is None:
        return kind, _two_columns(scores, kind) if _is_one_column(scores) else arrays.as_probabilities(
            scores, kind
        )
    if _is_one_column(scores):
        log_odds = arrays.as_floats(scores.ravel(), kind, ndim=1)
        scores = np.zeros((len(log_odds), 2), log_odds.dtype)
        scores[:, 1] = log_odds
    scores = arrays.as_scores(scores)
    if scores.dtype != np.float32 and max(map(abs, arrays.extremes(scores))) > _LARGEST_LOGIT:
        row = int(np.abs(scores).max(axis=1).argmax())
        raise RowError(f"logits has {np.abs(scores[row]).max():g}, which no model can have computed.", row)
    return kind, scores


def _is_flat(scores: Any) -> bool:
    return arrays.as_array(scores, "scores").ndim == 1


def _is_one_column(scores: Array) -> bool:
    return scores.ndim > 0 and scores.shape[1:] in ((), (1,))


def _two_columns(column: Array, name: str) -> Array:
    positive = arrays.as_floats(column.ravel() if _is_one_column(column) else column, name, ndim=1)
    probs = np.empty((len(positive), 2))
    probs[:, 1] = positive
    probs[:, 0] = 1 - probs[:, 1]
    return arrays.as_probabilities(probs, name)
