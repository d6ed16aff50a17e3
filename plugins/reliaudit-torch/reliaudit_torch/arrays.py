"""Numpy arrays, which are what the core takes."""

from typing import Any, TypeAlias

from numpy.typing import NDArray
from torch import Tensor

Array: TypeAlias = NDArray[Any]


def as_numpy(values: Tensor) -> Array:
    """Bring a tensor to the CPU as float64."""
    return values.detach().cpu().double().numpy()
