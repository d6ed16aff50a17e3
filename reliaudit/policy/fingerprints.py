"""Recognising the rows that a policy was fitted on, by hashes that hold no ids."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from reliaudit.arrays import Array
from reliaudit.data.predictions import Predictions

_HASHES, _FEWEST_HASHES, _COLUMNS = 64, 8, 8
# Even where scores are coarse, other cases hold a given row just once with a chance of at most 1/e.
_SHARE_FOUND = 0.7


def fingerprint(parts: Iterable[Predictions]) -> tuple[str, ...]:
    """Hash a sample of the labelled rows that have no twin. Their order has no effect."""
    return tuple(f"{value:016x}" for value in _lone_hashes(parts)[:_HASHES].tolist())


def matches(fingerprints: Iterable[Sequence[str]], predictions: Predictions) -> bool:
    """Say whether the predictions hold most of the rows behind any of the fingerprints."""
    own = _lone_hashes([predictions])
    return any(
        np.isin(np.array([int(value, 16) for value in hashes], np.uint64), own).mean() >= _SHARE_FOUND
        for hashes in fingerprints
        if len(hashes) >= _FEWEST_HASHES
    )


def _lone_hashes(parts: Iterable[Predictions]) -> Array:
    hashes = []
    for rows in parts:
        scores = rows.scores[:, None] if rows.kind == "top1" else rows.scores[:, :_COLUMNS]
        table = pd.DataFrame(scores.astype(np.float32)).assign(label=rows.labels.astype(np.int64))
        hashes.append(pd.util.hash_pandas_object(table[rows.known], index=False).to_numpy())
    values, counts = np.unique(np.concatenate(hashes), return_counts=True)
    return np.asarray(values[counts == 1])
