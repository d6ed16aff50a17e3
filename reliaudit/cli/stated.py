"""What a command was told by its flags, by ``--protocol`` and by ``--set``, as one protocol."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import typer

from reliaudit import io
from reliaudit.cli.flags import Option
from reliaudit.cli.printing import Printing
from reliaudit.errors import InputError, listing
from reliaudit.formatting import visible
from reliaudit.plugins import Registry
from reliaudit.policy import AnyPolicy, Policy
from reliaudit.protocol import loading
from reliaudit.protocol.experiment import Experiment, policy_to_validate
from reliaudit.protocol.progress import Display
from reliaudit.protocol.schema import SOURCE, Protocol
from reliaudit.settings import NO_VALUE, ReadOptions, validated


@dataclasses.dataclass(frozen=True)
class Columns:
    """How to read a command's files: the options for all of them, and those that are given file by file."""

    shared: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    per_file: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    printing: Printing = dataclasses.field(default_factory=Printing)

    def replace(self, **options: Any) -> Self:
        """Give all files other values of these options."""
        per_file = {key: texts for key, texts in self.per_file.items() if key not in options}
        stated = self.shared.model_dump(exclude_unset=True) | options
        return type(self)(validated(ReadOptions, stated), per_file, self.printing)

    def own(self, position: int) -> dict[str, str | None]:
        """Give what is stated for the file at this position alone. The last value serves all later files."""
        own = {}
        for key, texts in self.per_file.items():
            text = [*texts[position:], NO_VALUE if key == "labels_file" else texts[-1]][0]
            own[key] = None if text == NO_VALUE else text
        return own

    def options(self, position: int = 0) -> ReadOptions:
        """Give the options for the file at this position on the command line."""
        return self.shared.model_copy(update=self.own(position))

    def check_count(self, files: int) -> None:
        """Refuse values that no file would get."""
        for key, texts in self.per_file.items():
            if len(texts) > files and (key == "labels_file" or len(set(texts)) > 1):
                raise InputError(
                    f"--{key.replace('_', '-')} is given more often than there are files of predictions."
                )

    def read(
        self,
        paths: Sequence[Path],
        *,
        reader: Callable[..., io.Reading] = io.read_any,
        like: Any = None,
        show: bool = True,
        **how: Any,
    ) -> list[io.Reading]:
        """Read each file and print how. Their classes are matched to ``like``, or to the first file's.

        ``how`` goes to the ``reader``.
        """
        self.check_count(len(paths))
        readings: list[io.Reading] = []
        for position, path in enumerate(paths):
            reading = reader(path, self.options(position), like=like, **how)
            readings.append(reading)
            like = reading.expects if like is None else like
            if show:
                self.printing.reading(path, reading)
        return readings


