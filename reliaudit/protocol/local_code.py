"""The Python files beside a protocol, which it names as ``my_module:build``."""

import ast
import contextlib
import importlib
import importlib.util
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Self

from reliaudit.errors import InputError
from reliaudit.protocol.hashing import digest

_DOTTED = r"(?!\d)\w{1,60}(\.(?!\d)\w{1,60})*"
REFERENCE = re.compile(f"{_DOTTED}:{_DOTTED}")
# A process has one import path and one working folder, so the threads of a Dask worker take turns.
_TURN = threading.RLock()


@dataclass(frozen=True)
class LocalCode:
    """The modules in a protocol's folder that some settings name, and those there that they import."""

    folder: Path
    modules: frozenset[str]

    @classmethod
    def named_in(cls, settings: Any, folder: Path) -> Self:
        """Follow every ``module:attribute`` among the settings, without running anything."""
        wanted = packages_named_in(settings)
        modules: set[str] = set()
        while wanted:
            name = wanted.pop()
            if name == "reliaudit" or name in modules or not (files := _files(name, folder)):
                continue
            if name in sys.stdlib_module_names:
                raise InputError(f"{files[0]} has the name of Python's own module {name!r}. Rename it.")
            modules.add(name)
            wanted.update(imported for file in files for imported in _imports(file))
        return cls(folder, frozenset(modules))

    def fingerprint(self) -> str:
        """Hash the modules' source."""
        files = [file for name in self.modules for file in _files(name, self.folder)]
        return digest({file.relative_to(self.folder).as_posix(): file.read_bytes() for file in files})

    @contextlib.contextmanager
    def importable(self) -> Iterator[None]:
        """Work in the protocol's folder, with a fresh copy of its modules that is forgotten afterwards.

        So an edit is always seen, and two protocols may each have a ``model.py``.
        """
        with _TURN, contextlib.chdir(self.folder):
            if not self.modules:
                yield
                return
            namesakes = self._unload()
            sys.meta_path.insert(0, self)
            sys.path.append(str(self.folder))  # for any processes that the code starts
            importlib.invalidate_caches()
            try:
                yield
            finally:
                sys.path.remove(str(self.folder))
                sys.meta_path.remove(self)
                self._unload()
                sys.modules.update(namesakes)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find these modules for Python's import system, ahead of any installed ones of the same name."""
        if name.partition(".")[0] not in self.modules:
            return None
        spec = PathFinder.find_spec(name, path or [str(self.folder)])
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FromSource(name, spec.loader.path)
        return spec

    def _unload(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.modules]
        return {name: sys.modules.pop(name) for name in names}


class _FromSource(SourceFileLoader):
    """Ignores bytecode, which misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def packages_named_in(settings: Any) -> set[str]:
    """Find the top-level module of every ``module:attribute`` among the settings."""
    return {re.split("[.:]", text)[0] for text in strings_in(settings) if REFERENCE.fullmatch(text)}


def installed_hash(package: str) -> str:
    """Hash the source of a top-level package or module, wherever Python finds it."""
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # it was not loaded from anywhere, like a notebook's code
        spec = None
    if spec is None:
        return ""
    roots = [Path(root) for root in spec.submodule_search_locations or ()]
    files = [file for root in roots for file in sorted(root.rglob("*.py"))] or [Path(spec.origin or "")]
    return digest([file.read_bytes() for file in files if file.is_file()])


def strings_in(settings: Any) -> Iterator[str]:
    """Yield every text value, however deep."""
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, Mapping | list | tuple):
        for value in settings.values() if isinstance(settings, Mapping) else settings:
            yield from strings_in(value)


def _files(module: str, folder: Path) -> list[Path]:
    """List a module's files in Python's order of preference: a plain folder comes after all else."""
    package, file = folder / module, folder / f"{module}.py"
    if not (package / "__init__.py").is_file():
        if file.is_file():
            return [file]
        if not package.is_dir() or getattr(PathFinder.find_spec(module), "origin", None):
            return []
    return sorted(package.rglob("*.py"))


def _imports(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes(), str(file))
    except (SyntaxError, ValueError):
        return  # reported, with its line, if the file is imported
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
