"""Hashes of settings and data that are the same on every machine and with every package version."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.arrays import as_array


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
    elif hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        array = as_array(value, "inputs")
        if array.dtype.kind in "biufc":
            yield f"{array.dtype.name}{array.shape}".encode()
            yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        else:
            yield from _pieces(array.tolist())
    else:
        yield ascii(value).encode()
