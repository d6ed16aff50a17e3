"""From a file to `Predictions`, with an account of every choice made on the way."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.io import classes, roles, scores, truth
from reliaudit.io.attributes import read_attributes, shared_names
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.score_columns import classes_in_names, find_scores, stem_words
from reliaudit.io.sheet import Sheet
from reliaudit.io.spelling import counted, fold, numbered, respell
from reliaudit.io.tables import open_sheet
from reliaudit.io.truth import Labels
from reliaudit.predictions import Predictions
from reliaudit.settings import validated

_OUTSIDE_LABEL = "ood"


@dataclasses.dataclass(frozen=True)
class Reading:
    """A file's predictions, and how they were read."""

    predictions: Predictions
    lines: tuple[str, ...]
    """Plain sentences on the format, each column's role, and anything converted or left out."""
    columns: tuple[str, ...]
    """The names of all the file's columns."""
    places: Array
    """Each row's line in the file; in a format without lines, its row number or index."""


def read_predictions(path: str | os.PathLike[str], **options: Any) -> Predictions:
    """Read a classifier's outputs from CSV, TSV, Parquet, xlsx, JSON lines, NPZ or NPY.

    Parameters
    ----------
    path : path
    **options
        The fields of `ReadOptions`, which are also the command line's flags. A clean file, with ``label`` and
        ``logit_*`` or ``prob_*`` columns, needs none. `read` also tells how the file was read.

    Raises
    ------
    InputError
        Where the file is faulty or ambiguous, naming the line, the cause and the option that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pets.csv")
    ...     _ = path.write_text("animal;prob_cat;prob_dog\\ncat;0,9;0,1\\nDog;0,3;0,7\\n")
    ...     read_predictions(path, label="animal")
    <Predictions: 2 rows of probabilities, classes cat, dog>
    """
    settings = validated(ReadOptions, options)
    reading = read(path, settings)
    check_attributes(settings, [reading])
    return reading.predictions


def read(
    path: str | os.PathLike[str], options: ReadOptions | None = None, *, like: Sequence[str] | None = None
) -> Reading:
    """Read predictions, with an account of how.

    Parameters
    ----------
    path : path
    options : ReadOptions, optional
    like : sequence of class names, optional
        The source's or the policy's classes, where this file is a target or holds new cases. Its scores are then
        matched to them by name and put in their order, and it may lack any column but the scores.
    """
    options = options or ReadOptions()
    flagged = (options.id, options.group, options.domain, options.partition, options.predicted)
    expect = [
        *options.scores,
        *([] if options.labels_file else options.label),
        *filter(None, flagged),
        *options.by,
    ]
    sheet = open_sheet(Path(path), expect, options.sheet)
    return _Reader(sheet, options, tuple(like or ())).read()


def check_attributes(options: ReadOptions, readings: Iterable[Reading]) -> None:
    """Refuse a ``by`` column that none of the files has."""
    readings = list(readings)
    found = {fold(name) for reading in readings for name in reading.predictions.attributes}
    for name in options.by:
        if fold(name) not in found and not (found and set(name) & set("*?[")):
            raise unknown_name(
                "--by column", name, [name for reading in readings for name in reading.columns]
            )


