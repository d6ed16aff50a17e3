"""The plugins and the example use only what the API reference lists, and released names stay."""

import ast
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import reliaudit as ra

ROOT = Path(__file__).parents[2]
LISTED = re.findall(r"^::: (\S+)", (ROOT / "docs/reference/api.md").read_text(encoding="utf-8"), re.MULTILINE)
SOURCES = sorted([*ROOT.glob("plugins/*/reliaudit_*/**/*.py"), *ROOT.glob("examples/*/reliaudit_*/**/*.py")])
RELEASED = (ROOT / "tests/samples/released-names.txt").read_text().split()


def is_public(name):
    module, _, attribute = name.rpartition(".")
    if name in LISTED or module == "reliaudit.plugins.hookspecs":
        return True
    if module in ("reliaudit", "reliaudit.plugins") and attribute in ("hookimpl", "Register"):
        return True
    return module in LISTED and attribute in getattr(importlib.import_module(module), "__all__", ())


def names_used(path):
    own = path.relative_to(ROOT).parts[2]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name for name in names if name.startswith("reliaudit") and name.split(".")[0] != own)


def test_plugins_and_the_example_use_only_public_names():
    used = {(path.name, name) for path in SOURCES for name in names_used(path)}
    assert len(used) > 50
    assert sorted(each for each in used if not is_public(each[1])) == []
    assert not is_public("reliaudit.storage.write_json")


@pytest.mark.parametrize(
    "name", ["Check", "Finding", "RepairSummary", "RepairPoint", "Estimate", "Decisions"]
)
def test_what_public_calls_return_is_exported(name):
    assert name in ra.__all__ and getattr(ra, name).__name__ == name


def test_every_released_name_still_resolves():
    assert len(RELEASED) > 100
    for name in RELEASED:
        pkgutil.resolve_name(name)
