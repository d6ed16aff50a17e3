"""Arrays that are computed once and then shared by all jobs."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from reliaudit import atomic_path

_CHECKSUM_BYTES = 4


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def keep(path: Path, arrays: Sequence[NDArray[Any]]) -> None:
    content = safetensors.numpy.save(
        {str(at): np.ascontiguousarray(array) for at, array in enumerate(arrays)}
    )
    with atomic_path(path) as draft:
        draft.write_bytes(_checksum(content) + content)


def kept(path: Path) -> list[NDArray[Any]] | None:
    """Read what `keep` wrote, or None if it is absent or damaged and has to be computed again."""
    try:
        entry = path.read_bytes()
    except FileNotFoundError:
        return None
    content = entry[_CHECKSUM_BYTES:]
    if not content or entry[:_CHECKSUM_BYTES] != _checksum(content):
        return None
    arrays = safetensors.numpy.load(content)
    return [arrays[name] for name in sorted(arrays, key=int)]