class _Reader:
    def __init__(self, sheet: Sheet, options: ReadOptions, like: tuple[str, ...]) -> None:
        self.sheet, self.options, self.like = sheet, options, like
        self.known = options.classes or like
        self.account = Account()

    def read(self) -> Reading:
        sheet, options, account = self.sheet, self.options, self.account
        account.say(f"Format: {'; '.join(sheet.remarks)}; {counted(len(sheet), 'row')}.")
        with sheet.blamed():
            flagged = (
                options.id,
                options.group,
                options.domain,
                options.partition,
                options.predicted,
                *options.by,
            )
            account.used.update(filter(None, (sheet.find(name) for name in flagged if name is not None)))
            label_names = self._label_columns()
            extras = {
                role: self._claim_array(names)
                for role, names in (("features", roles.FEATURES), ("passes", roles.PASSES))
            }
            score_names = find_scores(sheet, options, self.known, account)
            if clash := account.used & set(score_names) - set(options.by):
                raise InputError(
                    f"{listing(sorted(clash))} cannot be a score column and have another role too."
                )
            account.used.update(score_names)
            values = self._drop_unscored(scores.score_matrix(sheet, score_names))
        with self.sheet.blamed():
            scores.refuse_gaps(values, score_names)
            key = self._id_column()
            labels = self._labels(label_names, key)
            arguments = self._outputs(values, score_names, labels) | self._roles(key, labels)
            for role, name in extras.items():
                if name is not None:
                    arguments[role] = self.sheet.numbers(name)
                    account.say(f"{role.capitalize()}: {name!r}, of shape {arguments[role].shape}.")
            cases = self._in_order(Predictions(**arguments))
            self._describe_labels(cases)
            cases.attributes = read_attributes(self.sheet, options, cases, account)
        cases.notes = tuple(f"{sheet.path.name}: {note}" for note in account.notes)
        return Reading(cases, tuple(account.lines), tuple(self.sheet.columns), self.sheet.places)

    def _label_columns(self) -> list[str]:
        if self.options.labels_file:
            return []
        asked = {name for pattern in self.options.scores for name in [self.sheet.find(pattern)] if name}
        taken = Account(used=self.account.used | asked)
        names = truth.label_columns(self.sheet, self.options, taken, required=not self.like)
        self.account.used.update(names)
        return names

    def _claim_array(self, names: Sequence[str]) -> str | None:
        name = roles.named(self.sheet, names, self.account, "--scores")
        if name is None or not self.sheet.is_list(name) or name in self.options.scores:
            return None
        self.account.used.add(name)
        return name

    def _drop_unscored(self, values: Array) -> Array:
        if not self.options.drop_unscored or (scored := ~np.isnan(values).all(axis=1)).all():
            return values
        if not scored.any():
            raise InputError("No row has a score.")
        self.account.warn(
            f"{len(values) - scored.sum():,} of {len(values):,} rows have no score and were left out, the first at "
            f"{self.sheet.where(int(scored.argmin()))}. The figures say nothing of such cases."
        )
        self.sheet = self.sheet.take(np.flatnonzero(scored))
        return values[scored]

    def _id_column(self) -> str | None:
        if self.options.id is not None:
            return roles.asked(self.sheet, self.options.id, "--id", required=not self.like)
        key = roles.find_id(self.sheet, self.account.used)
        self.account.used.update([key] if key else [])
        return key

    def _labels(self, names: list[str], key: str | None) -> Labels:
        if self.options.labels_file:
            self.sheet, labels = truth.join_labels(self.sheet, key, self.options, self.known, self.account)
            return labels
        if not (names or self.options.label):
            names = truth.unnamed_label_column(self.sheet, self.account)
            self.account.used.update(names)
        if names:
            self.account.say(f"Labels: {truth.describe(names)}.")
        else:
            missing = (
                f"no column {listing(self.options.label)}"
                if self.options.label
                else "none found (--label names them)"
            )
            self.account.say(f"Labels: {missing}, so the rows are unlabelled.")
        return truth.read_labels(self.sheet, names, self.known)

    def _outputs(self, values: Array, names: list[str], labels: Labels) -> dict[str, Any]:
        """Work out the scores, the classes and the labels, as arguments of `Predictions`."""
        options, account = self.options, self.account
        where = f"column {names[0]!r}" if len(names) == 1 else f"columns {listing(names)}"
        if (column := self._predicted_column(values, names)) is not None:
            account.used.add(column)
            account.say(f"Scores: only the confidence, {where}, in the predicted class, column {column!r}.")
            predicted = Labels(*self.sheet.levels(column))
            found = classes.top_classes(predicted, labels, self.known)
            return {
                "confidence": scores.as_fractions(values, names, account),
                "predicted": classes.match(predicted, found, None, account),
                "labels": classes.match(labels, found, None, account),
                "classes": found,
            }
        kind = scores.kind_of(values, names, options.kind, account)
        values = scores.as_fractions(values, names, account) if kind == "probabilities" else values
        if values.shape[1] == 1:
            found = classes.binary_classes(names[0], options.classes, self.like, labels)
            top = (values[:, 0] > (0 if kind == "logits" else 0.5)).astype(np.intp)
            account.say(
                f"Scores: the {'log-odds' if kind == 'logits' else 'probability'} of class {found[1]!r}, {where}."
            )
        else:
            found = classes.column_classes(
                self._own_classes(names, labels), values.shape[1], options.classes, self.like, labels, account
            )
            top = values.argmax(axis=1)
            account.say(f"Scores: {kind}, {where}.")
        found = respell(found, self.like)
        # Numbered labels count along --classes where that is given, and else along the file's own columns.
        order = respell(options.classes, found) or found
        if (
            classes.are_positions(labels, found)
            and not options.classes
            and sorted(found) == sorted(self.like)
            and found != list(self.like)
        ):
            raise InputError(
                f"Its labels are numbers, and its columns are in another order ({listing(found)}) than "
                f"{listing(self.like)}. Give the order that the numbers count in with --classes."
            )
        position = {name: at for at, name in enumerate(order)}
        matched = classes.match(labels, order, np.array([position[name] for name in found])[top], account)
        matched[len(matched) - self.sheet.outside_rows :] = _OUTSIDE_LABEL
        return {kind: values, "labels": matched, "classes": found}

    def _own_classes(self, names: list[str], labels: Labels) -> Sequence[str] | None:
        """Find what the file calls the classes of its scores, if anything."""
        if len(names) == 1:
            return self.sheet.classes
        if not self.sheet.has_header:
            return None
        own = classes_in_names(names, [*self.known, *labels.seen])
        retyped = all(
            name.isupper() or name.istitle() for name in names
        )  # so the labels have the true spelling
        return (
            respell(own, list({fold(value): value for value in reversed(labels.seen)}.values()))
            if retyped
            else own
        )

    def _predicted_column(self, values: Array, names: list[str]) -> str | None:
        """Find the predicted class, where the one score is the confidence in that rather than a binary score."""
        if values.shape[1] > 1:
            return None
        if self.options.predicted is not None:
            return roles.asked(self.sheet, self.options.predicted, "--predicted", required=True)
        column = roles.named(self.sheet, roles.PREDICTED, self.account, "--predicted")
        stem = stem_words(names)
        if column is None or self.options.kind == "logits" or stem & roles.LOGIT_WORDS:
            if stem & roles.CONFIDENCE_WORDS and not self.options.scores:
                raise InputError(
                    f"{names[0]!r} could be the confidence in a predicted class (name that column with "
                    f"--predicted), or the second class's probability in a binary task (say --scores {names[0]})."
                )
            return None
        codes, levels = self.sheet.levels(column)
        half = 50 if values.max() > 1 else 0.5
        if len(levels) > 2 or len(self.known) > 2:
            return column
        # With two classes, a binary score settles the prediction, and a confidence is never under a half.
        ranges = sorted(
            (values[codes == code].min(), values[codes == code].max()) for code in range(len(levels))
        )
        settled = len(ranges) == 1 or ranges[0][1] <= ranges[1][0]
        is_confidence = values.min() >= half and (not settled or bool(stem & roles.CONFIDENCE_WORDS))
        return column if is_confidence or not settled else None

    def _roles(self, key: str | None, labels: Labels) -> dict[str, Array]:
        arguments = {} if key is None else {"ids": self.sheet.names(key)}
        said = [] if key is None else [f"id {key!r}"]
        absent = [] if key is not None or self.options.id is None else [self.options.id]
        for role in ("group", "domain", "partition"):
            wanted = getattr(self.options, role)
            if (name := roles.asked(self.sheet, wanted, f"--{role}", required=not self.like)) is not None:
                self.account.used.add(name)
                arguments[f"{role}s"] = shared_names(self.sheet, name, merge_spellings=role != "group")
                said.append(f"{role} {name!r}")
            elif wanted is not None and role == "group" and labels.seen:
                self.account.warn(
                    f"It has no group column {wanted!r}, so its rows were taken as independent. If some share a "
                    "patient or case, its intervals are too narrow."
                )
            elif wanted is not None:
                absent.append(wanted)
        if said:
            self.account.say(f"Other roles: {', '.join(said)}.")
        if absent:
            self.account.say(f"Not in this file: {listing(absent)}.")
        return arguments

    def _in_order(self, cases: Predictions) -> Predictions:
        wanted = self.like or respell(self.options.classes, cases.classes)
        return cases.in_class_order(wanted) if wanted else cases

    def _describe_labels(self, cases: Predictions) -> None:
        count = len(cases.classes)
        names = (
            f"0 to {count - 1}"
            if count > 2 and list(cases.classes) == numbered(count)
            else listing(cases.classes)
        )
        self.account.say(f"Classes ({count:,}): {names}.")
        if outside := cases.outside_labels:
            counts = listing(f"{name} ({rows:,})" for name, rows in outside.items())
            self.account.say(f"Labels outside the classes, taken as out of distribution: {counts}.")
            for name in list(outside)[:12]:
                if near := difflib.get_close_matches(name, cases.classes[:2000], n=1, cutoff=0.85):
                    self.account.warn(
                        f"The label {name!r} counts as out of distribution. Is it a slip for {near[0]!r}?"
                    )
        if 0 < (unlabelled := len(cases) - int(cases.known.sum() + cases.outside.sum())) < len(cases):
            self.account.say(f"Unlabelled: {counted(unlabelled, 'row')}.")
