"""A comparison in words."""

import math
from collections.abc import Sequence

from reliaudit import wording
from reliaudit.decision.comparison.contrasts import Contrast
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.evaluation.frame import Frame

_NAMES = {
    "macro_f1": "macro-F1",
    "macro_auroc": "macro-AUROC",
    "nll": "NLL",
    "ece": "ECE",
    "auroc": "AUROC",
    "brier": "Brier score",
}
_MOST_TIMES_THE_DATA = 100


def concluded(contrasts: Sequence[Contrast], names: tuple[str, str], sample: Frame) -> tuple[str | None, str]:
    """Name the better model, if the data can tell, and say so along with what else differs."""
    deciding, *others = contrasts
    winner, metric = deciding.winner, deciding.metric
    values = [
        wording.figure(estimate.value, built_in_catalogue().describe(metric).unit)
        for estimate in (deciding.first, deciding.second)
    ]
    size = wording.size(deciding.difference)
    if winner is None:
        text = (
            f"The data cannot tell which is better on {_subject(deciding)}: {names[0]} has {values[0]} and "
            f"{names[1]} {values[1]} on {size}, a difference of {_gap(deciding, 1)}."
            f"{_forecast(deciding, sample)}"
        )
    else:
        gap = _gap(deciding, math.copysign(1, deciding.difference.value))
        text = (
            f"{names[winner]} is better on {_subject(deciding)}: {values[winner]} against "
            f"{values[1 - winner]} on {size}, a difference of {gap}."
        )
    for side in (1, 0) if winner == 1 else (0, 1):
        if won := [_subject(contrast) for contrast in others if contrast.winner == side]:
            opening = {None: f"{names[side]} is", side: "It is also", 1 - side: f"But {names[side]} is"}[
                winner
            ]
            text += f" {opening} better on {wording.joined(won)}."
    return None if winner is None else names[winner], text


def _subject(contrast: Contrast) -> str:
    name = _NAMES.get(contrast.metric, contrast.metric.replace("_", " "))
    return name + (f" for {scope}" if (scope := contrast.class_ or contrast.slice) else "")


def _gap(contrast: Contrast, sign: float) -> str:
    difference, fraction = contrast.difference, built_in_catalogue()[contrast.metric].unit == "share"
    numbers = (sign * difference.value, *sorted((sign * difference.low, sign * difference.high)))
    value, low, high = (f"{100 * number:z.1f}" if fraction else f"{number:z.3f}" for number in numbers)
    return f"{value}{' points' if fraction else ''} (95% interval {low} to {high})"


def _forecast(contrast: Contrast, sample: Frame) -> str:
    """Say how many more groups would bring the interval clear of 0, if the difference stayed."""
    value, groups = contrast.difference.value, contrast.difference.groups
    bound = contrast.difference.low if value > 0 else contrast.difference.high
    if not value or (growth := ((bound - value) / value) ** 2) > _MOST_TIMES_THE_DATA:
        return ""
    more = int(float(f"{max((growth - 1) * groups, 1):.2g}"))
    unit = "case" if sample.predictions.groups is None else "group"
    return f" If that is real, about {wording.counted(more, f'more labelled {unit}')} would show it."
