"""Can I trust this classifier on a new device, site or population, and if not, what is the cheapest fix?"""

import importlib
from typing import TYPE_CHECKING, Any

from reliaudit.version import __version__

if TYPE_CHECKING:
    from reliaudit import metrics as metrics
    from reliaudit.calibration import ClassTemperatureScaling as ClassTemperatureScaling
    from reliaudit.calibration import TemperatureScaling as TemperatureScaling
    from reliaudit.cases import Cases as Cases
    from reliaudit.cases import Classifier as Classifier
    from reliaudit.cases import Context as Context
    from reliaudit.cases import Dataset as Dataset
    from reliaudit.conformal import SplitConformal as SplitConformal
    from reliaudit.errors import InputError as InputError
    from reliaudit.errors import NotAvailable as NotAvailable
    from reliaudit.errors import ReliauditError as ReliauditError
    from reliaudit.errors import ThinDataWarning as ThinDataWarning
    from reliaudit.errors import unknown_name as unknown_name
    from reliaudit.evaluation.bootstrapping import bootstrap as bootstrap
    from reliaudit.labelsets import by_label as by_label
    from reliaudit.plugins import Registry as Registry
    from reliaudit.plugins import hookimpl as hookimpl
    from reliaudit.policy import Policy as Policy
    from reliaudit.predictions import Predictions as Predictions
    from reliaudit.result import Result as Result
    from reliaudit.selective import CertifiedGate as CertifiedGate
    from reliaudit.storage import atomic_path as atomic_path
    from reliaudit.workflows.auditing import audit as audit
    from reliaudit.workflows.comparing import Comparison as Comparison
    from reliaudit.workflows.comparing import compare as compare

# Each name is imported on first use, so that a script which only calibrates never waits for pandas.
_HOMES = {
    "Cases": "cases",
    "CertifiedGate": "selective",
    "ClassTemperatureScaling": "calibration",
    "Classifier": "cases",
    "Comparison": "workflows.comparing",
    "Context": "cases",
    "Dataset": "cases",
    "InputError": "errors",
    "NotAvailable": "errors",
    "Policy": "policy",
    "Predictions": "predictions",
    "Registry": "plugins",
    "ReliauditError": "errors",
    "Result": "result",
    "SplitConformal": "conformal",
    "TemperatureScaling": "calibration",
    "ThinDataWarning": "errors",
    "atomic_path": "storage",
    "audit": "workflows.auditing",
    "bootstrap": "evaluation.bootstrapping",
    "by_label": "labelsets",
    "compare": "workflows.comparing",
    "hookimpl": "plugins",
    "unknown_name": "errors",
}
_PACKAGES = (
    *("calibration", "conformal", "explanations", "io", "limits", "metrics", "ood", "plugins"),
    *("protocol", "report", "rules", "selective", "shift", "testing", "uncertainty"),
)

__all__ = ["__version__", "metrics"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"reliaudit.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"reliaudit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'reliaudit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_PACKAGES})
