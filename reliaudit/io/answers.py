"""What a column of the model's own answers shows about the scores beside it."""

import math

import numpy as np

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing
from reliaudit.io import classes, roles
from reliaudit.io.score_columns import is_fractional
from reliaudit.io.sheet import ENOUGH_ROWS, Sheet
from reliaudit.io.spelling import fold, words
from reliaudit.io.truth import Labels

_PREDICTION = frozenset(words("pred preds predict predicted prediction predictions ypred yhat hat"))
_BESIDE = frozenset(words("label labels class classes y top 1 model id name"))


def find_column(sheet: Sheet, taken: set[str], *, matters: bool) -> str | None:
    """Find the answers by their name. Which of several it is ``matters`` where they may settle the scores."""
    found = [
        name for name in sheet.columns if name not in taken and _is_named_so(name) and sheet.is_plain(name)
    ]
    found = [name for name in found if not is_fractional(sheet.mostly_numbers(name))]
    usual = [name for name in found if fold(name) in roles.PREDICTED]
    if len(usual) > 1 and matters:
        raise InputError(f"Any of the columns {listing(usual)} could be meant. Choose one with --predicted.")
    return next(iter(usual or found), None)


def called_label(sheet: Sheet, taken: set[str], truth: Labels, score: Array) -> str | None:
    """Find answers called ``label``, beside another truth and a score that can be their confidence."""
    name = next((name for name in sheet.columns if fold(name) == "label" and name not in taken), None)
    if name is None or not (sheet.is_plain(name) and truth.seen):
        return None
    count = max(len(truth.written), 2)
    return name if 0 < len(Labels.of(sheet, name).written) <= count and score.min() >= 0.999 / count else None


def fits_confidence(score: Array, answers: Labels, *, loosely: bool = False) -> bool | None:
    """Tell a binary model's confidence from its probability of one class. None means that both fit.

    A probability is higher for one answer than for the other. A confidence is at least a half or, under
    another threshold, the least confidences in the two answers add up to 1. ``loosely`` asks only that.
    """
    half, sides = 49.99 if score.max() > 1 else 0.4999, _sides(score, answers)
    mixed = len(sides) == 2 and _higher(sides) is None
    if not sides or score.min() < half:
        return mixed and len(score) >= ENOUGH_ROWS and bool(np.mean([*map(np.min, sides.values())]) >= half)
    if loosely or mixed:
        return True
    return False if class_of_high_scores(score, answers) is not None else None


def class_of_high_scores(score: Array, answers: Labels) -> str | None:
    """Name the answer that all the highest scores have, if there are too many for that to be chance."""
    if len(answers.written) != 2:
        return None
    first, second = (len(side) for side in _sides(score, answers).values())
    orders = math.lgamma(first + second + 1) - math.lgamma(first + 1) - math.lgamma(second + 1)
    return _higher(_sides(score, answers)) if orders > math.log(1000) else None


def classes_of_columns(answers: Labels, top: Array, count: int) -> list[str] | None:
    """Name each column by the answer that nearly always goes with its being the highest."""
    if len(answers.written) != count or count > 2000 or len(top) < 3 * count:
        return None
    names, right = classes.best_order(answers, answers.written, top, count)
    return names if right.mean() > 0.95 else None


def _is_named_so(name: str) -> bool:
    parts = set(words(name))
    return fold(name) in roles.PREDICTED or (bool(parts & _PREDICTION) and parts <= _PREDICTION | _BESIDE)


def _sides(score: Array, answers: Labels) -> dict[str, Array]:
    usual = np.array(answers.usual, dtype=object)
    return {name: score[(usual == name)[answers.codes]] for name in answers.written}


def _higher(sides: dict[str, Array]) -> str | None:
    (_, lower), (high, higher) = sorted(sides.items(), key=lambda side: side[1].mean())
    return high if lower.max() <= higher.min() and lower.min() < higher.max() else None
