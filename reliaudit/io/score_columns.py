"""Which columns hold the scores, and what their names say of the classes."""

import os
import re
from collections.abc import Sequence

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing
from reliaudit.io import roles
from reliaudit.io.options import Account, ReadOptions
from reliaudit.io.sheet import UNNAMED, Sheet
from reliaudit.io.spelling import fold, is_whole, respell, words

_STEM = r"log[_ ]?prob(?:abilit(?:y|ies)|s)?|logits?|prob(?:abilit(?:y|ies)|as?|s)?|softmax|scores?|preds?|conf(?:idence)?|p"
_BEFORE = re.compile(rf"((?:.*?[_. ])??(?:{_STEM}))(?:[_.: ]+|\s*[(\[]|(?=\d+$))(.+)", re.IGNORECASE)
_AFTER = re.compile(rf"(.+?)[_. ]+({_STEM})", re.IGNORECASE)
_PREFERENCE = (roles.LOGIT_WORDS, roles.PROBABILITY_WORDS, roles.SCORE_WORDS | roles.CONFIDENCE_WORDS | {"p"})


def find_scores(sheet: Sheet, options: ReadOptions, known: Sequence[str], account: Account) -> list[str]:
    """Choose the score columns: those asked for, or the only ones that can be meant.

    ``known`` are class names from elsewhere: from the options, or from the source or the policy.
    """
    if options.scores:
        names = sheet.select(options.scores)
        globbed = len(options.scores) == 1 and len(names) > 1
        return _in_number_order([name for name in names if name not in account.used]) if globbed else names
    free = [name for name in sheet.columns if name not in account.used]
    lists = [name for name in free if sheet.is_list(name)]
    scalars = [
        name for name in free if name not in lists and not (sheet.has_header and name.startswith(UNNAMED))
    ]
    families = _families(scalars)
    choices = {stem: names for stem, names in families.items() if len(names) > 1} | {
        name: [name] for name in lists
    }
    if choices:
        return _preferred(choices, account)
    if len(known) > 1 and sheet.has_header and set(by_class := respell(known, scalars)) <= set(scalars):
        return [name for name in scalars if name in by_class]
    return _by_values(sheet, scalars)


def stem_words(names: Sequence[str]) -> set[str]:
    """Collect the words that all the score columns' names share, ``log_prob`` counting as one."""
    return set.intersection(*({*words(re.sub(r"(?i)(log)[_ ](prob|odds)", r"\1\2", name))} for name in names))


