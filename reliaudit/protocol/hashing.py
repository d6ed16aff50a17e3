"""Hashes of settings and data that are the same on every machine and with every package version."""

import hashlib
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from reliaudit.arrays import as_array
from reliaudit.errors import InputError


def digest(*values: Any) -> str:
    """Compute the SHA-256 of plain values, arrays and tables. The order of a mapping's keys has no effect."""
    hasher = hashlib.sha256()
    for piece in _pieces(values):
        hasher.update(b"%d:" % len(piece))
        hasher.update(piece)
    return hasher.hexdigest()


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        yield from (b"bytes", value)
    elif isinstance(value, Mapping):
        yield b"mapping"
        yield from _pieces(sorted(value.items(), key=lambda pair: repr(pair[0])))
    elif isinstance(value, list | tuple):
        yield b"list of %d" % len(value)
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, pd.DataFrame):
        yield from _pieces([(str(name), column.to_numpy()) for name, column in value.items()])
    elif hasattr(type(value), "to_pandas"):  # polars
        yield from _pieces(value.to_pandas())
    elif hasattr(value, "tocsr"):
        rows = value.tocsr()
        yield from _pieces(
            (rows.shape, rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data)
        )
    elif hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        array = as_array(value, "inputs")
        if array.dtype.kind in "biufc":
            yield f"{array.dtype.name}{array.shape}".encode()
            yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        else:
            yield from _pieces(array.tolist())
    elif pd.api.types.is_scalar(value) or isinstance(value, PurePath | UUID | Enum):
        yield ascii(value).encode()
    else:  # its repr may leave out what matters, and the cache would then miss a change
        raise InputError(
            f"The cache cannot tell whether a {type(value).__name__} has changed. Use arrays, tables, text "
            "and numbers, or give Cases a `fingerprint` of the inputs."
        )
