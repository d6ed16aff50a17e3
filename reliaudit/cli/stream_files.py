"""Reading the monitor's files into its stream, each like the ones before it."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import typer

from reliaudit import io
from reliaudit.cli.stated import Columns
from reliaudit.data.labelsets import Tasks
from reliaudit.errors import InputError, RowError, located
from reliaudit.formatting import visible
from reliaudit.io.account import Expected
from reliaudit.io.late_labels import read_late_labels
from reliaudit.io.naming import fits_glob, fold
from reliaudit.io.tables.sheet import NoRows
from reliaudit.monitoring.following import refuse_repeats, sound_requirements
from reliaudit.monitoring.stream import Stream
from reliaudit.plugins import Registry
from reliaudit.policy import AnyPolicy
from reliaudit.requirements import Requirement
from reliaudit.settings import PolicySettings


class StreamFiles:
    """Reads predictions, labels and the reference, and says how."""

    def __init__(self, stream: Stream, columns: Columns, deployed: AnyPolicy | PolicySettings) -> None:
        self._stream, self._printing = stream, columns.printing
        self._how: dict[str, Any] = (
            {"merge": deployed.merge} if isinstance(deployed, PolicySettings) else {"like": deployed.expects}
        )
        options = stream.expects.options(Expected.of(self._how.get("like"), None).options(columns.shared))
        self._columns = dataclasses.replace(columns, shared=options).replace(labels_file=None)
        named = columns.per_file.get("labels_file", [columns.shared.labels_file])
        self._labels = [Path(name) for name in named if name]

    def requirements(self, texts: Sequence[str], registry: Registry) -> Sequence[Requirement]:
        """Read the requirements before any file, as it is already known what kind of labels these have."""
        return sound_requirements(texts, registry, self._columns.shared)

    def add(self, paths: Sequence[Path], requirements: Sequence[Requirement], *, independent: bool) -> None:
        """Take in files of predictions."""
        stream, time = self._stream, str(self._stream.settings.time)
        group = self._columns.options(0).group
        if paths or group:
            stream.hold("group", group and group.casefold())
        needed = [name for each in requirements for name, _ in each.slice if name.casefold() != "domain"]
        readings = list(self._readings(paths, needed))
        stream.settle_date_order((reading.with_unscored or reading).kept[time] for _, reading in readings)
        for path, reading in readings:
            whole = reading.with_unscored or reading
            unscored = ~np.isin(whole.places, reading.places) if reading.with_unscored else None
            try:
                refuse_repeats(reading.tasks, independent)
                repeated = stream.add(whole.tasks, stream.times(whole.kept[time]), unscored)
            except RowError as error:
                raise InputError(f"{path}, line {whole.places[error.rows[0]]}: {error.problem}") from None
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            if repeated:
                self._say(f"{path}: {repeated:,} of its {len(whole.places):,} rows were here already.")

    def add_labels(self) -> None:
        """Take in the files of labels."""
        for path in self._labels if self._stream else ():
            options = self._columns.options().model_copy(update={"labels_file": str(path)})
            with self._unless_empty():
                tasks, account = read_late_labels(
                    options, self._stream.expects.classes, self._stream.likeliest_classes
                )
                with located(str(path)):
                    self._stream.label(tasks)
                self._say(
                    *(account.lines if self._printing.details else [account.lines[0], *account.guesses])
                )

    def reference(self, path: Path) -> Tasks:
        how: dict[str, Any] = self._how | {
            "like": self._stream.expects,
            "attributes": self._stream.attributes,
        }
        reading = io.read_any(path, self._columns.options(), may_lack=("domain", "weight"), **how)
        self._printing.reading(path, reading)
        return reading.tasks

    def chosen_attributes(self) -> tuple[str, ...]:
        """Give the stream's attributes that ``--by`` names."""
        wanted = self._columns.options().by
        named = (name for name in self._stream.attributes for each in wanted if _is_named(name, each))
        return tuple(dict.fromkeys(named))

    def _readings(self, paths: Sequence[Path], needed: Sequence[str]) -> Iterator[tuple[Path, io.Reading]]:
        # Asked for by name, as a column with one value, as in one site's file, is else left out.
        attributes, told = [*self._stream.attributes, *needed], None
        how: dict[str, Any] = self._how | {
            "keep": [str(self._stream.settings.time)],
            "may_lack": ["weight"] * bool(self._labels),
        }
        how |= {"like": self._stream.expects} if self._stream else {}
        for position, path in enumerate(paths):
            options = self._columns.options(position)
            with self._unless_empty():
                if self._labels and "like" not in how:  # --label names a column that the predictions may lack
                    first = io.read_any(
                        path, options.model_copy(update={"label": ()}), scores_only=True, **how
                    )
                    how |= {"like": first.known}
                reading = io.read_any(path, options, attributes=[*dict.fromkeys(attributes)], **how)
                how = {"like": reading.known} | how
                found = [name.casefold() for name in reading.predictions.attributes]
                for name in (name for name in needed if name.casefold() not in found):
                    raise InputError(f"{path} has no column {name!r}, which a requirement is about.")
                if reading.lines[1:] != told:
                    self._printing.reading(path, reading)
                attributes, told = [*attributes, *reading.predictions.attributes], reading.lines[1:]
                yield path, reading

    @contextlib.contextmanager
    def _unless_empty(self) -> Iterator[None]:
        """A scheduled export may have no rows, as on a holiday."""
        try:
            yield
        except NoRows as error:
            self._say(str(error))

    def _say(self, *lines: str) -> None:
        if not self._printing.quiet:
            typer.echo("\n  ".join(map(visible, lines)), err=True)


def _is_named(name: str, wanted: str) -> bool:
    return fold(name) == fold(wanted) or fits_glob(name, wanted)
