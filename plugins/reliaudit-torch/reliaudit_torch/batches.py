"""Cutting files and arrays into batches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from reliaudit import InputError
from reliaudit_torch.hubs import Transform
from reliaudit_torch.images import read_image


def as_image(item: Any) -> Image.Image:
    """Take a file's path, or a uint8 array of pixels, as an RGB image."""
    return Image.fromarray(item).convert("RGB") if isinstance(item, np.ndarray) else read_image(item)


def stacked(items: Sequence[Any], transform: Transform) -> Tensor:
    """Read and transform images into one batch. Pillow decodes outside the GIL, so threads help."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        tensors = list(pool.map(lambda item: transform(as_image(item)), items))
    kinds = {tuple(each.shape) if isinstance(each, Tensor) else type(each).__name__ for each in tensors}
    if len(kinds) > 1 or not isinstance(tensors[0], Tensor):
        raise InputError(
            f"The transform must turn every image into a tensor of one shape; got {sorted(map(str, kinds))}. "
            "End it with a resize or crop to a fixed size and a conversion to a tensor."
        )
    return torch.stack(tensors)


@dataclass(frozen=True)
class Batches:
    """Images to transform, or without a transform a tensor to take as it is, and any further arguments."""

    items: Any
    size: int
    transform: Transform | None = None
    metadata: Sequence[Tensor] = ()

    def __len__(self) -> int:
        return -(-len(self.items) // self.size)

    def __iter__(self) -> Iterator[list[Tensor]]:
        for start in range(0, len(self.items), self.size):
            rows = slice(start, start + self.size)
            first = self.items[rows] if self.transform is None else stacked(self.items[rows], self.transform)
            yield [first, *(values[rows] for values in self.metadata)]
