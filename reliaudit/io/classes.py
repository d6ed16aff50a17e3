"""Naming the classes of the score columns, and matching the labels to them."""

from collections.abc import Sequence

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing
from reliaudit.io.options import Account
from reliaudit.io.score_columns import classes_in_names
from reliaudit.io.spelling import NO_VALUE, fold, is_whole, numbered, respell
from reliaudit.io.truth import Labels

# Pairs of names whose second is, by any convention, the one that a single probability is of.
_OPPOSITES = (
    *(("0", "1"), ("false", "true"), ("-1", "1"), ("1", "2"), ("no", "yes"), ("n", "y")),
    *(("negative", "positive"), ("neg", "pos")),
)


def column_classes(
    own: Sequence[str] | None,
    count: int,
    asked: Sequence[str],
    like: Sequence[str],
    labels: Labels,
    account: Account,
) -> list[str]:
    """Name the class of each of ``count`` score columns. ``own`` is what the file itself calls them, if anything."""
    if own is not None and len(own) != count:
        raise InputError(
            f"There are {count} scores a row, but the file names {len(own)} classes: {listing(own)}."
        )
    if asked:
        return _as_asked(own, count, asked, account)
    positional = own is None or list(own) == numbered(count)
    if own is None and sorted(like) == sorted(numbered(count, 1)):
        account.say(f"The score columns have no names, and are the classes 1 to {count}.")
        return numbered(count, 1)
    if positional and like and sorted(like) != sorted(numbered(count)) and len(like) == count:
        raise InputError(
            f"Its score columns have no class names, so they cannot be matched to {listing(like)}. If they are "
            f"in that order, say so with --classes '{','.join(like)}'."
        )
    classes = numbered(count) if own is None else list(own)
    seen = [fold(value) for value in labels.seen]
    if all(map(is_whole, classes)) and seen and not like:
        if not any(map(is_whole, seen)) and not (count == 2 and set(seen) <= {"true", "false"}):
            raise InputError(
                f"The labels are names ({listing(labels.seen)}), but the {count} score columns have none. Give "
                "the class names in the order of the scores with --classes."
            )
        if positional and count == 2 and set(seen) == {"-1", "1"}:
            return ["-1", "1"]
        if own is None and _count_from_one(seen, count):
            account.say(f"The labels count from 1, so the score columns are the classes 1 to {count}.")
            return numbered(count, 1)
    return classes


def binary_classes(name: str, asked: Sequence[str], like: Sequence[str], labels: Labels) -> list[str]:
    """Name the two classes of a single score column, the one that it scores last."""
    pair = list(asked or like) or list({fold(value): value for value in reversed(labels.seen)}.values())
    if len(pair) > 2 or len(asked) == 1:
        raise InputError(
            f"The one score column, {name!r}, can only be the second of two classes, but the classes are "
            f"{listing(pair)}. Name the two with --classes, or more columns with --scores; if it is the "
            "confidence in a predicted class, name that column with --predicted."
        )
    folded = set(map(fold, pair))
    opposites = next((list(names) for names in _OPPOSITES if folded <= set(names)), None)
    if not (asked or like) and opposites:
        pair = ["0", "1"] if "true" in opposites else respell(opposites, pair)
    scored = respell(classes_in_names([name], pair), pair)[0]
    if len(pair) == 2 and scored in pair and not is_whole(name):
        return sorted(pair, key=scored.__eq__)
    if not (asked or like or opposites):
        first, second = [*sorted(pair), "OTHER"][:2]
        raise InputError(
            f"It is not clear which class {name!r} scores; the labels are {listing(sorted(pair))}. Give both "
            f"classes, that one last: --classes '{first},{second}' or --classes '{second},{first}'."
        )
    return pair


