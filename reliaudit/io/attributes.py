"""The columns that describe the cases: those asked for, or the leftover ones that look like attributes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reliaudit import limits
from reliaudit.arrays import Array
from reliaudit.errors import listing
from reliaudit.io import roles
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.sheet import UNNAMED, Sheet
from reliaudit.io.spelling import NO_VALUE, fold, is_whole, words
from reliaudit.predictions import Predictions

_OUTPUT_WORDS = (
    roles.LOGIT_WORDS
    | roles.PROBABILITY_WORDS
    | roles.CONFIDENCE_WORDS
    | roles.SCORE_WORDS
    | {"predicted", "label", "labels", "entropy", "loss", "correct", "error", "uncertainty", "ood"}
)
# Below this many rows, a column can follow the label or never repeat by mere chance.
_ENOUGH_ROWS = 30


def shared_names(sheet: Sheet, column: str, *, merge_spellings: bool = True) -> Array:
    """Read names that many rows share, with "" for none. Spellings that differ in case or spacing become one."""
    codes, values = sheet.levels(column)
    if "" not in values:  # beside empty cells, NA is a name
        values = ["" if value.casefold() in NO_VALUE - {"none"} else value for value in values]
    if merge_spellings:
        counts = np.bincount(codes).tolist()
        usual = {fold(value): value for _, value in sorted(zip(counts, values, strict=True))}
        values = [usual[fold(value)] for value in values]
    names: Array = np.array(values, dtype=object)[codes]
    return names


def read_attributes(
    sheet: Sheet, options: ReadOptions, cases: Predictions, account: Account
) -> dict[str, Array]:
    """Read the attributes to audit subgroups on, and say which columns are left unused."""
    left = [name for name in sheet.columns if name not in account.used]
    if options.by:
        asked = {wanted: sheet.matching(wanted) for wanted in options.by}
        attributes = {
            wanted if fold(wanted) == fold(name) else name: _attribute(sheet, name)
            for wanted, names in asked.items()
            for name in names
        }
        unused = [name for name in left if not any(name in names for names in asked.values())]
        if absent := [wanted for wanted, names in asked.items() if not names]:
            account.say(f"No column {listing(absent)}, so no subgroups on that in this file.")
    else:
        reasons = {name: _why_no_attribute(sheet, name, cases) for name in left}
        attributes = {name: _attribute(sheet, name) for name, reason in reasons.items() if reason is None}
        unused = [f"{name} ({reason})" for name, reason in reasons.items() if reason is not None]
    if attributes:
        how = "" if options.by else " (leftover columns; --by chooses others)"
        account.say(f"Attributes: {listing(attributes)}{how}.")
    if unused:
        account.say(f"Not used: {listing(unused)}.")
    _hint_at_roles(sheet, options, left, cases, account)
    return attributes


def _attribute(sheet: Sheet, name: str) -> Array:
    """Read numbers as floats with NaN for none, and anything else as text with None."""
    numbers = sheet.numbers_if_any(name)
    values = sheet.levels(name)[1] if numbers is None or _are_whole(numbers) else []
    is_code = any(value[:1] == "0" and value[1:2].isdigit() for value in values)
    if numbers is not None and not is_code and not {"true", "false"} & set(values):
        return np.where(np.isinf(numbers), np.nan, numbers)
    names = shared_names(sheet, name)
    return np.where(names == "", np.array(None), names)


def _are_whole(numbers: Array) -> bool:
    return bool(np.array_equal(numbers, np.floor(numbers), equal_nan=True))


def _why_no_attribute(sheet: Sheet, name: str, cases: Predictions) -> str | None:
    column = sheet.columns[name]
    if sheet.is_list(name) or column.type.num_fields:  # type: ignore[union-attr]
        return "lists"
    if name.startswith(UNNAMED) or is_whole(name) or name in sheet.repeated:
        return "no name of its own"
    if roles.is_id_name(name) or fold(name) in ("index", "idx"):
        return "an id"
    if fold(name) in roles.PARTITION_NAMES:
        return "see --partition"
    if _OUTPUT_WORDS & set(words(name)):
        return "a score, prediction or label"
    values = _attribute(sheet, name)
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    if len(levels) == 1:
        return "empty" if pd.isna(levels[0]) else "one value"
    if values.dtype.kind == "f" and not _are_whole(values):
        if np.nanmin(values) < 0 or np.nanmax(values) <= 1:
            return "like a score"
    elif values.dtype.kind != "f" and len(levels) > min(limits.LEVELS_PER_ATTRIBUTE, max(len(codes) / 2, 5)):
        return f"{len(levels):,} different values"
    elif len(levels) > max(0.9 * len(codes), _ENOUGH_ROWS) or (
        len(levels) > 2 and _is_group_name(name, levels)
    ):
        return "like an id"
    return _copied(codes, cases) if len(codes) >= _ENOUGH_ROWS else None


def _copied(codes: Array, cases: Predictions) -> str | None:
    """Tell whether a column is settled by the label or the prediction, and so would only repeat the classes."""
    outcomes = {
        "the label": pd.factorize(cases.label_names)[0],
        "the prediction": cases.predicted,
        "right and wrong": (cases.predicted == cases.labels).astype(np.intp),
    }
    for what, outcome in outcomes.items():
        value_of = np.zeros(outcome.max() + 1, dtype=codes.dtype)
        value_of[outcome] = codes
        if np.array_equal(value_of[outcome], codes) and 2 * len(np.unique(outcome)) <= len(codes):
            return f"follows {what}"
    return None


def _is_group_name(name: str, levels: Sequence[object] | Array) -> bool:
    """Tell ``patient``, with its many values, from ``patient_age`` and from a ``subject`` of study."""
    parts = set(words(name)) - {"number", "no", "nr", "code", "name"}
    return len(levels) > 20 and bool(parts) and parts <= roles.GROUP_WORDS | {"group", "groups"}


def _hint_at_roles(
    sheet: Sheet, options: ReadOptions, left: Sequence[str], cases: Predictions, account: Account
) -> None:
    if options.group is not None or not cases.known.any():
        return
    for name in left:
        could_be = roles.is_id_name(name) or (roles.GROUP_WORDS | {"group", "groups"}) & set(words(name))
        if not could_be or sheet.is_list(name) or name in sheet.repeated:
            continue
        levels = [level for level in sheet.levels(name)[1] if level]
        repeats = min(10, len(sheet) / 4) < len(levels) < len(sheet) - sheet.columns[name].null_count  # type: ignore[union-attr]
        if repeats and (roles.is_id_name(name) or _is_group_name(name, levels)):
            account.warn(
                f"Rows were taken as independent, but {name!r} has only {len(levels):,} values in {len(sheet):,} "
                f"rows. If it names a patient or case, give --group {name}, or the intervals are too narrow."
            )
            return
