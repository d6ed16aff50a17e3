"""Scores in a pandas or polars frame, whose columns' names say which class each is."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from reliaudit.errors import InputError, listing


def column_names(values: Any) -> tuple[str, ...] | None:
    """Give a frame's names for its columns, unless they only count from 0, as ``logit_0, logit_1`` do."""
    columns = getattr(values, "column_names", getattr(values, "columns", None))
    if columns is None or len(columns) < 2:
        return None
    names = tuple(str(name).strip() for name in columns)
    return None if bare(names) == tuple(map(str, range(len(names)))) else names


def bare(names: Sequence[str]) -> tuple[str, ...]:
    """Cut off the words that all the names start or end with: ``prob_cat`` and ``P(cat)`` become ``cat``."""
    start, end = shared_start(names), shared_start([name[::-1] for name in names])
    cut = tuple(name[start : len(name) - end] for name in names)
    if len({name.rstrip("0123456789") for name in cut}) == 1:
        cut = tuple(re.sub(r"^\D*", "", name) if name[:1].isalpha() else name for name in cut)
    return cut if all(cut) and len(set(cut)) == len(cut) else tuple(names)


def shared_start(names: Sequence[str]) -> int:
    """Measure the whole words that all the names start with."""
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return max((at for at, letters in enumerate(shared, 1) if letters[0] in "_.: ()[]"), default=0)


def column_order(columns: Sequence[str] | None, classes: Sequence[str]) -> list[int] | None:
    """Find each class's column by name. None means that the names say nothing, so position must tell.

    Examples
    --------
    >>> column_order(["prob_dog", "prob_cat"], ["Cat", "Dog"]), column_order(["a", "b"], ["cat", "dog"])
    ([1, 0], None)
    """
    if columns is None or len(columns) != len(classes):
        return None
    readings = [(columns, classes), (bare(columns), classes), (bare(columns), bare(classes))]
    readings += [([*map(folded, own)], [*map(folded, wanted)]) for own, wanted in readings]
    for own, wanted in readings:
        position = {name: at for at, name in enumerate(own)}
        if len(position) == len(own) and position.keys() == set(wanted):
            return [position[name] for name in wanted]
    for own, wanted in readings:
        names = {name for name in wanted if not name.isdecimal()}
        if any(name in names and name != due for name, due in zip(own, wanted, strict=True)):
            raise InputError(
                f"The frame's columns are {listing(columns)}, but the classes are {listing(classes)}. "
                "Columns are matched by name: give them the classes' names, in any order."
            )
    return None


def folded(name: str) -> str:
    """Drop letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", name.casefold())