@dataclasses.dataclass(frozen=True)
class Stated:
    """A flag takes the place of its key in the protocol, and ``--set`` has the last word."""

    flags: Mapping[Option, Any]
    protocol_file: str | None = None
    overrides: Sequence[str] = ()
    printing: Printing = dataclasses.field(default_factory=Printing)

    @cached_property
    def settings(self) -> Protocol:
        """All that was stated, as a protocol without datasets."""
        return loading.settled(self._content, loading.parsed(self.overrides), Path.cwd())

    @cached_property
    def columns(self) -> Columns:
        """How the files are to be read."""
        return Columns(
            self.settings.reading(self.settings.columns or ReadOptions()), self._per_file, self.printing
        )

    @property
    def seed(self) -> int:
        """The seed, for a command that runs on one."""
        if self.settings.seeds[1:]:
            raise InputError(f"This command takes one --seed; got {listing(self.settings.seeds)}.")
        return self.settings.seeds[0]

    def section(self, name: str) -> dict[str, Any]:
        """Give the keys that were stated in a section such as "analysis", for the keyword of that name."""
        section = getattr(self.settings, name)
        return {key: value for key, value in section or () if key in section.model_fields_set}

    def saved_policy(self, path: Path | None) -> AnyPolicy | None:
        """Load the policy that ``--policy`` names, or else the one that the protocol validates, if any."""
        if not (saved := path or (self.settings.validation and self.settings.validation.policy)):
            return None
        self._refuse_rule_flags()
        return Policy.load(saved)

    def audit(self, source: Path, targets: Sequence[Path], *, repair: bool) -> Experiment:
        """State an audit of these files."""
        if self._content.get("validation") not in (None, False):
            raise InputError(f"{self.protocol_file} states a validation. Give it to `reliaudit validate`.")
        keys = {"repair": _section(self._content, "repair")} if repair else {}
        return self._experiment([source, *targets], 0, keys)

    def validation(
        self, files: Sequence[Path], reference: Path | None, policy: Path | None, *, repair: bool = False
    ) -> Experiment:
        """State a validation of these files."""
        keys: dict[str, Any] = {"validation": _section(self._content, "validation")}
        keys["repair"] = _section(self._content, "repair") if repair else None
        if policy is not None:
            self._refuse_rule_flags()
            keys |= {"validation": {"policy": str(policy)}, "policy": None}
        if reference is None:
            return self._experiment(files, None, keys)
        return self._experiment([*files, reference], len(files), keys)

    def _experiment(self, paths: Sequence[Path], source: int | None, keys: dict[str, Any]) -> Experiment:
        columns, names, registry = Columns(per_file=self._per_file), dataset_names(paths, source), Registry()
        columns.check_count(len(paths))
        datasets = {
            name: {"name": "predictions", "path": str(path), **columns.own(position)}
            for position, (name, path) in enumerate(zip(names, paths, strict=True))
        }
        source_name = SOURCE if source is None else names[source]
        files = {SOURCE: datasets.pop(source_name, None), "targets": datasets}
        content = {"name": names[0]} | self._content | keys | files
        changes, folder = list(loading.parsed(self.overrides)), Path.cwd()
        saved = policy_to_validate(loading.settled(content, changes, folder, registry), folder, registry)
        if saved is not None:  # it says what kind of file to expect
            implied = saved.expects.options().model_dump(exclude_unset=True)
            changes += [(f"columns.{key}", value) for key, value in implied.items()]
        protocol = loading.checked(content, changes, folder, registry)
        monitor = Display(self.printing.progress(), details=self.printing.details)
        return Experiment(protocol, folder, registry, monitor, source_name, saved)

    def _refuse_rule_flags(self) -> None:
        if given := [option.name for option in self.flags if option.group.section == "policy"]:
            raise InputError(
                f"A saved policy has its own rule, classes and costs. Leave out {listing(given)}."
            )

    @cached_property
    def _per_file(self) -> dict[str, Sequence[str]]:
        return {
            option.key: texts
            for option, texts in self.flags.items()
            if option.flag.per_file and (len(texts) > 1 or option.key == "labels_file")
        }

    @cached_property
    def flagged(self) -> dict[str, Any]:
        """What the flags say, by dotted key of the protocol."""
        values: dict[str, Any] = {}
        for option, texts in self.flags.items():
            key = f"{option.group.section}.{option.key}".lstrip(".")
            if texts is True:
                values[key] = not option.field.default
            elif not option.flag.per_file:
                values[key] = values[key] + option.read(texts) if key in values else option.read(texts)
            elif option.key not in self._per_file:
                values[key] = None if texts[0] == NO_VALUE else texts[0]
        return values

    @cached_property
    def _content(self) -> dict[str, Any]:
        content = loading.settings_in(Path(self.protocol_file)) if self.protocol_file else {}
        if "require" in self.flagged and content.get("require"):
            note = f"Note: --require takes the place of the requirements in {self.protocol_file}."
            typer.secho(visible(note), fg="yellow", err=True)
        for dotted, value in self.flagged.items():
            name, _, key = dotted.rpartition(".")
            content |= {name: {**_section(content, name), key: value}} if name else {key: value}
        return content


def _section(content: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return section if isinstance(section := content.get(name), Mapping) else {}


def dataset_names(paths: Sequence[Path], source: int | None = 0) -> list[str]:
    """Name each file by its stem or, where stems clash, by as much more of its path as tells them apart."""
    names = [path.stem for path in paths]
    for longer_names in (
        [f"{path.absolute().parent.name}_{path.stem}" for path in paths],
        [path.name for path in paths],
        [f"{path.stem}_{number}" for number, path in enumerate(paths, start=1)],
    ):
        counts = Counter(name.casefold() for name in names)
        names = [
            # In results, only the source is ever called "source".
            longer if counts[name.casefold()] > 1 or (position != source and name == "source") else name
            for position, (name, longer) in enumerate(zip(names, longer_names, strict=True))
        ]
    return names
