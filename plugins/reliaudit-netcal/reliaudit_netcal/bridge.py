"""Handing reliaudit's arrays to netcal."""

import io
import warnings
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reliaudit import ThinDataWarning

Array: TypeAlias = NDArray[Any]


def softmax(logits: Array) -> Array:
    """Return float64 probabilities. On float32, netcal's optimiser silently stops where it starts."""
    logits = logits.astype(np.float64, order="C")
    with np.errstate(over="ignore"):
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    probs: Array = weights / weights.sum(axis=1, keepdims=True)
    return probs


def fit_quietly(model: Any, probs: Array, labels: Array) -> Any:
    """Fit a netcal model without the lines and progress bars that it prints."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), np.errstate(all="ignore"):
        return model.fit(probs, labels.astype(np.int64))


def warn_thin(message: str, classes: Iterable[int] = ()) -> None:
    """Give the warning that an audit turns into a note in its report."""
    warnings.warn(ThinDataWarning(message, classes), stacklevel=4)
