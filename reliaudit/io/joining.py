"""Labels that are kept in a second file."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from reliaudit.arrays import Array
from reliaudit.errors import InputError, RowError, listing
from reliaudit.io import roles, truth
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.sheet import UNNAMED, Sheet
from reliaudit.io.spelling import counted, respell
from reliaudit.io.tables import open_sheet
from reliaudit.io.truth import Labels

_INDEX = f"{UNNAMED}0"


def join_labels(
    sheet: Sheet, key: str | None, options: ReadOptions, known: Sequence[str], account: Account
) -> tuple[Sheet, Labels]:
    """Take each row's label from the second file, along with any columns that the first lacks."""
    other = open_sheet(Path(str(options.labels_file)), [*options.label, *filter(None, [key])])
    with other.blamed():
        other_key = (key and other.find(key)) or roles.find_id(other, set(other.select(options.label)))
        taken = {other_key} if other_key else set()
        names = truth.label_columns(other, options.label, taken, required=True) or _only_labels(
            other, taken, known
        )
        labels = truth.read_labels(other, names, known)
        if key and other_key:
            rows = _rows_by_id(sheet, key, other, other_key)
            how = f"joined on {key!r}" + ("" if other_key == key else f" and {other_key!r}")
        else:
            rows, how = _rows_in_order(sheet, key, other, names), "row by row, as they share no id column"
    account.say(f"Labels: {truth.describe(names)} of {other.path.name}, {how}.")
    if absent := int((rows < 0).sum()):
        account.warn(
            f"{other.path.name} lacks {absent:,} of the {len(rows):,} ids, such as "
            f"{sheet.names(str(key))[rows.argmin()]!r}. Their rows are unlabelled."
        )
    if spare := len(other) - int((rows >= 0).sum()):
        account.say(f"{other.path.name} also has {counted(spare, 'row')} with no prediction.")
    spent = {*names, other_key, *other.repeated}
    extra = {
        name: column.take(pa.array(rows, mask=rows < 0))
        for name, column in other.columns.items()
        if name not in spent and not isinstance(column, np.ndarray) and sheet.find(name) is None
    }
    joined = Labels(np.where(rows < 0, len(labels.values), labels.codes[rows]), [*labels.values, ""])
    return dataclasses.replace(sheet, columns=sheet.columns | extra), joined


def _only_labels(other: Sheet, taken: set[str], classes: Sequence[str]) -> list[str]:
    """Find one-hot columns named after the ``classes``, with any others of their form, or the one column."""
    left = [name for name in other.columns if name not in taken and not name.startswith(UNNAMED)]
    if len(classes) > 1 and (named := set(respell(classes, left))) <= set(left):
        return [name for name in left if name in named or truth.is_flag(other, name)]
    if len(left) != 1 and not truth.are_one_hot(other, left):
        raise InputError(f"It is not clear which of {listing(other.columns)} has the labels. Give --label.")
    return left


def _rows_by_id(sheet: Sheet, key: str, other: Sheet, other_key: str) -> Array:
    """Find each row of ``sheet`` in ``other``, or -1."""
    ids, wanted = pd.Index(other.names(other_key), dtype=object), sheet.names(key)
    if "" in ids:
        raise RowError("the id is missing.", int((ids == "").argmax()))
    if ids.has_duplicates:
        twice = ids[ids.duplicated()][0]
        raise RowError(
            f"the id {twice!r} appears twice. Ids must be unique.", *np.flatnonzero(ids == twice)[:2]
        )
    rows: Array = ids.get_indexer(wanted)
    if rows.max() < 0:
        raise InputError(
            f"None of its ids (such as {ids[0]!r}, in {other_key!r}) is among those of {sheet.path.name} "
            f"(such as {wanted[0]!r}, in {key!r}). Spell them alike, or name another column with --id."
        )
    return rows


def _rows_in_order(sheet: Sheet, key: str | None, other: Sheet, labels: list[str]) -> Array:
    """Pair the rows by position, but only where nothing in the files could have paired them otherwise."""
    beside = [name for name in other.columns if name not in labels and not name.startswith(UNNAMED)]
    both_named = sheet.has_header and other.has_header
    if (key and beside) or (both_named and any(map(sheet.find, beside))):
        raise InputError(
            f"It is not clear which of {listing(beside)} matches its rows to those of {sheet.path.name}. "
            "Give the id column the same name in both files, and name it with --id."
        )
    if _INDEX in sheet.columns and _INDEX in other.columns:
        own, others = sheet.names(_INDEX).tolist(), other.names(_INDEX).tolist()
        if own != others and set(own) == set(others):
            raise InputError(
                f"Its unnamed index has the values of {sheet.path.name}'s in another order. To join on it, "
                f"give --id '{_INDEX}'; to pair the rows as they stand, remove it."
            )
    if len(other) != len(sheet):
        raise InputError(
            f"It has {counted(len(other), 'row')}, but {sheet.path.name} has {len(sheet):,}. "
            "Give both an id column, and name it with --id."
        )
    return np.arange(len(sheet))
