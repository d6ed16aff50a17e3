"""Which columns hold the scores, and what their names say of the classes."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing
from reliaudit.io import roles
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.sheet import UNNAMED, Sheet
from reliaudit.io.spelling import fold, is_whole, respell, words

_PLAIN_STEMS = r"(?:log[_ ]?)?prob(?:abilit(?:y|ies)|as?|s)?|logits?|softmax"
_VAGUE_STEMS = r"scores?|preds?|conf(?:idence)?|p"
_NAME_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for stems in (_PLAIN_STEMS, _VAGUE_STEMS)
    for pattern in (
        rf"(?:.*?[_. ])??(?:{stems})\s*[(\[](?P<class>.+)[)\]]",
        rf"(?:.*?[_. ])??(?:{stems})(?:[_.: ]+|(?=\d+$))(?P<class>.+)",
        rf"(?P<class>.+?)[_. ]+(?:{stems})",
    )
]
_VAGUE_WORDS = roles.SCORE_WORDS | roles.CONFIDENCE_WORDS | {"p"}
_NO_CLASS = frozenset(words("label class set max margin entropy pred predicted"))  # as in logit_margin


def find_scores(sheet: Sheet, options: ReadOptions, known: Sequence[str], account: Account) -> list[str]:
    """Choose the score columns: those asked for, or the only ones that can be meant.

    ``known`` are class names from elsewhere: from the options, the source or the policy.
    """
    if options.scores:
        names = sheet.select(options.scores)
        if len(options.scores) == 1 and len(names) > 1:  # a glob, which gives no order
            return _in_number_order([name for name in names if name not in account.used] or names)
        return names
    free = [name for name in sheet.columns if name not in account.used]
    choices = {name: [name] for name in free if sheet.is_list(name)}
    scalars = [name for name in free if name not in choices and not name.startswith(UNNAMED)]
    choices |= _families(scalars)
    # Logits come first, as probabilities have lost something.
    for tier in (roles.LOGIT_WORDS, roles.PROBABILITY_WORDS):
        if best := [title for title in choices if tier & stem_words([title])]:
            return _only(best, choices, account)
    if (
        len(known) > 1
        and not all(map(is_whole, known))
        and (by_class := set(respell(known, scalars))) <= set(scalars)
    ):
        return _without_further_class(sheet, [name for name in scalars if name in by_class], scalars)
    for tier in (roles.LOGIT_WORDS, roles.PROBABILITY_WORDS):
        if best := [name for name in scalars if tier & stem_words([name])]:
            return _only(best, choices | {name: [name] for name in best}, account)
    if not choices:
        return _without_further_class(sheet, _by_values(sheet, scalars), scalars)
    members = set().union(*choices.values())
    hinted = [name for name in scalars if name not in members and _VAGUE_WORDS & stem_words([name])]
    rivals = [name for name in hinted if is_fractional(sheet.mostly_numbers(name))]
    best = [title for title in choices if _VAGUE_WORDS & stem_words([title])]
    return _only(best or [*choices, *rivals], choices, account)


def stem_words(names: Sequence[str]) -> set[str]:
    """Collect the words that all the score columns' names share, ``log_prob`` counting as one."""
    joined = (
        re.sub(r"(?i)(log)[_ ]?(prob|odds)[a-z]*", lambda m: (m[1] + m[2]).lower(), name) for name in names
    )
    return set.intersection(*(set(words(name)) for name in joined))


