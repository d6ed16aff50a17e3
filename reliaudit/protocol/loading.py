"""From a protocol file, a profile and overrides to a checked protocol."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reliaudit import limits
from reliaudit.errors import InputError, located, unknown_name
from reliaudit.io.costs import read_costs
from reliaudit.plugins import Registry
from reliaudit.protocol import document
from reliaudit.protocol.checks import check_names
from reliaudit.protocol.schema import Protocol, check_keys
from reliaudit.settings import AnalysisSettings, Choice, PolicySettings, validated

Overrides = Iterable[str] | Mapping[str, Any]
_DATA_AND_CLASSIFIER = ("data", "source", "targets", "classifier", "variants", "explanations")


def load_protocol(
    path: str | os.PathLike[str],
    *,
    profile: str | None = None,
    overrides: Overrides = (),
    registry: Registry | None = None,
) -> Protocol:
    """Read a protocol, and check the keys and names of every profile in it. No data is read.

    Parameters
    ----------
    path : path
        The YAML file.
    profile : str, optional
        By default the file's ``default_profile``, if it has one.
    overrides : strings such as ``"policy.alpha=0.05"``, or a mapping such as ``{"policy.alpha": 0.05}``
        Applied last, after the profile and ``RELIAUDIT_DATA``.
    registry : Registry, optional
        By default the built-ins and the installed plugins.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "protocol.yaml")
    ...     _ = path.write_text("source: {name: predictions, path: scores.csv}")
    ...     load_protocol(path, overrides=["policy.alpha=0.05"]).policy.alpha
    0.05
    """
    file, registry = Path(path), registry or Registry()
    folder = file.resolve().parent
    chosen, profiles = _profiles_in(file, profile, registry)
    profiles = {name: {"name": folder.name or file.stem} | content for name, content in profiles.items()}
    stated = profiles.pop(chosen)
    if data := os.environ.get("RELIAUDIT_DATA"):
        stated["data"] = str(Path(data).expanduser().resolve())
    where = str(file) if chosen is None else f"{file}, profile {chosen}"
    changes = parsed(overrides)
    with located(f"{where}, with its overrides" if changes else where):
        protocol = checked(stated, changes, folder, registry)
    for name, content in profiles.items():
        with located(f"{file}, profile {name}"):
            checked(content, [], folder, registry)
    return protocol


def settings_in(file: Path) -> dict[str, Any]:
    """Give what a protocol states, for files of predictions that take the place of its data and classifier.

    Its paths then start at the working folder. The files keep the group column that its datasets name.
    """
    chosen, profiles = _profiles_in(file, None, registry := Registry())
    content = profiles[chosen]
    with located(str(file)):
        protocol = validated(Protocol, _with_analyses_gathered(content, registry))
    datasets = (*protocol.targets.values(), *protocol.source.values())
    if groups := [
        each.settings["group"] for each in datasets if _reads_file(each) and each.settings.get("group")
    ]:
        content["columns"] = {"group": groups[0]} | (content.get("columns") or {})
    for name, key in (("policy", "costs"), ("validation", "policy"), ("columns", "labels_file")):
        if isinstance(path := getattr(getattr(protocol, name), key, None), str):
            content[name] = content[name] | {key: str(file.parent / Path(path).expanduser())}
    return {key: value for key, value in content.items() if key not in _DATA_AND_CLASSIFIER}


def parsed(overrides: Overrides) -> list[tuple[str, Any]]:
    """Turn overrides into pairs of dotted key and value."""
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    texts = [overrides] if isinstance(overrides, str) else overrides
    return [document.parse_override(text) for text in texts]


def settled(
    content: dict[str, Any],
    changes: Iterable[tuple[str, Any]],
    folder: Path,
    registry: Registry | None = None,
) -> Protocol:
    """Apply the changes in order, and check the keys and values."""
    defaults = {  # so that setting one signal's weight, say, keeps the other signals
        "policy.signals": PolicySettings().signals,
        "policy.conformal": {"name": "lac", "by": "class"},
        "policy.gate": PolicySettings().gate[0].name,
        "analysis.bands": AnalysisSettings().bands,
    }
    for key, value in changes:
        content = document.assigned(content, key, value, defaults)
    content = _with_analyses_gathered(content, registry or Registry())
    return _with_costs_read(validated(Protocol, content), folder)


def checked(
    content: dict[str, Any], changes: Iterable[tuple[str, Any]], folder: Path, registry: Registry
) -> Protocol:
    """Settle a protocol that is to be run, and check its datasets and every name in it."""
    protocol = _with_columns_shared(settled(content, changes, folder, registry))
    if protocol.validation is None and protocol.monitor is None and not protocol.source:
        raise InputError(
            "source: This key is needed. To judge a model without fitting, add `validation: true` and "
            "`targets:`, or give the file to `reliaudit validate` with --protocol."
        )
    if protocol.validation is not None and not protocol.targets:
        raise InputError(
            "A validation needs `targets:`, the datasets to judge. The source is only its reference."
        )
    check_names(protocol, folder, registry)
    return protocol


def _reads_file(dataset: Choice) -> bool:
    return dataset.name in ("predictions", "table")


def _with_columns_shared(protocol: Protocol) -> Protocol:
    """Hand the section ``columns`` to each dataset that is a file. A dataset's own keys come first."""
    if protocol.columns is None or not (protocol.source or protocol.targets):
        return protocol
    if not any(map(_reads_file, (*protocol.source.values(), *protocol.targets.values()))):
        raise InputError(
            "`columns:` says how the datasets `predictions` and `table` are read, and this protocol has "
            "none. Leave it out."
        )
    shared = protocol.columns.model_dump(mode="json", exclude_unset=True)
    sections = {
        section: {
            name: Choice(**shared | dataset.model_dump()) if _reads_file(dataset) else dataset
            for name, dataset in getattr(protocol, section).items()
        }
        for section in ("source", "targets")
    }
    return protocol.model_copy(update=sections | {"columns": None})


