"""Naming the classes of the score columns, and matching the labels to them."""

from collections.abc import Sequence

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing
from reliaudit.io.options import Account
from reliaudit.io.score_columns import classes_in_names
from reliaudit.io.spelling import NO_VALUE, fold, is_whole, numbered, respell
from reliaudit.io.truth import Labels

# Pairs of classes whose second is, by any convention, the one that a single score is of.
_OPPOSITES = (
    *(("0", "1"), ("false", "true"), ("-1", "1"), ("1", "2")),
    *(("no", "yes"), ("n", "y"), ("negative", "positive"), ("neg", "pos")),
)


def as_asked(own: Sequence[str] | None, count: int, asked: Sequence[str], account: Account) -> list[str]:
    """Give ``count`` columns the classes ``asked`` for: by their ``own`` names, or else in order."""
    if len(asked) != count:
        raise InputError(
            f"There are {count} scores a row, but --classes names {len(asked)}: {listing(asked)}."
        )
    if own is not None and sorted(named := respell(own, asked)) == sorted(asked):
        return named
    if own is not None and not all(map(is_whole, own)):
        if any(name in asked and name != wanted for name, wanted in zip(named, asked, strict=True)):
            raise InputError(
                f"The score columns are of {listing(own)}, but --classes has {listing(asked)}. Give the same "
                "names in any order, or new names in the order of the columns."
            )
        account.say(f"The score columns' classes, {listing(own)}, are renamed in that order by --classes.")
    return list(asked)


def of_columns(
    own: Sequence[str] | None, count: int, like: Sequence[str], labels: Labels, account: Account
) -> list[str]:
    """Name the classes of ``count`` columns, which the file calls by their ``own`` names, if by any."""
    classes = numbered(count) if own is None else list(own)
    seen = set(map(fold, labels.seen))
    if not all(map(is_whole, classes)):
        return classes
    if own is None and (
        set(like) == set(numbered(count, 1)) or (not like and _count_from_one(labels, count))
    ):
        account.say(f"The labels count from 1, so the score columns are the classes 1 to {count}.")
        return numbered(count, 1)
    if classes == ["0", "1"] and (set(like) or seen) == {"-1", "1"}:
        return ["-1", "1"]
    if len(like) == count and set(like) != set(classes):
        raise InputError(
            f"Its score columns have no class names, so they cannot be matched to {listing(like)}. If they "
            f"are in that order, say so with --classes '{','.join(like)}'."
        )
    if seen and not like and not any(map(is_whole, seen)) and not (count == 2 and seen <= {"true", "false"}):
        raise InputError(
            f"The labels are names ({listing(labels.seen)}), but the {count} score columns have none. "
            "Give the class names, in the order of the scores, with --classes."
        )
    return classes


def of_one_column(name: str, asked: Sequence[str], like: Sequence[str], labels: Labels) -> list[str]:
    """Name the two classes of a single score column, the one that it scores last."""
    pair = list(asked or like or labels.seen)
    if len(pair) > 2 or len(asked) == 1:
        raise InputError(
            f"One score column, {name!r}, is for two classes, but these are {listing(pair)}. Name the two "
            "with --classes, or more columns with --scores; if it is the confidence in a predicted class, "
            "name that column with --predicted."
        )
    usual = next((respell(names, pair) for names in _OPPOSITES if set(map(fold, pair)) <= set(names)), None)
    if usual and not (asked or like):
        pair = usual = ["0", "1"] if fold(usual[1]) == "true" else usual
    scored = respell(classes_in_names([name], pair), pair)[0]
    if len(pair) == 2 and scored in pair and not is_whole(name):
        return sorted(pair, key=scored.__eq__)
    if not asked and pair != usual:
        first, second = [*pair, "OTHER"][:2]
        raise InputError(
            f"It is not clear whether {name!r} scores {first!r} or {second!r}. Give both classes, the one "
            f"that it scores last: --classes '{second},{first}' or --classes '{first},{second}'."
        )
    return pair


def of_top_class(predicted: Labels, labels: Labels, known: Sequence[str]) -> list[str]:
    """List the classes where only the top one's confidence is given: the ``known``, or all that occur."""
    if known:
        return list(known)
    names = list({fold(value): value for value in (*predicted.seen, *labels.seen)}.values())
    # A model cannot predict a missing value, so a predicted NA or None is a class.
    names += [value for value in set(predicted.usual) if value.casefold() in NO_VALUE - {"", "nan"}]
    if len(names) < 2:
        raise InputError(f"Fewer than two classes occur ({listing(names)}). Name them all with --classes.")
    return sorted(names, key=int) if all(map(is_whole, names)) else sorted(names)


def match(labels: Labels, classes: Sequence[str], top: Array | None, account: Account) -> Array:
    """Spell each label as its class, with "" for none. ``top`` is each row's highest-scored class."""
    known, count = set(classes), len(classes)
    values = [
        name if name in known else "" if name.casefold() in NO_VALUE else usual
        for name, usual in zip(respell(labels.values, classes), labels.usual, strict=True)
    ]
    if top is not None and (are_positions(labels, classes) or list(classes) == numbered(count)):
        meaning = dict(
            zip(numbered(count, _first_position(labels, count, top, account)), classes, strict=True)
        )
        if any(number != name for number, name in meaning.items()):
            pairs = listing(f"{number} is class {name}" for number, name in meaning.items())
            account.say(f"The labels are numbers: {pairs}.")
        values = [meaning.get(value, value) for value in values]
    elif (
        top is not None and list(classes) == numbered(count, 1) and "0" in values and str(count) not in values
    ):
        raise InputError(
            f"The score columns count from 1 to {count}, but the labels from 0. If label 0 is the first "
            f"column, give --classes {','.join(numbered(count))}."
        )
    names: Array = np.array(values, dtype=object)[labels.codes]
    return names


def are_positions(labels: Labels, classes: Sequence[str]) -> bool:
    """Tell whether the labels are numbers that stand for classes with other names."""
    return any(map(is_whole, labels.seen)) and not any(map(is_whole, classes))


def _count_from_one(labels: Labels, count: int) -> bool:
    numbers = {int(value) for value in labels.seen if is_whole(value)}
    return len(numbers) > 1 and min(numbers) >= 1 and max(numbers) == count


def _first_position(labels: Labels, count: int, top: Array, account: Account) -> int:
    """Tell whether numbered labels count from 0 or from 1, and check that against the model's own answers."""
    if "0" in labels.seen:
        return 0
    numbers = np.array([int(value) if is_whole(value) else -1 for value in labels.values])[labels.codes]
    from_zero, from_one = int((numbers == top).sum()), int((numbers == top + 1).sum())
    clearly = 3 * (from_zero + from_one) ** 0.5
    if not _count_from_one(labels, count):
        if from_one - from_zero > clearly:
            account.warn(
                "The labels were read as counting from 0, but none is 0, and they fit the scores far better "
                "counting from 1. If they do count from 1, subtract 1 or write them as class names."
            )
        return 0
    if from_zero - from_one > clearly:
        raise InputError(
            f"The labels run up to {count}, as if they counted from 1, but they fit the scores far better "
            f"counting from 0. Write them as class names, or give --classes {','.join(numbered(count, 1))}."
        )
    return 1
