"""From a file to `Predictions`, with an account of every choice made on the way."""

import dataclasses
import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from reliaudit.arrays import Array
from reliaudit.errors import InputError, RowError, listing, unknown_name
from reliaudit.io import plausibility, roles, scores, truth
from reliaudit.io.attributes import read_attributes, shared_names
from reliaudit.io.joining import join_labels
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.outputs import Outputs
from reliaudit.io.score_columns import classes_in_names, find_scores
from reliaudit.io.sheet import Sheet
from reliaudit.io.spelling import counted, fits_glob, fold, numbered, respell
from reliaudit.io.tables import open_sheet
from reliaudit.io.truth import Labels
from reliaudit.predictions import Predictions
from reliaudit.settings import validated

_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+[eE]\+[1-9]\d")  # as a spreadsheet saves 123456789012345678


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
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    like: Sequence[str] | None = None,
    scores_only: bool = False,
) -> Reading:
    """Read predictions, with an account of how.

    Parameters
    ----------
    path : path
    options : ReadOptions, optional
    like : sequence of class names, optional
        The source's or the policy's classes, where this file is a target or holds new cases. Its scores are
        then matched to them by name and put in their order, and it may lack any column but the scores.
    scores_only : bool
        Read only the ids and the model's outputs, which is all that a policy decides on.
    """
    options = options or ReadOptions()
    expect = [*options.scores, *(() if options.labels_file else options.label), *_role_columns(options)]
    reading = _Reader(
        open_sheet(Path(path), expect, options.sheet), options, tuple(like or ()), scores_only
    ).read()
    pa.default_memory_pool().release_unused()  # the parsed columns, which are as large as the scores
    return reading


def check_attributes(options: ReadOptions, readings: Sequence[Reading]) -> None:
    """Refuse a ``by`` column that none of the files has."""
    columns = dict.fromkeys(name for reading in readings for name in reading.columns)
    for wanted in options.by:
        if not any(fold(name) == fold(wanted) or fits_glob(name, wanted) for name in columns):
            raise unknown_name("--by column", wanted, columns)


def _role_columns(options: ReadOptions) -> list[str]:
    named = (options.id, options.group, options.domain, options.partition, options.predicted)
    return [*filter(None, named), *options.by]


