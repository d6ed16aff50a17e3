"""The true labels: in one column or one-hot, beside the scores or in a second file."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from reliaudit.arrays import Array
from reliaudit.errors import InputError, RowError, listing
from reliaudit.io import roles
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.score_columns import classes_in_names
from reliaudit.io.sheet import UNNAMED, Sheet
from reliaudit.io.spelling import NO_VALUE, counted, fold, is_whole, numbered, words
from reliaudit.io.tables import open_sheet

_ONE_HOT_PREFIXES = ("label", "true", "truth", "y", "target", "gt")


@dataclasses.dataclass(frozen=True)
class Labels:
    """A column of class names as they are written: row ``i`` has ``values[codes[i]]``."""

    codes: Array
    values: list[str]

    @classmethod
    def none(cls, rows: int) -> Self:
        """Make the labels of a file that has none."""
        return cls(np.zeros(rows, dtype=np.intp), [""])

    @property
    def seen(self) -> list[str]:
        """The values that occur and do not stand for a missing one, most frequent first."""
        counts = np.bincount(self.codes, minlength=len(self.values))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return [self.values[at] for at in order if self.values[at].casefold() not in NO_VALUE]

    def spelled(self, values: Sequence[str]) -> Array:
        """Give each row its value in another spelling."""
        names: Array = np.array(values, dtype=object)[self.codes]
        return names


def label_columns(sheet: Sheet, options: ReadOptions, account: Account, *, required: bool) -> list[str]:
    """Find the label column, or the one-hot columns, by the flag or by name."""
    if options.label:
        present = required or any(map(sheet.matching, options.label))
        return sheet.select(options.label) if present else []
    if (name := roles.named(sheet, roles.LABEL, account, "--label")) is not None:
        return [name]
    for prefix in _ONE_HOT_PREFIXES:
        family = [name for name in sheet.columns if words(name)[:1] == [prefix] and name not in account.used]
        if _are_one_hot(sheet, family):
            return family
    return []


def unnamed_label_column(sheet: Sheet, account: Account) -> list[str]:
    """Take the one column that is left beside the scores, in a table whose columns have no names."""
    left = [name for name in sheet.columns if name not in account.used and not sheet.is_list(name)]
    repeating = [name for name in left if is_whole(name) and 1 < len(sheet.levels(name)[1]) < len(sheet)]
    if len(repeating) > 1:
        account.say(f"Any of the columns {listing(repeating)} could hold the labels.")
    return repeating if len(repeating) == 1 else []


def read_labels(sheet: Sheet, names: Sequence[str], known: Sequence[str]) -> Labels:
    """Read one column of labels, or one-hot labels in several columns or in lists."""
    if not names:
        return Labels.none(len(sheet))
    if len(names) == 1 and not sheet.is_list(names[0]):
        return Labels(*sheet.levels(names[0]))
    hot = np.column_stack([_flags(sheet, name) for name in names]).reshape(len(sheet), -1)
    hot = np.where(np.isnan(hot).all(axis=1, keepdims=True), 0, hot)
    if (odd := np.flatnonzero(((hot != 0) & (hot != 1)).any(axis=1) | ((hot == 1).sum(axis=1) > 1))).size:
        raise RowError(
            f"the labels in {listing(names)} are {listing(f'{value:g}' for value in hot[odd[0]])}, but one-hot "
            "labels have a single 1 among zeros. Each case must have one true class.",
            odd[0],
        )
    values = classes_in_names(names, known) if len(names) == hot.shape[1] > 1 else numbered(hot.shape[1])
    return Labels(np.where(hot.any(axis=1), hot.argmax(axis=1), len(values)), [*values, ""])


def join_labels(
    sheet: Sheet, key: str | None, options: ReadOptions, known: Sequence[str], account: Account
) -> tuple[Sheet, Labels]:
    """Take each row's label from the second file, along with any columns that the first lacks."""
    other = open_sheet(Path(str(options.labels_file)), [*options.label, *filter(None, [key])])
    with other.blamed():
        other_key = other.find(key) if key else None
        other_key = other_key or roles.find_id(other, set(other.select(options.label)))
        taken = Account(used={other_key} if other_key else set())
        names = label_columns(other, options, taken, required=True) or _only_labels(other, taken.used)
        labels = read_labels(other, names, known)
        rows = _matching_rows(sheet, key, other, other_key)
    how = f"joined on {key!r}" if key and other_key else "row by row, as the two files share no id column"
    account.say(f"Labels: {describe(names)} of {other.path.name}, {how}.")
    if absent := int((rows < 0).sum()):
        account.warn(
            f"{other.path.name} lacks {absent:,} of the {len(rows):,} ids, whose rows are unlabelled."
        )
    if spare := len(other) - int((rows >= 0).sum()):
        account.say(f"{other.path.name} also has {counted(spare, 'row')} with no prediction.")
    extra = {
        name: column.take(pa.array(rows, mask=rows < 0))
        for name, column in other.columns.items()
        if name not in {*names, other_key, *other.repeated}
        and not other.is_list(name)
        and sheet.find(name) is None
    }
    joined = Labels(np.where(rows < 0, len(labels.values), labels.codes[rows]), [*labels.values, ""])
    return dataclasses.replace(sheet, columns=sheet.columns | extra), joined


