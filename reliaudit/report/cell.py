"""One figure as the report shows it, and what it is called."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.formatting import Unit, number
from reliaudit.outcomes import Change, Check, RepairPoint
from reliaudit.selector import Selector

TOO_WIDE = 0.4
"""A share whose interval is wider than this says next to nothing."""

_SUFFIXES = {"share": "%", "points": " pts"}
_METHODS = {
    "atc": "ATC",
    "bbse": "BBSE",
    "doc": "Difference of confidences",
    "em": "EM",
    "grad_cam_pp": "Grad-CAM++",
    "integrated_gradients": "Integrated Gradients",
    "knn": "k nearest neighbours",
    "risk": "Combined risk",
}


class Cell(NamedTuple):
    """A figure with its interval and count, or the reason why there is none.

    Attributes
    ----------
    value : float
        NaN where the figure is missing. With several seeds, their mean.
    low : float
        The lower end of the 95% interval of sampling error. With several seeds, it is the mean of their lower
        ends.
    high : float
        The upper end of that interval.
    n : int or None
        The cases that it rests on.
    note : str
        A caveat, or why it is missing.
    unit : {"share", "points", "number", "gap", "count", "p"}
        A share is shown in percent. Points are a difference of shares, and a gap one of numbers.
    sd : float
        The standard deviation across seeds.

    Examples
    --------
    >>> str(Cell(0.812, 0.781, 0.84, 933, unit="share"))
    '81.2% (78.1 to 84.0)'
    """

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: int | None = None
    note: str = ""
    unit: Unit = "number"
    sd: float = math.nan

    @property
    def missing(self) -> bool:
        """Whether there is no value."""
        return math.isnan(self.value)

    @property
    def text(self) -> str:
        """The value with its unit."""
        return "n/a" if self.missing else number(self.value, self.unit) + _SUFFIXES.get(self.unit, "")

    @property
    def interval(self) -> str:
        """The interval as text, which is empty where there is none."""
        if self.missing or math.isnan(self.low + self.high):
            return ""
        return f"{number(self.low, self.unit)} to {number(self.high, self.unit)}"

    @property
    def spread(self) -> str:
        """The standard deviation across seeds as text, which is empty with one seed."""
        if math.isnan(self.sd) or (self.unit == "count" and not self.sd):
            return ""
        return "±" + number(self.sd, self.unit).lstrip("+")

    @property
    def details(self) -> list[str]:
        """What stands below the value: its interval and its count, where it has them."""
        count = "" if self.n is None or self.missing else f"n = {self.n:,}"
        return [part for part in (self.interval, count) if part]

    @property
    def bare(self) -> "Cell":
        """The same figure without its count, for a table that gives that elsewhere."""
        return self._replace(n=None)

    def side(self, level: float = 0, *, comparisons: int = 1) -> int:
        """Give 1 if the whole interval lies above ``level``, -1 if below, and else 0.

        Where this is one of several ``comparisons``, the interval is first widened to allow for them. The
        report's own sections test nothing: they show the result's conclusions.
        """
        widening = ndtri(0.025 / max(comparisons, 1)) / ndtri(0.025)
        low, high = (self.value + widening * (bound - self.value) for bound in (self.low, self.high))
        return int(low > level) - int(high < level)

    def minus(self, other: "Cell") -> "Cell":
        """Subtract a figure that rests on other cases, adding the margins in quadrature (MOVER)."""
        value = self.value - other.value
        return Cell(
            value,
            value - math.hypot(self.value - self.low, other.high - other.value),
            value + math.hypot(self.high - self.value, other.value - other.low),
            unit="points" if self.unit == "share" else "gap",
        )

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


class Tally(Cell):
    """A share of rows, shown as their count."""

    @property
    def hits(self) -> int:
        """How many of the ``n`` rows."""
        return round(self.value * (self.n or 0))

    @property
    def text(self) -> str:
        return f"{self.hits:,}"

    @property
    def details(self) -> list[str]:
        return [str(Cell(*self))]

    def __str__(self) -> str:
        return f"{self.text} of {self.n:,} ({Cell(*self).text})"


class Counted(Cell):
    """A share of rows, with its interval and their count below it."""

    @classmethod
    def of(cls, cell: Cell) -> Cell:
        return cls(*cell) if isinstance(cell, Tally) else cell

    @property
    def details(self) -> list[str]:
        return [self.interval, f"{Tally(*self).text} of {self.n:,}"]


class Range(Cell):
    """A figure that is shown as its interval alone."""

    @property
    def text(self) -> str:
        return "n/a" if self.missing else " to ".join(Cell(end, unit=self.unit).text for end in self[1:3])

    @property
    def details(self) -> list[str]:
        return []

    @property
    def spread(self) -> str:
        return ""

    def __str__(self) -> str:
        return self.text


class Expected(Cell):
    """An expected count. A small one keeps a decimal, so that a few misses never read as none."""

    @property
    def text(self) -> str:
        return "n/a" if self.missing else self._written(self.value)

    @property
    def interval(self) -> str:
        return super().interval and f"{self._written(self.low)} to {self._written(self.high)}"

    def _written(self, count: float) -> str:
        return f"{count:,.{int(self.value < 10)}f}"


class Marked(Cell):
    """One of the main figures. Its ``mark`` says in a word how it differs from the source's, if it does."""

    mark = ""

    @classmethod
    def of(cls, cell: Cell, mark: str) -> "Marked":
        marked = cls(*cell)
        marked.mark = mark
        return marked


def is_count(share: Any, cases: Any) -> Any:
    """Tell whether a share, or each of several, is a whole number of its cases."""
    return abs(share * cases - np.round(share * cases)) < 1e-6


def label(name: str) -> str:
    """Give a built-in metric's or method's name in words, without its qualifier."""
    return _METHODS.get(name) or built_in_catalogue().describe(Selector.parse(name).metric).label


def cell_of(figure: Change | Check | RepairPoint, unit: Unit) -> Cell:
    """Turn a conclusion's figure, in which None stands for a missing number, into a cell."""
    value, low, high = (
        math.nan if each is None else each for each in (figure.value, figure.low, figure.high)
    )
    return Cell(value, low, high, figure.n, unit=unit)
