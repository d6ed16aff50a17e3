"""Age, sex and site as the network takes them: values, and a mask of which were recorded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FIELDS = ("age", "sex", "site")
SEXES = ("female", "male")
SITES = ("head_neck", "trunk", "upper_limb", "lower_limb", "acral", "genital")
VALUES = ("age", *SEXES, *SITES)


def masked(table: pd.DataFrame, fields: Iterable[str]) -> pd.DataFrame:
    """The table as it would be had ``fields`` never been recorded."""
    return table.assign(**dict.fromkeys(fields, np.nan))


def _values(table: pd.DataFrame) -> pd.DataFrame:
    """Age and the one-hot sex and site, all NaN where the field is missing."""
    columns = {"age": table["age"].astype(float)}
    for field, levels in (("sex", SEXES), ("site", SITES)):
        columns |= {
            level: (table[field] == level).astype(float).where(table[field].notna()) for level in levels
        }
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class MetadataEncoder:
    """Standardises age, and fills each gap with the training rows' mean.

    A field that no training row has is missing in every row, since the network never learned to read it.
    """

    means: dict[str, float]
    age_spread: float
    unlearned: tuple[str, ...]

    @classmethod
    def fit(cls, train: pd.DataFrame) -> Self:
        values = _values(train)
        spread = float(values["age"].std(ddof=0))
        unlearned = tuple(field for field in FIELDS if train[field].isna().all())
        return cls(values.mean().fillna(0.0).to_dict(), spread if spread > 0 else 1.0, unlearned)

    def encode(self, table: pd.DataFrame) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the values, (n, 9), and the availability mask, (n, 3)."""
        table = masked(table, self.unlearned)
        values = _values(table).fillna(self.means)
        values["age"] = (values["age"] - self.means["age"]) / self.age_spread
        known = table[list(FIELDS)].notna()
        return np.array(values, dtype=np.float32), np.array(known, dtype=np.float32)


def sex_groups(table: pd.DataFrame) -> NDArray[Any]:
    """Number each row's sex, with -1 where it is not known."""
    return np.asarray(pd.Index(SEXES).get_indexer(table["sex"]))
