"""From a protocol file, a profile and overrides to a checked protocol."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reliaudit import limits
from reliaudit.errors import InputError, unknown_name
from reliaudit.io.costs import read_costs
from reliaudit.plugins import Registry
from reliaudit.protocol import document
from reliaudit.protocol.checks import check_names, located
from reliaudit.protocol.schema import Protocol, check_keys
from reliaudit.settings import AnalysisSettings, PolicySettings, validated

Overrides = Iterable[str] | Mapping[str, Any]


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
    path : path of a YAML file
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
    content = document.read(file)
    with located(str(file)):
        check_keys(content, "profiles", "default_profile")
        profiles = _profiles(content.pop("profiles", None))
        default = content.pop("default_profile", None)
        for name in (default, profile):
            if name is not None and str(name) not in profiles:
                raise unknown_name("profile", name, profiles)
    chosen = next((str(name) for name in (profile, default) if name is not None), None)
    base = {"name": folder.name or file.stem, **content}
    stated = document.merged(base, profiles.get(chosen, {}))
    if data := os.environ.get("RELIAUDIT_DATA"):
        stated["data"] = str(Path(data).expanduser().resolve())
    where = str(file) if chosen is None else f"{file}, profile {chosen}"
    changes = parsed(overrides)
    with located(f"{where}, with its overrides" if changes else where):
        protocol = checked(stated, changes, folder, registry)
    for name in [name for name in profiles if name != chosen]:
        with located(f"{file}, profile {name}"):
            checked(document.merged(base, profiles[name]), [], folder, registry)
    return protocol


def parsed(overrides: Overrides) -> list[tuple[str, Any]]:
    """Turn overrides into pairs of dotted key and value."""
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    texts = [overrides] if isinstance(overrides, str) else overrides
    return [document.parse_override(text) for text in texts]


def checked(
    content: dict[str, Any], changes: Iterable[tuple[str, Any]], folder: Path, registry: Registry
) -> Protocol:
    """Apply the changes in order, and check the outcome's keys, values and names."""
    defaults = {  # so that setting one signal's weight, say, keeps the other signals
        "policy.signals": PolicySettings().signals,
        "policy.conformal": {"name": "lac", "by": "class"},
        "policy.gate": PolicySettings().gate[0].name,
        "analysis.bands": AnalysisSettings().bands,
    }
    for key, value in changes:
        content = document.assigned(content, key, value, defaults)
    protocol = _with_costs_read(validated(Protocol, content), folder)
    check_names(protocol, folder, registry)
    return protocol


def _with_costs_read(protocol: Protocol, folder: Path) -> Protocol:
    """Put a table of costs in the place of its path, which starts at the protocol's folder."""
    if not isinstance(path := protocol.policy.costs, str):
        return protocol
    policy = protocol.policy.model_copy(update={"costs": read_costs(folder / Path(path).expanduser())})
    return protocol.model_copy(update={"policy": policy})


def _profiles(given: Any) -> dict[str | None, Mapping[str, Any]]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"profiles must map each profile's name to its changes; got {given!r:.60}.")
    limits.enforce("Profiles", len(given or {}), limits.PROFILES)
    for name, changes in (given or {}).items():
        if not isinstance(changes, Mapping | None):
            raise InputError(f"profiles.{name} must hold keys and values; got {changes!r:.60}.")
    return {str(name): changes or {} for name, changes in (given or {}).items()}