@dataclasses.dataclass
class _Reader:
    sheet: Sheet
    options: ReadOptions
    like: tuple[str, ...]
    scores_only: bool
    account: Account = dataclasses.field(default_factory=Account)

    def read(self) -> Reading:
        options, account = self.options, self.account
        account.say(f"Format: {'; '.join(self.sheet.remarks)}; {counted(len(self.sheet), 'row')}.")
        with self.sheet.blamed():
            account.used.update(filter(None, map(self.sheet.find, _role_columns(options))))
            label_names, arrays = self._label_columns(), self._array_columns()
            score_names = self._score_columns()
            values = self._drop_unscored(scores.score_matrix(self.sheet, score_names))
        with self.sheet.blamed():  # anew, since it may have fewer rows now
            scores.refuse_gaps(values, score_names)
            key = self._id_column()
            labels = (
                Labels.none(len(values)) if self.scores_only else self._labels(label_names, key, score_names)
            )
            outputs = Outputs(self.sheet, score_names, values, labels, options, self.like, account)
            cases = Predictions(**outputs.arguments(), **self._roles(key, labels, arrays))
            cases = cases.in_class_order(self._class_order(cases))
            self._describe_classes(cases)
            if not self.scores_only:
                self._describe_labels(cases, labels)
                for doubt in plausibility.doubts(cases, one_column=values.shape[1] == 1):
                    account.warn(doubt)
                cases.attributes = read_attributes(self.sheet, options, cases, account)
        cases.notes = tuple(f"{self.sheet.path.name}: {note}" for note in account.notes)
        return Reading(cases, tuple(account.lines), tuple(self.sheet.columns), self.sheet.places)

    def _label_columns(self) -> list[str]:
        if self.options.labels_file:
            return []
        taken = self.account.used.union(filter(None, map(self.sheet.find, self.options.scores)))
        names = truth.label_columns(self.sheet, self.options.label, taken, required=not self.like)
        self.account.used.update(names)
        return names

    def _array_columns(self) -> dict[str, str]:
        """Find the features and the repeated passes, which go by their names alone."""
        lists = [
            name for name in self.sheet.columns if fold(name) in roles.ARRAYS and self.sheet.is_list(name)
        ]
        found = {roles.ARRAYS[fold(name)]: name for name in lists if name not in self.options.scores}
        self.account.used.update(found.values())
        return found

    def _score_columns(self) -> list[str]:
        names = find_scores(self.sheet, self.options, self.options.classes or self.like, self.account)
        if clash := [name for name in names if name in self.account.used and name not in self.options.by]:
            raise InputError(f"{listing(clash)} cannot hold scores and have another role too.")
        self.account.used.update(names)
        return names

    def _drop_unscored(self, values: Array) -> Array:
        if not self.options.drop_unscored or (scored := ~np.isnan(values).all(axis=1)).all():
            return values
        if not scored.any():
            raise InputError("No row has a score.")
        self.account.warn(
            f"Left out for having no score: {len(values) - scored.sum():,} of {len(values):,} rows, the "
            f"first at {self.sheet.where(int(scored.argmin()))}. The figures say nothing of such cases."
        )
        self.sheet = self.sheet.take(np.flatnonzero(scored))
        kept: Array = values[scored]
        return kept

    def _id_column(self) -> str | None:
        if self.options.id is not None:
            return roles.asked(self.sheet, self.options.id, "--id", required=not self.like)
        key = roles.find_id(self.sheet, self.account.used)
        self.account.used.update([key] if key else [])
        return key

    def _labels(self, names: list[str], key: str | None, score_names: list[str]) -> Labels:
        options, account = self.options, self.account
        known = options.classes or self.like or classes_in_names(score_names, ())
        if options.labels_file:
            self.sheet, labels = join_labels(self.sheet, key, options, known, account)
            return labels
        if not (names or options.label):
            names = truth.unnamed_label_column(self.sheet, account)
        if names:
            account.say(f"Labels: {truth.describe(names)}.")
        elif options.label:
            account.say(f"Labels: no column {listing(options.label)}, so the rows are unlabelled.")
        else:
            account.say("Labels: none found, so the rows are unlabelled. --label names their column.")
        return truth.read_labels(self.sheet, names, known)

    def _roles(self, key: str | None, labels: Labels, arrays: dict[str, str]) -> dict[str, Any]:
        arguments = {} if key is None else {"ids": self.sheet.names(key)}
        said = [] if key is None else [f"id {key!r}"]
        absent = [self.options.id] if key is None and self.options.id else []
        for role in () if self.scores_only else ("group", "domain", "partition"):
            wanted = getattr(self.options, role)
            if (name := roles.asked(self.sheet, wanted, f"--{role}", required=not self.like)) is not None:
                self.account.used.add(name)
                arguments[f"{role}s"] = shared_names(
                    self.sheet, name, self.account, merge_spellings=role != "group"
                )
                said.append(f"{role} {name!r}")
            elif wanted and role == "group" and labels.seen:
                self.account.warn(
                    f"There is no group column {wanted!r}, so the rows were taken as independent. If some "
                    "share a patient or case, the intervals are too narrow."
                )
            elif wanted:
                absent.append(wanted)
        if "groups" in arguments:
            self._check_groups(arguments["groups"])
        arguments |= {role: self.sheet.numbers(name) for role, name in arrays.items()}
        if said := [*said, *(f"{role} {name!r}" for role, name in arrays.items())]:
            self.account.say(f"Other roles: {', '.join(said)}.")
        if absent:
            self.account.say(f"Not in this file: {listing(absent)}.")
        return arguments

    def _check_groups(self, groups: Array) -> None:
        if cut := next(filter(_ROUNDED_NUMBER.fullmatch, dict.fromkeys(groups.tolist())), None):
            raise RowError(
                f"the group {cut!r} is a long number that has lost its last digits, so different groups may "
                "have become one. Save the column as text.",
                int((groups == cut).argmax()),
            )
        if (lacking := groups == "").any():
            self.account.warn(
                f"No group is given in {counted(int(lacking.sum()), 'row')}, the first at "
                f"{self.sheet.where(int(lacking.argmax()))}. Each was taken as independent of all others."
            )

    def _class_order(self, cases: Predictions) -> Sequence[str]:
        if self.like or self.options.classes:
            return self.like or respell(self.options.classes, cases.classes)
        return ("0", "1") if cases.classes == ("1", "0") else cases.classes

    def _describe_classes(self, cases: Predictions) -> None:
        count = len(cases.classes)
        counting = count > 2 and list(cases.classes) == numbered(count)
        self.account.say(
            f"Classes ({count:,}): {f'0 to {count - 1}' if counting else listing(cases.classes)}."
        )

    def _describe_labels(self, cases: Predictions, labels: Labels) -> None:
        if outside := cases.outside_labels:
            counts = listing(f"{name} ({rows:,})" for name, rows in outside.items())
            self.account.say(f"Labels outside the classes, taken as out of distribution: {counts}.")
        for name in list(outside)[:12]:
            for near in difflib.get_close_matches(name[:200], cases.classes[:2000], n=1, cutoff=0.85):
                self.account.warn(
                    f"The label {name!r} counts as out of distribution. Is it a slip for {near!r}?"
                )
        if (unlabelled := ~(cases.known | cases.outside)).any() and labels.values != [""]:
            written = sorted({labels.values[code] for code in np.unique(labels.codes[unlabelled])} - {""})
            marks = f" ({listing(written)} counts as no label)" if written else ""
            self.account.say(f"Unlabelled: {counted(int(unlabelled.sum()), 'row')}{marks}.")
