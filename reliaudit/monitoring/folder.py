"""The monitor's folder, which carries it from one run to the next."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from reliaudit import storage
from reliaudit.errors import InputError
from reliaudit.monitoring.outcome import Monitoring
from reliaudit.monitoring.stream import Stream

STATE = "state.parquet"


@contextlib.contextmanager
def opened(folder: Path | None) -> Iterator[Stream]:
    """Hold the folder, and yield the rows that earlier runs left in it."""
    if folder is None:
        yield Stream()
        return
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} is a file or lies in one, but the monitor needs a folder. Name another.")
    (folder / ".reliaudit").mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".reliaudit" / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it.") from None
    with lock:
        if (folder / STATE).exists():
            yield Stream.load(folder / STATE)
            return
        for name in ("monitor.json", "report.html", "repair"):
            if os.path.lexists(folder / name):
                raise InputError(
                    f"{folder / name} exists, but the monitor's {STATE} does not, so it is not overwritten. "
                    "Choose another folder."
                )
        yield Stream()


def publish(outcome: Monitoring, folder: Path) -> Monitoring:
    """Write the page and ``monitor.json``. A recovery that an earlier run told of needs no more attention."""
    from reliaudit.monitoring.page import page

    try:
        earlier = json.loads((folder / "monitor.json").read_bytes())
        outcome = dataclasses.replace(outcome, needs_attention=_needs_attention(outcome, earlier))
    except (OSError, ValueError, KeyError, TypeError):
        pass  # with no readable account of the last run, everything is news
    with storage.atomic_path(folder / "report.html") as partial:
        partial.write_text(page(outcome), encoding="utf-8")
    storage.write_json(folder / "monitor.json", outcome.to_json())
    return outcome


def _needs_attention(outcome: Monitoring, earlier: dict[str, Any]) -> bool:
    if any(timeline.status in ("alarm", "cannot tell") for timeline in outcome.requirements):
        return True
    told = [alarm for alarm in earlier["alarms"] if alarm["recovered"]]
    news = [
        alarm
        for alarm in outcome.alarms
        if not any(
            old["requirement"] == alarm.requirement and old["since"] <= alarm.time <= old["recovered"]
            for old in told
        )
    ]
    # The same command again, as after a crash, gives the same answer.
    same = (earlier["rows"], earlier["labelled"]) == (outcome.rows, outcome.labelled)
    return bool(news or (same and outcome.alarms and earlier["needs_attention"]))
