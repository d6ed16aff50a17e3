"""Building the model that a protocol names."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from reliaudit import InputError
from reliaudit_torch.models import checked_module


def resolved(setting: str, value: Any) -> Callable[..., Any]:
    """Import ``my_module:name``, or take a function as it is."""
    try:
        found: Callable[..., Any] = pkgutil.resolve_name(value) if isinstance(value, str) else value
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the {setting} {value!r}: {error}. Write it as my_module:name, with my_module.py "
            "beside the protocol."
        ) from None
    if not callable(found):
        raise InputError(f"The {setting} must be a function, or my_module:name of one; got {value!r}.")
    return found


def build_module(builder: Any, options: Mapping[str, Any]) -> nn.Module:
    """Call a user's builder, or take a module that is already built."""
    found = resolved("model", builder)
    if isinstance(found, nn.Module):
        return found
    try:
        inspect.signature(found).bind(**options)
    except TypeError as error:
        raise InputError(
            f"The model {builder!r} cannot be called with the options {options}: {error}."
        ) from None
    return checked_module(found(**options))


def load_weights(module: nn.Module, path: Path) -> None:
    """Load a safetensors file, which must hold exactly the model's weights."""
    if path.suffix != ".safetensors":
        raise InputError(
            f"weights must be a .safetensors file, since other formats are pickles; got {path}. "
            "Save one with safetensors.torch.save_model, or load the weights in your own builder."
        )
    try:
        safetensors.torch.load_model(module, path)
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot load the weights {path.resolve()}: {str(error)[:600]}") from None
