"""A protocol's datasets: the two that are one file, and reading all of them before any work."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from reliaudit import io
from reliaudit.data.cases import Cases
from reliaudit.data.labelsets import Dataset, as_tasks
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.io import Reading
from reliaudit.io.attributes import repeating_group
from reliaudit.plugins import Registry
from reliaudit.protocol.checks import dataset_key
from reliaudit.protocol.components import blamed_on, build_dataset
from reliaudit.protocol.hashing import digest, fingerprint_of
from reliaudit.protocol.local_code import REFERENCE, LocalCode, strings_in
from reliaudit.protocol.pooling import inputs_hash
from reliaudit.protocol.schema import SOURCE, Protocol
from reliaudit.settings import Choice, Names, ReadOptions, Settings
from reliaudit.storage import file_hash
from reliaudit.workflows.tables import target_may_lack

_ROLES = {"label": "labels", "id": "ids", "group": "groups", "domain": "domains", "partition": "partitions"}
_Kind = TypeVar("_Kind", Cases, Predictions)


@dataclass
class Datasets(Generic[_Kind]):
    """The sources and targets by name, and the SHA-256 of each input."""

    source: dict[str, _Kind] = field(default_factory=dict)
    targets: dict[str, _Kind] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)


def read_datasets(
    kind: type[_Kind],
    protocol: Protocol,
    folder: Path,
    registry: Registry,
    tell: Callable[[str, Reading], None],
    policy: Any = None,
) -> Datasets[_Kind]:
    """Read datasets that must all be cases, or all predictions. If several fail, one error names them all.

    Files are read in the light of a saved ``policy``, or else of the first dataset.
    """
    data_folder = folder / Path(protocol.data).expanduser()
    datasets, faults, like = Datasets[_Kind](), [], policy
    merge = getattr(policy, "merge", protocol.policy.merge)

    def load(dataset: Any, like: Any) -> Any:
        if not isinstance(dataset, PredictionsFile):
            return dataset.load(data_folder) if hasattr(dataset, "load") else dataset
        may_lack = target_may_lack(protocol.require) if like and protocol.validation is None else ()
        reading = protocol.reading(dataset).read(data_folder, like, merge=merge, may_lack=may_lack)
        tell(dataset.path, reading)
        return reading.dataset

    with LocalCode.named_in(protocol.model_dump(include={SOURCE, "targets"}), folder).importable():
        for section in (SOURCE, "targets"):
            for name, choice in getattr(protocol, section).items():
                key, dataset = dataset_key(section, name), None
                try:
                    with blamed_on(choice.name):
                        dataset = build_dataset(choice, data_folder, registry)
                        loaded = load(dataset, policy if section == SOURCE else like)
                    if isinstance(loaded, Cases):
                        loaded = _fingerprinted(loaded, choice, protocol, (folder, data_folder))
                    getattr(datasets, section)[name] = _of_kind(kind, loaded)
                except InputError as error:
                    # A file's errors name the file.
                    faults.append(str(error) if isinstance(dataset, PredictionsFile) else f"{key}: {error}")
                    continue
                datasets.hashes |= _hashes(key, dataset, loaded, data_folder)
                if like is None and kind is Predictions:
                    like = loaded if isinstance(loaded, Predictions) else list(loaded)
            if faults and kind is Predictions:
                break  # targets are read in the light of the source
    if faults:
        raise InputError("\n".join(faults))
    return datasets


def _fingerprinted(cases: Cases, dataset: Choice, protocol: Protocol, starts: tuple[Path, ...]) -> Cases:
    """Make the cache's key follow the content of the cases. A plugin's own fingerprint covers all of it."""
    if cases.fingerprint and not REFERENCE.fullmatch(dataset.name):
        return cases
    choices = [dataset, *filter(None, map(protocol.classifier_of, protocol.variants))]
    named = ["", *strings_in([choice.settings for choice in choices])]
    folders = list(filter(os.path.isdir, dict.fromkeys(start / name for start in starts for name in named)))
    return replace(cases, fingerprint=fingerprint_of(cases.inputs, folders, cases.fingerprint))


def _of_kind(kind: type[_Kind], loaded: Any) -> _Kind:
    if isinstance(loaded, kind) or (kind is Predictions and isinstance(loaded, Mapping) and loaded):
        return cast(_Kind, loaded)
    if isinstance(loaded, Cases):
        raise InputError("It holds cases, and nothing scores them. Add `classifier:`.")
    if isinstance(loaded, Predictions):
        raise InputError(
            "It holds predictions already, which no classifier can be run on. Remove `classifier:`."
        )
    raise InputError(f"It gave a {type(loaded).__name__}. Return reliaudit.Cases(inputs=..., labels=...).")


def _hashes(key: str, dataset: Any, loaded: Cases | Predictions, folder: Path) -> dict[str, str]:
    if isinstance(dataset, PredictionsFile):
        return {path: file_hash(folder / path) for path in (dataset.path, dataset.labels_file) if path}
    first, *others = hashes = [*map(_content_hash, as_tasks(loaded).values())]
    return {key: digest(hashes) if others else first}


def _content_hash(loaded: Cases | Predictions) -> str:
    content = inputs_hash(loaded) if isinstance(loaded, Cases) else loaded.scores
    columns = (loaded.labels, loaded.ids, loaded.groups, loaded.domains, loaded.partitions, loaded.attributes)
    return digest(content, columns)


class PredictionsFile(ReadOptions):
    """A file of predictions, as `reliaudit audit` reads it. It needs no classifier."""

    path: str
    """The file, relative to the data folder."""

    def load(self, folder: Path) -> Dataset:
        """Read the predictions."""
        return self.read(folder).dataset

    def read(self, folder: Path, like: Any = None, **how: Any) -> io.Reading:
        """Read the predictions, and tell how. A target's are put in the order of the classes ``like``."""
        options = self.model_dump(exclude={"path"}, exclude_unset=True)
        if self.labels_file is not None:
            options["labels_file"] = folder / self.labels_file
        return io.read_any(folder / self.path, ReadOptions(**options), like=like, **how)


