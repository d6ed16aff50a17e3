"""The one tidy table that every output is a view of."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import nan
from typing import Protocol, Self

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


@dataclass(frozen=True, slots=True)
class Row:
    """One figure. A missing value is NaN, with the reason in ``note``; ``n`` counts the rows it rests on."""

    dataset: str
    stage: str
    metric: str
    value: float = nan
    low: float = nan
    high: float = nan
    n: int | None = None
    note: str = ""
    slice: str = ""
    class_: str = ""

    @classmethod
    def of(
        cls, dataset: str, stage: str, metric: str, figure: Figure, *, slice: str = "", class_: str = ""
    ) -> Self:
        """Build the row for an estimate."""
        numbers = (figure.value, figure.low, figure.high, figure.n)
        return cls(dataset, stage, metric, *numbers, figure.note, slice, class_)


def to_frame(rows: Iterable[Row], *, variant: str = "main", seed: int | str = 0) -> pd.DataFrame:
    """Lay rows out in the columns of ``metrics.csv``."""
    return frame_of(
        (variant, seed, r.dataset, r.stage, r.slice, r.class_, r.metric, r.value, r.low, r.high, r.n, r.note)
        for r in rows
    )


def frame_of(records: Iterable[Iterable[object]]) -> pd.DataFrame:
    """Build the table from records in the order of `COLUMNS`. ``seed`` is text, since it may be "mean"."""
    types = dict.fromkeys(COLUMNS, "str") | dict.fromkeys(NUMBER_COLUMNS, "float64")
    return pd.DataFrame(list(records), columns=COLUMNS, dtype=object).astype(types).astype({"n": "Int64"})


def split_metric(metric: str) -> tuple[str, str]:
    """Split ``error_auroc[entropy]`` into its name and its qualifier, which is "" where there is none."""
    name, _, rest = metric.partition("[")
    return name, rest.removesuffix("]")
