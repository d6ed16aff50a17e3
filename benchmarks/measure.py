"""What every part of the benchmark shares: its options, its rows, its clock and its check of results."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# Work that has taken this long in all is not repeated: its noise is already small beside it.
_ENOUGH_SECONDS = 5.0


@dataclass(frozen=True)
class Options:
    """``quick`` asks for tiny inputs, which test the benchmark and say nothing of speed."""

    quick: bool = False
    skin: Path | None = None


@dataclass(frozen=True)
class Row:
    """One line of the table. Times are in seconds, and ``check`` says how the results were shown to agree."""

    work: str
    ours: float
    peers: Mapping[str, float] = field(default_factory=dict)
    check: str = ""
    note: str = ""


class Disagreement(Exception):
    """Two results differ, so comparing their times would mean nothing."""


class Skipped(Exception):
    """A part lacks something that it needs."""


def best_time(work: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """Return the least wall-clock time of up to ``repeats`` calls, and the last call's result."""
    times: list[float] = []
    while True:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if len(times) == repeats or sum(times) > _ENOUGH_SECONDS:
            return min(times), result


def agree(what: str, ours: Any, theirs: Any, within: float) -> str:
    """Raise `Disagreement` unless two figures, or arrays of them, are this close. Return the row's check."""
    gap = float(np.abs(np.subtract(ours, theirs)).max())
    if not gap <= within:
        raise Disagreement(f"{what}: {ours} and {theirs} are more than {within:g} apart.")
    return f"{what} within {within:g}"
