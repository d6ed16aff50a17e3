"""Arrays that are computed once and then shared by all jobs."""

import uuid
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from reliaudit import ReliauditError

_CHECKSUM_BYTES = 4


def write_atomically(path: Path, content: bytes) -> None:
    """Leave ``path`` either as it was or complete, whatever interrupts the writing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise ReliauditError(f"Cannot write {path}: {error.strerror}. Finished epochs are kept.") from error
    finally:
        draft.unlink(missing_ok=True)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def keep(path: Path, arrays: Sequence[NDArray[Any]]) -> None:
    content = safetensors.numpy.save(
        {str(at): np.ascontiguousarray(array) for at, array in enumerate(arrays)}
    )
    write_atomically(path, _checksum(content) + content)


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
