"""The model's own probabilities, without the memory that a float64 copy of its scores would take."""

from typing import Any

import numpy as np

from reliaudit.arrays import Array, per_row, row_max
from reliaudit.data.predictions import Predictions, rescaling


class RawProbabilities:
    """Reads as `Predictions.probabilities` does, to the last bit, but computes only the part asked for."""

    def __init__(self, predictions: Predictions) -> None:
        self._scores, self.shape = predictions.scores, predictions.scores.shape
        self._top = row_max(self._scores) if predictions.kind == "logits" else None
        self._totals = np.ones(len(self))
        totals = per_row(self, lambda block: block.sum(axis=1))
        self._totals = rescaling(totals) if self._top is None else totals

    def __len__(self) -> int:
        return len(self._scores)

    def __getitem__(self, key: Any) -> Array:
        """Take a slice of rows, a column of such a slice, or the cells at arrays of rows and columns."""
        rows = key[0] if isinstance(key, tuple) else (key, None)
        values: Array = self._scores[key].astype(np.float64)
        if self._top is not None:
            values -= self._top[rows]
            np.exp(values, out=values)
        values /= self._totals[rows]
        return values