def describe(names: Sequence[str]) -> str:
    """Name the label columns for the account."""
    return f"column {names[0]!r}" if len(names) == 1 else f"one-hot columns {listing(names)}"


def _flags(sheet: Sheet, name: str) -> Array:
    if not sheet.is_list(name):
        codes, values = sheet.levels(name)
        if set(folded := [fold(value) for value in values]) <= {"true", "false"}:
            flags: Array = np.equal(folded, "true")[codes].astype(float)
            return flags
    return sheet.numbers(name)


def _are_one_hot(sheet: Sheet, names: Sequence[str]) -> bool:
    binary = {"0", "1", "true", "false", ""}
    return len(names) > 1 and all(
        not sheet.is_list(name) and set(map(fold, sheet.levels(name)[1])) <= binary for name in names
    )


def _only_labels(sheet: Sheet, taken: set[str]) -> list[str]:
    left = [name for name in sheet.columns if name not in taken and not name.startswith(UNNAMED)]
    if len(left) != 1 and not _are_one_hot(sheet, left):
        raise InputError(
            f"It is not clear which of {listing(sheet.columns)} holds the labels. Name it with --label."
        )
    return left


def _matching_rows(sheet: Sheet, key: str | None, other: Sheet, other_key: str | None) -> Array:
    """Find each row of ``sheet`` in ``other``, or -1."""
    if key is None or other_key is None:
        if shared := [
            name for name in other.columns if other.has_header and sheet.has_header and roles.is_id_name(name)
        ]:
            raise InputError(
                f"Its labels cannot be joined, since no id column is in both files and unique: it has {listing(shared)}. Name one with --id."
            )
        if len(other) != len(sheet):
            raise InputError(
                f"It has {counted(len(other), 'row')}, but {sheet.path.name} has {len(sheet):,}. Give both an id "
                "column, and name it with --id."
            )
        return np.arange(len(sheet))
    ids, wanted = pd.Index(other.names(other_key), dtype=object), sheet.names(key)
    if ids.has_duplicates:
        twice = ids[ids.duplicated()][0]
        raise RowError(
            f"the id {twice!r} appears twice. Ids must be unique.", *np.flatnonzero(ids == twice)[:2]
        )
    rows: Array = ids.get_indexer(wanted)
    if rows.max() < 0:
        raise InputError(
            f"None of its ids (such as {ids[0]!r}, in {other_key!r}) is among those of {sheet.path.name} (such as "
            f"{wanted[0]!r}, in {key!r}). Spell them alike, or name another column with --id."
        )
    return rows