def top_classes(predicted: Labels, labels: Labels, known: Sequence[str]) -> list[str]:
    """List the classes of a file that has only the top one's confidence: all that occur, unless they are known."""
    if known:
        return list(known)
    names = {fold(value): value for value in reversed([*predicted.seen, *labels.seen])}
    if len(names) < 2:
        raise InputError(f"Only the class {listing(names.values())} occurs. Name them all with --classes.")
    return sorted(names.values(), key=int if all(map(is_whole, names.values())) else str)


def match(labels: Labels, classes: Sequence[str], top: Array | None, account: Account) -> Array:
    """Spell each label as its class is spelled, with "" for none. ``top`` is each row's highest-scored class."""
    values = respell(labels.values, classes)
    values = ["" if value not in classes and value.casefold() in NO_VALUE else value for value in values]
    seen = [fold(value) for value in respell(labels.seen, classes)]
    count = len(classes)
    if top is not None and are_positions(labels, classes):
        start = _first_position(labels, seen, count, top, account)
        by_position = dict(zip(numbered(count, start), classes, strict=True))
        account.say(
            f"The labels are numbers: {listing(f'{at} is {name}' for at, name in by_position.items())}."
        )
        values = [by_position.get(value, value) for value in values]
    elif top is not None and list(classes) == numbered(count) and _count_from_one(seen, count):
        _first_position(labels, seen, count, top, account)
        account.say(
            f"The labels count from 1 and the score columns from 0, so label 1 is class 0, and so on."
        )
        values = [str(int(value) - 1) if is_whole(value) else value for value in values]
    elif list(classes) == numbered(count, 1) and "0" in seen and str(count) not in seen:
        raise InputError(
            f"The score columns count from 1 to {count}, but the labels from 0. If label 0 is the first column, "
            f"give --classes {','.join(numbered(count))}."
        )
    return labels.spelled(values)


def are_positions(labels: Labels, classes: Sequence[str]) -> bool:
    """Tell whether the labels are numbers that stand for classes with other names."""
    return any(map(is_whole, labels.seen)) and not any(map(is_whole, classes))


def _as_asked(own: Sequence[str] | None, count: int, asked: Sequence[str], account: Account) -> list[str]:
    if len(asked) != count:
        raise InputError(
            f"There are {count} scores a row, but --classes names {len(asked)}: {listing(asked)}."
        )
    if own is None:
        return list(asked)
    named = respell(own, asked)
    if sorted(named) == sorted(asked):
        return named
    if not all(map(is_whole, own)):
        if any(name in asked and name != wanted for name, wanted in zip(named, asked, strict=True)):
            raise InputError(
                f"The score columns are of {listing(own)}, but --classes has {listing(asked)}. Give the same "
                "names in any order, or new names in the order of the columns."
            )
        account.say(f"The score columns' classes, {listing(own)}, are renamed in that order by --classes.")
    return list(asked)


def _count_from_one(seen: Sequence[str], count: int) -> bool:
    numbers = {int(value) for value in seen if is_whole(value)}
    return len(numbers) > 1 and min(numbers) >= 1 and max(numbers) == count


def _first_position(labels: Labels, seen: Sequence[str], count: int, top: Array, account: Account) -> int:
    """Tell whether numbered labels count from 0 or from 1, and check that against the model's own answers."""
    if "0" in seen:
        return 0
    numbers = np.array([int(value) if is_whole(value) else -1 for value in labels.values])[labels.codes]
    from_zero, from_one = int((numbers == top).sum()), int((numbers == top + 1).sum())
    clearly = 3 * (from_zero + from_one) ** 0.5
    if not _count_from_one(seen, count):
        if from_one - from_zero > clearly:
            account.warn(
                "The labels were read as counting from 0, but none is 0, and they fit the scores far better "
                "counting from 1. If they do count from 1, write them as class names."
            )
        return 0
    if from_zero - from_one > clearly:
        raise InputError(
            f"The labels run up to {count}, as if they counted from 1, but they fit the scores far better "
            f"counting from 0. Write them as class names, or give --classes {','.join(numbered(count, 1))}."
        )
    return 1
