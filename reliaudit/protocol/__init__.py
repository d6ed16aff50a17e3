"""Whole experiments, from a YAML file that states data, classifier, seeds and requirements."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reliaudit.protocol.adapters import as_classifier
    from reliaudit.protocol.experiment import IncompleteRun
    from reliaudit.protocol.loading import load_protocol
    from reliaudit.protocol.runner import run_protocol
    from reliaudit.protocol.schema import Protocol

__all__ = ["IncompleteRun", "Protocol", "as_classifier", "load_protocol", "run_protocol"]

# Imported on first use, since every registry reads this package's table of built-ins.
_HOMES = {
    "IncompleteRun": "experiment",
    "Protocol": "schema",
    "as_classifier": "adapters",
    "load_protocol": "loading",
    "run_protocol": "runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