class TableFile(Settings):
    """A table with a row for each case, whose columns hold the classifier's inputs (its features).

    The classifier gets the features as a pandas DataFrame.
    """

    path: str
    """The file, relative to the data folder."""
    features: Names = ()
    """The columns that the classifier gets. By default it gets every column that is not used as `label`,
    `id`, `group`, `domain` or `partition`, sorted by name."""
    label: str | None = None
    """The column of true classes. By default it is the column called `label`. In the same way, `id`, `group`,
    `domain` and `partition` each default to the column of that name, if there is one."""
    id: str | None = None
    """The column that names each row."""
    group: str | None = None
    """The column that says which rows belong together, such as those of one patient."""
    domain: str | None = None
    """The column of the site or device."""
    partition: str | None = None
    """The column that assigns each row to a partition."""
    by: Names = ()
    """The columns that form the subgroups, such as sex or age. A column that is named here can also be one of
    the features."""
    independent: bool = False
    """Set this to `true` to state that the rows are independent cases, although values repeat in a column
    that looks like a patient's id. Such a table is refused unless you set this, or it has a `group`
    column."""

    def load(self, folder: Path) -> Cases:
        """Read the cases. A note says which columns were taken for what."""
        named = {role: column for role in _ROLES if (column := getattr(self, role)) is not None}
        table = io.read_table(folder / self.path, [*named.values(), *self.features, *self.by])
        free = {
            column.casefold(): column for column in table if column not in (*named.values(), *self.features)
        }
        roles = {role: free[role] for role in _ROLES if role in free} | named
        features = list(self.features) or sorted(set(table) - set(roles.values()))
        if not features or roles.get("label") in features:
            raise InputError(
                f"{self.path} needs features other than the label; got {listing(features) or 'none'}. "
                "Name them under `features:`."
            )
        if "group" not in roles and not self.independent:
            _refuse_repeats(self.path, table.drop(columns=list(roles.values())))
        taken = [
            *(f"{role} from {column!r}" for role, column in roles.items()),
            f"features {listing(features)}",
        ]
        return Cases(
            inputs=table[features].reset_index(drop=True),
            attributes={column: table[column] for column in self.by},
            notes=(f"{Path(self.path).name} was read with {'; '.join(taken)}.",),
            **{_ROLES[role]: table[column] for role, column in roles.items()},
        )


def _refuse_repeats(path: str, table: Any) -> None:
    if column := repeating_group(table, lambda name: table[name].to_numpy()):
        raise InputError(
            f"In {path} the column {column!r} repeats, so one patient's rows could be both trained on and "
            f"tested on. Add `group: {column}` or, if the rows are independent, `independent: true`."
        )
