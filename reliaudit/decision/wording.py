"""Figures in sentences."""

import math
from collections.abc import Sequence

from reliaudit.analyses import MEASURES
from reliaudit.stats import Estimate

_MOST_NAMED = 4


def percent(share: float) -> str:
    return f"{share:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:z.1f} points"


def figure(metric: str, value: float) -> str:
    return percent(value) if MEASURES[metric].fraction else f"{value:.3f}"


def interval(estimate: Estimate) -> str:
    """Give a difference between shares with its interval."""
    return f"{points(estimate.value)} (95% interval {100 * estimate.low:z.1f} to {100 * estimate.high:z.1f})"


def rate(estimate: Estimate) -> str:
    """Give a share with its interval and counts."""
    return (
        f"{percent(estimate.value)} (95% interval {percent(estimate.low)} to {percent(estimate.high)}; "
        f"{size(estimate)})"
    )


def size(estimate: Estimate) -> str:
    rows = counted(estimate.n, "row")
    return rows if estimate.groups in (0, estimate.n) else f"{rows} in {counted(estimate.groups, 'group')}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def class_name(name: str) -> str:
    """Name a class so that a number is not read as a count."""
    return f"class {name}" if name.lstrip("+-")[:1].isdigit() else name


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def joined(names: Sequence[str], word: str = "and") -> str:
    """Join names as a sentence does, cut short where there are many."""
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)


def number(value: float) -> float | None:
    """Give a figure as the conclusions hold it."""
    return float(value) if math.isfinite(value) else None
