"""Matching labels to classes, and reading any other column of names."""

import contextlib
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from reliaudit import limits
from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing

LabelType = Literal["text", "integer", "boolean"]

UNLABELLED = -1
OUTSIDE = -2
# Up to this many rows plain Python is quicker than pandas, which matters when serving one case at a time.
FEW_ROWS = 32
IGNORE_INDEX = "-100"  # torch's mark for a row without a label
_TRUTH_VALUES = {"false": False, "true": True, "0": False, "1": True}
_LABEL_TYPES: dict[str, LabelType] = {
    "boolean": "boolean",
    **dict.fromkeys(("integer", "floating", "mixed-integer-float"), "integer"),
}


def as_text(value: Any) -> str:
    """Spell a name alike whether it came as 2, 2.0, b"2" or " 2", and however its accents are stored."""
    if type(value) is str:
        return unicodedata.normalize("NFC", value).strip()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def as_names(column: Array) -> Array:
    """Spell a column as text, with "" for a missing value."""
    if len(column) <= FEW_ROWS and column.dtype.kind in "OUi":
        few = column.tolist()
        if all(type(value) in (str, int) for value in few):
            return np.array([*map(as_text, few)], dtype=object)
    codes, names = coded_names(column)
    return np.asarray(np.array(names, dtype=object)[codes])


def coded_names(column: Array) -> tuple[Array, list[str]]:
    """Spell each distinct value once, and give each row's place among these names. Two may be alike."""
    try:
        codes, values = pd.factorize(column.astype(np.float32) if column.dtype == np.float16 else column)
    except TypeError as error:
        raise InputError(f"Names must be plain text or numbers: {error}") from None
    return codes, [*map(as_text, values.tolist()), ""]


def class_names(classes: Any, count: int) -> tuple[str, ...]:
    """Check the names of ``count`` classes. Without any, the classes are numbered from 0."""
    limits.enforce("Classes", count, limits.CLASSES, "Are rows and columns swapped?")
    if classes is None:
        return _remembered_names(range(count), count)
    if isinstance(classes, str | set | frozenset):
        raise InputError(f"classes must be a list of names, in the order of the scores; got {classes!r}.")
    given = tuple(classes.tolist() if hasattr(classes, "tolist") else classes)
    with contextlib.suppress(TypeError):  # a name that cannot be hashed
        if (names := _remembered_names(given, count)) is given or names == given:
            return names
    return _checked_names(given, count)


def _checked_names(given: Sequence[Any], count: int) -> tuple[str, ...]:
    names = tuple(map(as_text, given))
    if len(names) != count:
        raise InputError(f"There are {count} score columns but {len(names)} classes: {listing(names)}.")
    if "" in names or len(set(names)) < count:
        raise InputError(f"Each class needs a name of its own; got {listing(map(repr, names))}.")
    return given if type(given) is tuple and set(map(type, given)) == {str} and names == given else names


# A service sends the same names with every case. Only text is taken from here: 1 and True are one key.
_remembered_names = lru_cache(maxsize=8)(_checked_names)


def type_of_labels(*columns: Any) -> LabelType:
    """Give the type of the first of these columns that is given and is no text."""
    found = (pd.api.types.infer_dtype(column) for column in columns if column is not None)
    return next((_LABEL_TYPES[name] for name in found if name in _LABEL_TYPES), "text")


def typed_classes(classes: Sequence[str], label_type: LabelType) -> Array:
    """Give the classes as values of the labels' type. Names that are no such values stay text.

    >>> typed_classes(["0", "1"], "boolean").tolist(), typed_classes(["cat", "dog"], "integer").tolist()
    ([False, True], ['cat', 'dog'])
    """
    if label_type == "boolean" and all(name.casefold() in _TRUTH_VALUES for name in classes):
        return np.array([_TRUTH_VALUES[name.casefold()] for name in classes])
    if label_type == "integer" and all(_is_whole_number(name) and str(int(name)) == name for name in classes):
        return np.array([int(name) for name in classes])
    return np.array(classes, dtype=object)


def match_labels(column: Array, classes: Sequence[str]) -> tuple[Array, Array]:
    """Return each row's class index (or `UNLABELLED`, or `OUTSIDE`) and its label's name.

    A label is a class's name in any letter case or, where the classes have no numbers for names, its index.
    """
    codes, seen = coded_names(column)
    index = {name.casefold(): position for position, name in enumerate(classes)}
    if len(index) < len(classes):
        index = {}  # classes that differ only in letter case must be named exactly
    index |= {name: position for position, name in enumerate(classes)}
    numbered = [str(position) for position in range(len(classes))]
    if not any(map(_is_whole_number, classes)) or list(classes) == numbered:
        _refuse_counting_from_one(seen, len(classes))
        truth = {"false": 0, "true": 1} if len(classes) == 2 else {}
        index = truth | {number: int(number) for number in numbered} | index
    index = {IGNORE_INDEX: UNLABELLED} | index | {"": UNLABELLED}
    matched = np.array([index.get(name, index.get(name.casefold(), OUTSIDE)) for name in seen], dtype=np.intp)
    spelled = (*classes, "")  # UNLABELLED picks the last
    names = [name if code == OUTSIDE else spelled[code] for code, name in zip(matched, seen, strict=True)]
    return matched[codes], np.array(names, dtype=object)[codes]


def _is_whole_number(text: str) -> bool:
    return text.removeprefix("-").isdecimal()


def _refuse_counting_from_one(seen: list[str], classes: int) -> None:
    numbers = {int(name) for name in seen if _is_whole_number(name) and name != IGNORE_INDEX}
    if len(numbers) > 1 and min(numbers) >= 1 and max(numbers) == classes:
        raise InputError(
            f"The labels run from {min(numbers)} to {classes}, but the {classes} classes count from 0. "
            f"If the labels count from 1, subtract 1, or name the classes 1 to {classes}."
        )
    if classes == 2 and numbers == {-1, 1}:
        raise InputError(
            "The labels are -1 and 1, but the 2 classes count from 0. Name the classes -1 and 1."
        )
