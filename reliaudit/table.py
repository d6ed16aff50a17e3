"""The one tidy table that every output is a view of."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple, Protocol, Self

import pandas as pd

COLUMNS = (
    "variant",
    "seed",
    "dataset",
    "stage",
    "slice",
    "class",
    "metric",
    "value",
    "low",
    "high",
    "n",
    "note",
)
NUMBER_COLUMNS = ("value", "low", "high", "n")
RAW = "raw"
CALIBRATED = "calibrated"

Pairs = tuple[tuple[str, str], ...]

_STORED = ("dataset", "stage", "slice", "class_", "metric", "value", "low", "high", "n", "note")
_OPTION = re.compile(r"(?:^|,)([a-z_]+)=")


class Figure(Protocol):
    """A value with its interval, its count and its caveat."""

    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def n(self) -> int: ...
    @property
    def note(self) -> str: ...


class Key(NamedTuple):
    """Which figure a row holds. Only `name`, `slice_name` and `parse` know how ``metrics.csv`` spells it.

    Attributes
    ----------
    slice : pairs of attribute and level
    argument : str
        What stands bare in the brackets, as in ``confusion[NEV]``.
    options : pairs of name and value
        What is named there, as in ``accuracy[rows=all]``.

    Examples
    --------
    >>> Key("ess", argument="grad_cam_pp").given(perturbation="blur").name
    'ess[grad_cam_pp,perturbation=blur]'
    >>> Key.parse("nll[calibrator=vector(a=1, b=2)]").options
    (('calibrator', 'vector(a=1, b=2)'),)
    """

    metric: str
    class_: str = ""
    slice: Pairs = ()
    argument: str = ""
    options: Pairs = ()

    @property
    def qualifier(self) -> str:
        """All that stands in the brackets."""
        return ",".join(filter(None, (self.argument, *map("=".join, self.options))))

    @property
    def name(self) -> str:
        """The column ``metric``."""
        return f"{self.metric}[{self.qualifier}]" if self.argument or self.options else self.metric

    @property
    def slice_name(self) -> str:
        """The column ``slice``."""
        return " & ".join(map("=".join, self.slice))

    def given(self, **options: object) -> "Key":
        """Add options."""
        texts = ((name, f"{v:g}" if isinstance(v, float) else str(v)) for name, v in options.items())
        return self._replace(options=(*self.options, *texts))

    @classmethod
    def parse(cls, name: str, class_: str = "", slice_name: str = "") -> "Key":
        """Read a key back from the table's columns."""
        metric, _, inside = name.partition("[")
        argument, *named = _OPTION.split(inside.removesuffix("]"))
        levels = tuple(part.partition("=")[::2] for part in slice_name.split(" & ") if part)
        return cls(metric, class_, levels, argument, tuple(zip(named[::2], named[1::2], strict=True)))


@dataclass(frozen=True, slots=True)
class Row:
    """One figure. A missing value is NaN, with the reason in ``note``; ``n`` counts the rows it rests on."""

    dataset: str
    stage: str
    key: Key
    value: float = nan
    low: float = nan
    high: float = nan
    n: int | None = None
    note: str = ""

    @classmethod
    def of(cls, dataset: str, stage: str, key: Key, figure: Figure) -> Self:
        """Build the row for an estimate."""
        return cls(dataset, stage, key, figure.value, figure.low, figure.high, figure.n, figure.note)

    def cells(self) -> tuple[Any, ...]:
        """Give the table's columns from ``dataset`` on."""
        where = (self.dataset, self.stage, self.key.slice_name, self.key.class_, self.key.name)
        return (*where, self.value, self.low, self.high, self.n, self.note)

    def to_dict(self) -> dict[str, Any]:
        """Give the row as the cache stores it."""
        return dict(zip(_STORED, self.cells(), strict=True))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `to_dict`."""
        dataset, stage, slice_name, class_, name, *figure = (stored[column] for column in _STORED)
        return cls(dataset, stage, Key.parse(name, class_, slice_name), *figure)


def to_frame(rows: Iterable[Row], *, variant: str = "main", seed: int | str = 0) -> pd.DataFrame:
    """Lay rows out in the columns of ``metrics.csv``."""
    return frame_of((variant, seed, *row.cells()) for row in rows)


def frame_of(records: Iterable[Iterable[object]]) -> pd.DataFrame:
    """Build the table from records in the order of `COLUMNS`. ``seed`` is text, since it may be "mean"."""
    types = dict.fromkeys(COLUMNS, "str") | dict.fromkeys(NUMBER_COLUMNS, "float64")
    return pd.DataFrame(list(records), columns=COLUMNS, dtype=object).astype(types).astype({"n": "Int64"})