def classes_in_names(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Cut the names down to their classes, in the way that best fits the ``known`` ones."""
    patterns, rests = zip(*map(_split, names), strict=True)
    readings = [list(rests), list(names)] if len(set(patterns)) == 1 else [list(names)]
    if len(names) > 1:
        start, end = _shared_start(names), _shared_start([name[::-1] for name in names])
        for first, last in ((start, 0), (0, end), (start, end)):
            readings.append([name[first : len(name) - last] for name in names])
        if len({name.rstrip("0123456789") for name in names}) == 1:
            readings.append([re.sub(r"^.*?0*(?=\d+$)", "", name) for name in names])
    wanted = set(map(fold, known))

    def fit(classes: list[str]) -> tuple[bool, int, bool]:
        folded = [fold(name) for name in classes]
        usable = all(classes) and len(set(classes)) == len(classes)
        return usable, len(wanted.intersection(folded)), all(map(is_whole, folded))

    return [fold(name) if is_whole(fold(name)) else name for name in max(readings, key=fit)]


def _split(name: str) -> tuple[str, str]:
    """Split ``prob_cat``, ``P(cat)`` or ``cat_prob`` into a glob for its like, and its class."""
    for pattern in _NAME_PATTERNS:
        if match := pattern.fullmatch(name):
            glob = f"{name[: match.start('class')]}*{name[match.end('class') :]}"
            return glob.casefold().replace(" ", "_"), match["class"]
    return "", name


def _shared_start(names: Sequence[str]) -> int:
    """Measure the whole words that all the names start with."""
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return max((at for at, letters in enumerate(shared, 1) if letters[0] in "_.: "), default=0)


def _families(names: Sequence[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for name in names:
        glob, rest = _split(name)
        if glob and fold(rest) not in _NO_CLASS:
            families.setdefault(glob, []).append(name)
    return {glob: members for glob, members in families.items() if len(members) > 1}


def _only(best: list[str], choices: dict[str, list[str]], account: Account) -> list[str]:
    if len(best) > 1:
        raise InputError(
            f"The scores could be any of {listing(best)}. Choose one, as in --scores '{best[0]}'."
        )
    if others := [title for title in choices if title != best[0]]:
        account.say(f"Not taken as the scores: {listing(others)}. --scores chooses others.")
    return _in_number_order(choices[best[0]])


def _in_number_order(names: list[str]) -> list[str]:
    classes = classes_in_names(names, ())
    if not all(map(is_whole, classes)):
        return names
    return [name for _, name in sorted(zip(map(int, classes), names, strict=True))]


def _by_values(sheet: Sheet, names: list[str]) -> list[str]:
    """Find scores whose names say little or nothing. A stray cell must not rule a column out."""
    numeric = {name: values for name in names if (values := sheet.mostly_numbers(name)) is not None}
    fractional = [name for name, values in numeric.items() if is_fractional(values)]
    if _sum_to_one([numeric[name] for name in fractional]):
        return fractional
    if len(hinted := [name for name in fractional if _VAGUE_WORDS & stem_words([name])]) == 1:
        return hinted
    if fractional and all(map(is_whole, fractional)):
        return _in_number_order(fractional)
    if len(fractional) == 1 and np.nanmin(only := numeric[fractional[0]]) >= 0 and np.nanmax(only) <= 1:
        return fractional
    fix = "Name them with --scores: one a class (a,b,c or a glob), or a single one for a binary task."
    for run in (fractional[1:], fractional[:-1], fractional[2:], fractional[:-2], fractional[1:-1]):
        if _sum_to_one([numeric[name] for name in run]):
            fix = f"These sum to 1 in each row: --scores '{','.join(run)}'."
    raise InputError(f"It is not clear which of {listing(fractional or sheet.columns)} are the scores. {fix}")


def _without_further_class(sheet: Sheet, chosen: list[str], names: list[str]) -> list[str]:
    """Refuse scores with bare names where a column next to them could be one more class's."""
    positions = np.flatnonzero(np.isin(names, chosen))
    beside = set(names[max(positions[0] - 1, 0) : positions[-1] + 2]) - set(chosen)
    for name in sorted(beside) if len(chosen) > 1 else ():
        if (values := sheet.mostly_numbers(name)) is not None:
            complete = _sum_to_one([sheet.numbers(name) for name in chosen])
            if (complete and not values.any()) or (not complete and is_fractional(values)):
                raise InputError(
                    f"It is not clear whether {name!r} scores one more class beside {listing(chosen)}. "
                    "Name the score columns with --scores."
                )
    return chosen


def is_fractional(values: Array | None) -> bool:
    """Tell whether a column holds numbers, and not only whole ones."""
    return values is not None and bool((values[np.isfinite(values)] % 1).any())


def _sum_to_one(columns: list[Array]) -> bool:
    """Tell whether nearly every row sums to 1 or to 100, as nearly as two decimals allow."""
    if len(columns) < 2:
        return False
    rows = np.column_stack([column[:2000] for column in columns])
    rows = rows[np.isfinite(rows).all(axis=1)]
    if not len(rows) or rows.min() < 0 or rows.max() > 100:
        return False
    slack = min(0.005 * len(columns), 0.5)
    return any(np.mean(np.abs(rows.sum(axis=1) / total - 1) < slack) > 0.99 for total in (1, 100))
