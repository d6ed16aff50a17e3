"""Fitted components as standard JSON. Loading builds registered components only, and runs no stored code."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from reliaudit.errors import InputError
from reliaudit.plugins.registry import Registry

_ARRAY_KINDS = "biufU"


@dataclass(frozen=True)
class Named:
    """A component with the name and settings that build it again."""

    name: str
    settings: Mapping[str, Any]
    component: Any

    def __getattr__(self, name: str) -> Any:
        """Pass on what the component has learned, so that ``policy.calibrator.temperature_`` works."""
        if _is_learned(name):
            return getattr(self.component, name)
        raise AttributeError(name)

    @classmethod
    def create(
        cls, registry: Registry, kind: str, name: str, settings: Mapping[str, Any] | None = None
    ) -> "Named":
        """Build a component, noting its defaults too, so that a later change of default cannot alter it."""
        component = registry.create(kind, name, settings)
        parameters = inspect.signature(registry.entry(kind, name).load()).parameters.values()
        defaults = {
            parameter.name: getattr(component, parameter.name)
            for parameter in parameters
            if parameter.kind is parameter.KEYWORD_ONLY and hasattr(component, parameter.name)
        }
        return cls(name, {**defaults, **(settings or {})}, component)

    def to_json(self) -> dict[str, Any]:
        """Describe the component and all that it has learned."""
        return {
            "name": self.name,
            "settings": encode(self.settings),
            "state": encode(get_state(self.component)),
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any], registry: Registry, kind: str) -> "Named":
        """Build the component that `to_json` described."""
        settings = decode(content["settings"])
        component = registry.create(kind, content["name"], settings)
        set_state(component, decode(content["state"]))
        return cls(content["name"], settings, component)


def get_state(component: Any) -> Any:
    """Collect what a component has learned: its ``get_state()``, or its attributes that end in ``_``."""
    if hasattr(component, "get_state"):
        return component.get_state()
    return {name: value for name, value in getattr(component, "__dict__", {}).items() if _is_learned(name)}


def set_state(component: Any, state: Any) -> None:
    """Hand a component what `get_state` collected."""
    if hasattr(component, "set_state"):
        component.set_state(state)
        return
    for name, value in state.items():
        if not _is_learned(name):
            raise InputError(f"{name!r} is not the name of learned state, which ends in '_'.")
        setattr(component, name, value)


def encode(value: Any) -> Any:
    """Spell a value in standard JSON, which has no arrays, no infinities and only text for keys."""
    if isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_KINDS:
        flat = value.ravel().tolist()
        if value.dtype.kind == "f":
            flat = [number if math.isfinite(number) else str(number) for number in flat]
        dtype = "str" if value.dtype.kind == "U" else value.dtype.name
        return {"$array": flat, "dtype": dtype, "shape": list(value.shape)}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$pairs": [[encode(key), encode(item)] for key, item in value.items()]}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"A {type(value).__name__} cannot be saved as JSON. Keep learned state in numbers, text, lists, "
        "dicts and numpy arrays, or define get_state() and set_state(state)."
    )


def decode(value: Any) -> Any:
    """Undo `encode`."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        dtype = np.dtype(value["dtype"])
        if dtype.kind not in _ARRAY_KINDS or dtype.itemsize > 8:
            raise InputError(f"An array of {value['dtype']!r} cannot be loaded.")
        return np.array(value["$array"], dtype=dtype).reshape(value["shape"])
    if "$float" in value:
        return float(value["$float"])
    if "$pairs" in value:
        return {decode(key): decode(item) for key, item in value["$pairs"]}
    return {key: decode(item) for key, item in value.items()}


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
