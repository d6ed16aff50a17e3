"""Running a protocol: check everything, finish every job, and only then audit."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from reliaudit.arrays import checked_number
from reliaudit.errors import InputError, ReliauditError, listing
from reliaudit.plugins import Registry
from reliaudit.protocol import workers
from reliaudit.protocol.data import Data, load_all
from reliaudit.protocol.jobs import Job, Outcome, recall
from reliaudit.protocol.loading import Overrides, load_protocol
from reliaudit.protocol.local_code import LocalCode
from reliaudit.protocol.monitor import Monitor
from reliaudit.protocol.planning import plan
from reliaudit.protocol.schema import Protocol
from reliaudit.storage import OutputFolder

PathLike = str | os.PathLike[str]


class IncompleteRun(ReliauditError):
    """Some jobs failed."""


def run_protocol(
    path,
    *,
    profile=None,
    overrides=(),
    out=None,
    cache=None,
    jobs=1,
    scheduler=None,
    registry=None,
    console=None,
):
    registry = registry or Registry()
    protocol = load_protocol(path, profile=profile, overrides=overrides, registry=registry)
    folder = Path(path).resolve().parent
    with Monitor(console) as monitor:
        with LocalCode.named_in(protocol.model_dump(), folder).importable():
            sources, targets = load_all(
                protocol, (folder / Path(protocol.data).expanduser()).resolve(), registry
            )
        data = Data.of(sources, targets, protocol.classes)
        root = Path(cache).resolve() if cache else folder / Path(protocol.cache).expanduser()
        planned = plan(protocol, data, folder, root, registry)
        outcomes = workers.complete(planned, data, monitor, jobs, scheduler)
    raise ReliauditError("The jobs have ended and are cached. The audit is not wired in yet.")