def _with_analyses_gathered(content: dict[str, Any], registry: Registry) -> dict[str, Any]:
    """Move each top-level key that names an analysis under ``analyses``."""
    if not (names := content.keys() & set(registry.names("analysis")) - Protocol.model_fields.keys()):
        return content
    rest = {key: value for key, value in content.items() if key not in names}
    return document.merged(rest, {"analyses": {name: content[name] for name in sorted(names)}})


def _with_costs_read(protocol: Protocol, folder: Path) -> Protocol:
    """Put a table of costs in the place of its path, which starts at the protocol's folder."""
    if not isinstance(path := protocol.policy.costs, str):
        return protocol
    policy = protocol.policy.model_copy(update={"costs": read_costs(folder / Path(path).expanduser())})
    return protocol.model_copy(update={"policy": policy})


def _profiles_in(
    file: Path, wanted: str | None, registry: Registry
) -> tuple[str | None, dict[str | None, dict[str, Any]]]:
    """Give the name of the profile to use, and the file's content under it and under each other profile."""
    content = document.read(file)
    with located(str(file)):
        check_keys(content, "profiles", "default_profile", *registry.names("analysis"))
        given, default = content.pop("profiles", None), content.pop("default_profile", None)
        if not isinstance(given, Mapping | None):
            raise InputError(f"profiles must map each profile's name to its changes; got {given!r:.60}.")
        limits.enforce("Profiles", len(given or {}), limits.PROFILES)
        profiles: dict[str | None, dict[str, Any]] = {}
        for name, changes in (given or {}).items():
            if not isinstance(changes, Mapping | None):
                raise InputError(f"profiles.{name} must hold keys and values; got {changes!r:.60}.")
            profiles[str(name)] = document.merged(content, changes or {})
        names = [str(name) for name in (wanted, default) if name is not None]
        for name in set(names) - profiles.keys():
            raise unknown_name("profile", name, profiles)
    return (names[0], profiles) if names else (None, {None: content, **profiles})