def classes_in_names(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Take what is left of each name without its prefix, choosing the reading that best fits ``known`` classes."""
    readings = [[_split(name)[1] for name in names]] if len({_split(name)[0] for name in names}) == 1 else []
    readings.append(list(names))
    prefix = re.sub(r"[^_.: ]*$", "", os.path.commonprefix(list(names)))  # noqa: RUF071 (of text, not paths)
    suffix = re.sub(r"[^_.: ]*$", "", os.path.commonprefix([name[::-1] for name in names]))  # noqa: RUF071
    if len(names) > 1:
        readings += [[name[len(prefix) : len(name) - cut] for name in names] for cut in (0, len(suffix))]
        readings.append([name[: len(name) - len(suffix)] for name in names])
        if len({re.sub(r"\d+$", "", name) for name in names}) == 1:
            readings.append([re.sub(r"^.*?0*(?=\d+$)", "", name) for name in names])
    wanted = set(map(fold, known))

    def fit(classes: list[str]) -> tuple[bool, int, bool]:
        folded = [fold(name) for name in classes]
        return (
            all(classes) and len(set(classes)) == len(classes),
            len(wanted & {*folded}),
            all(map(is_whole, folded)),
        )

    return [fold(name) if is_whole(fold(name)) else name for name in max(readings, key=fit)]


def _split(name: str) -> tuple[str, str]:
    """Split ``prob_cat``, ``P(cat)`` or ``cat_prob`` into its stem and its class."""
    if (match := _BEFORE.fullmatch(name)) and not _AFTER.fullmatch(name):
        bracketed = name[match.end(1) : match.start(2)].strip()[-1:] in ("(", "[")
        return match[1].casefold().replace(" ", "_"), match[2].rstrip(")]") if bracketed else match[2]
    if match := _AFTER.fullmatch(name):
        return match[2].casefold(), match[1]
    return "", name


def _families(names: Sequence[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for name in names:
        stem, rest = _split(name)
        if stem and fold(rest) not in ("label", "class", "set"):
            families.setdefault(f"{stem}_*", []).append(name)
    return families


def _preferred(choices: dict[str, list[str]], account: Account) -> list[str]:
    """Prefer logits to probabilities, which have lost something, and those to anything else."""
    tiers = ([title for title in choices if tier & stem_words([title])] for tier in _PREFERENCE)
    best = next(filter(None, tiers), list(choices))
    if len(best) > 1:
        raise InputError(
            f"The scores could be any of {listing(best)}. Choose with --scores, as in --scores '{best[0]}'."
        )
    if others := [title for title in choices if title != best[0]]:
        account.say(f"Not used as the scores: {listing(others)}. --scores chooses others.")
    return _in_number_order(choices[best[0]])


def _in_number_order(names: list[str]) -> list[str]:
    if not names:
        raise InputError("--scores matches only columns that have another role.")
    classes = classes_in_names(names, ())
    return (
        [name for _, name in sorted(zip(map(int, classes), names, strict=True))]
        if all(map(is_whole, classes))
        else names
    )


def _by_values(sheet: Sheet, scalars: list[str]) -> list[str]:
    numeric = {name: values for name in scalars if (values := sheet.numbers_if_any(name)) is not None}
    fractional = [
        name for name, values in numeric.items() if (np.nan_to_num(values, posinf=0, neginf=0) % 1).any()
    ]
    if _sum_to_one([numeric[name] for name in fractional]):
        return fractional
    for tier in _PREFERENCE:
        if (
            len(
                hinted := [
                    name
                    for name in scalars
                    if tier & stem_words([name]) and (name in fractional or tier is not _PREFERENCE[-1])
                ]
            )
            == 1
        ):
            return hinted
        if hinted:
            break
    if fractional and (not sheet.has_header or all(map(is_whole, fractional))):
        return fractional
    if (
        len(fractional) == 1
        and np.nanmin(numeric[fractional[0]]) >= 0
        and np.nanmax(numeric[fractional[0]]) <= 1
    ):
        return fractional
    if not numeric:
        raise InputError(
            f"None of the columns ({listing(sheet.columns)}) holds only numbers. "
            "Name the scores with --scores, and any cell that is in the way will be pointed out."
        )
    runs = (fractional[1:], fractional[:-1], fractional[2:], fractional[:-2], fractional[1:-1])
    run = next((run for run in runs if _sum_to_one([numeric[name] for name in run])), None)
    raise InputError(
        f"It is not clear which columns are the scores; {listing(fractional or numeric)} hold numbers. "
        + (
            f"These sum to 1 in each row: --scores '{','.join(run)}'."
            if run
            else "Name them with --scores: one a class (a,b,c or a glob), or a single one for a binary task."
        )
    )


def _sum_to_one(columns: list[Array]) -> bool:
    """Tell whether nearly every row sums to 1 or to 100, as nearly as two decimals allow."""
    if len(columns) < 2:
        return False
    rows = np.column_stack([column[:2000] for column in columns])
    sums = (rows := rows[np.isfinite(rows).all(axis=1)]).sum(axis=1)
    totals = (1, 100) if len(rows) and rows.min() >= 0 else ()
    return any(np.mean(np.abs(sums / total - 1) < 0.005 * len(columns)) > 0.99 for total in totals)
