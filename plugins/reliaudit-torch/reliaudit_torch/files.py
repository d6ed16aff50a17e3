"""Listing and hashing the files in a folder of images."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from reliaudit import InputError
from reliaudit_torch.checks import enforce_limit
from reliaudit_torch.images import SUFFIXES

_DEEPEST_FOLDER = 32
_CLUTTER = frozenset({"thumbs.db", "desktop.ini", "@eadir"})


def image_files(root: Path) -> tuple[list[str], list[str]]:
    """List the images under a folder as sorted paths within it, and give a note on any other files."""
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. It should hold a subfolder of images for each class.")
    found, others = [], Counter[str]()
    for parent, children, names in os.walk(root, onerror=_refuse, followlinks=True):
        children[:] = filter(_is_shown, children)
        inner = Path(parent).relative_to(root)
        enforce_limit(
            f"Depth of folders in {root}", len(inner.parts), _DEEPEST_FOLDER, "Look for a link loop."
        )
        for name in filter(_is_shown, names):
            if (suffix := Path(name).suffix.lower()) in SUFFIXES:
                found.append((inner / name).as_posix())
            else:
                others[suffix or "no suffix"] += 1
    counts = ", ".join(f"{suffix} ({count:,})" for suffix, count in sorted(others.items()))
    notes = [f"Files of other types in {root.name} were passed over: {counts}."] if others else []
    if not found:
        suffixes = f"{root} holds no images. These suffixes count: {', '.join(sorted(SUFFIXES))}."
        raise InputError(" ".join([suffixes, *notes]))
    return sorted(found), notes


def subfolders(files: list[str]) -> list[str | None]:
    """Name each file's top subfolder, which is its label."""
    return [file.partition("/")[0] if "/" in file else None for file in files]


def content_hash(paths: Iterable[str | Path]) -> str:
    """Hash what the files hold, wherever they lie."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with Path(path).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            _refuse(error)
    return digest.hexdigest()


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER


def _refuse(error: OSError) -> NoReturn:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.")
