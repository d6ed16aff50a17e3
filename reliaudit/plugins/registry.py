"""Finding the installed plugins, and building their components by name."""

import contextlib
import inspect
import pkgutil
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from typing import Any

import pluggy

from reliaudit.errors import InputError, ReliauditError, unknown_name
from reliaudit.plugins import hookspecs
from reliaudit.plugins.hookspecs import HOOKS

_CORE = "reliaudit.plugins.builtins"


@dataclass(frozen=True)
class Entry:
    """One registered component."""

    kind: str
    name: str
    distribution: str
    component: str | Callable[..., Any]

    def load(self) -> Callable[..., Any]:
        """Import the component, if that was put off."""
        try:
            factory: Callable[..., Any] = (
                pkgutil.resolve_name(self.component) if isinstance(self.component, str) else self.component
            )
        except (Exception, SystemExit) as error:
            raise ReliauditError(
                f"The {self.kind} {self.name!r} of {self.distribution} failed to load: {_described(error)}"
            ) from error
        return factory

    @property
    def built_in(self) -> bool:
        """Whether it is the core's own."""
        return self.distribution == "reliaudit"

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn a crash inside a plugin's component into a failure that names the plugin."""
        try:
            yield
        except ReliauditError:
            raise
        except (Exception, SystemExit) as error:
            if self.built_in or isinstance(error, MemoryError):
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise ReliauditError(
                f"The {self.kind} {self.name!r} of the plugin {self.distribution} failed, at line "
                f"{place.lineno} of {place.filename}. {_described(error)}"
            ) from error


class Registry:
    """The components on offer: the built-ins, those of installed distributions, and those of ``plugins``.

    Parameters
    ----------
    plugins : sequence of modules or objects, optional
        Further plugins that are not installed. Each has functions that are marked with ``hookimpl``.
    installed : bool
        Whether to load the entry points in the group "reliaudit".

    Attributes
    ----------
    entries : list of Entry
        Every component, with its kind, its name and the distribution that it comes from.
    failures : list of (distribution, reason)
        The plugins that could not be loaded. They never stop the others.

    Examples
    --------
    >>> Registry(installed=False).create("conformal", "aps", {"alpha": 0.05}).alpha
    0.05
    """

    def __init__(self, plugins: Iterable[object] = (), *, installed: bool = True) -> None:
        self.entries: list[Entry] = []
        self.failures: list[tuple[str, str]] = []
        self._add(pkgutil.resolve_name(_CORE), "reliaudit")
        for point in sorted(
            entry_points(group="reliaudit") if installed else (), key=lambda point: point.name
        ):
            distribution = point.dist.name if point.dist else point.name
            try:
                self._add(point.load(), distribution)
            except (Exception, SystemExit) as error:
                self.failures.append((distribution, _described(error)))
        for plugin in plugins:
            self._add(plugin, getattr(plugin, "__name__", type(plugin).__name__))

    def names(self, kind: str) -> list[str]:
        """List the names registered for a kind, in the order of registration."""
        return list(dict.fromkeys(entry.name for entry in self.entries if entry.kind == kind))

    def entry(self, kind: str, name: str) -> Entry:
        """Look a component up without importing it."""
        if kind not in HOOKS:
            raise unknown_name("kind of component", kind, HOOKS)
        claims = [entry for entry in self.entries if entry.name == name and entry.kind == kind]
        if not claims:
            broken = "".join(
                f" The plugin {plugin} failed to load: {reason}" for plugin, reason in self.failures
            )
            raise InputError(f"{unknown_name(kind, name, self.names(kind))}{broken}")
        if len(claims) > 1:
            owners = " and ".join(entry.distribution for entry in claims)
            raise InputError(
                f"The {kind} name {name!r} is claimed by both {owners}. Uninstall or rename one."
            )
        return claims[0]

    def create(self, kind: str, name: str, settings: Mapping[str, Any] | None = None) -> Any:
        """Build a component, refusing settings that it does not have."""
        return construct(self.entry(kind, name).load(), settings or {}, f"{kind} {name!r}")

    def _add(self, plugin: object, distribution: str) -> None:
        """Take all of a plugin's components or, if any hook fails, none."""
        manager = pluggy.PluginManager("reliaudit")
        manager.add_hookspecs(hookspecs)
        manager.register(plugin)
        manager.check_pending()
        offered: list[Entry] = []

        def register(kind: str, name: str, component: str | Callable[..., Any]) -> None:
            if not isinstance(name, str) or not (
                isinstance(component, str) or callable(component) or kind == "metric"
            ):
                raise TypeError(
                    f"register takes a name and a class or string; got {name!r} and {component!r}"
                )
            offered.append(Entry(kind, name, distribution, component))

        for kind, hook in HOOKS.items():
            getattr(manager.hook, hook)(register=partial(register, kind))
        self.entries += offered


def construct(factory: Callable[..., Any], settings: Mapping[str, Any], what: str) -> Any:
    """Call a factory with settings from a user, turning its complaints into errors that name ``what``."""
    parameters = inspect.signature(factory).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in settings.keys() - parameters.keys():
            raise unknown_name(f"{what} setting", key, parameters)
    try:
        return factory(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} cannot be built: {error}") from error


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
