"""Finding the layer for a class activation map, and laying its output out as one."""

import math
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from reliaudit import InputError
from reliaudit_torch.hubs import is_huggingface, is_timm

# A class token sees the patches last through the final attention, so later layers give them no gradient.
_NORMS_BEFORE_ATTENTION = ("norm1", "layernorm_before")
_MOST_CLASS_AND_REGISTER_TOKENS = 8


def last_spatial_layer(module: nn.Module, arguments: list[Tensor]) -> nn.Module:
    """Run the first row through the module, and give the last layer whose output still has positions."""
    ran: list[tuple[nn.Module, int]] = []

    def note(layer: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim in (3, 4) and not _is_pooled(output):
            ran.append((layer, output.ndim))

    with ExitStack() as hooks, torch.no_grad():
        for layer in module.modules():
            hooks.enter_context(layer.register_forward_hook(note))
        module(*(values[:1].clone() for values in arguments))
    if ran and ran[-1][1] == 4:
        return ran[-1][0]
    if is_timm(module) or is_huggingface(module):
        names = {layer: name for name, layer in module.named_modules()}
        if norms := [layer for layer, _ in ran if names[layer].endswith(_NORMS_BEFORE_ATTENTION)]:
            return norms[-1]
    raise InputError(
        "This model does not end in a feature map, so Grad-CAM++ cannot tell where to look. "
        "Set layer to the name of one whose output is a map or a square grid of tokens."
    )


def as_map(values: Tensor, size: torch.Size) -> Tensor:
    """Lay a layer's output for an image of ``size`` out as (batch, channels, height, width)."""
    if values.ndim == 4:
        channels_last = _in_proportion(values.shape[1:3], size) and not _in_proportion(values.shape[2:], size)
        return values.permute(0, 3, 1, 2) if channels_last else values
    if values.ndim == 3 and size[0] == size[1]:
        side = math.isqrt(values.shape[1])
        if (leading := values.shape[1] - side**2) <= _MOST_CLASS_AND_REGISTER_TOKENS:
            return values[:, leading:].transpose(1, 2).reshape(len(values), -1, side, side)
    raise InputError(
        f"The layer for Grad-CAM++ gives shape {tuple(values.shape)}, which is neither a feature map nor a "
        "square grid of tokens. Set layer to an earlier one."
    )


def _is_pooled(output: Tensor) -> bool:
    return sum(length > 1 for length in output.shape[1:]) < 2


def _in_proportion(grid: torch.Size, size: torch.Size) -> bool:
    """Tell whether a grid has the image's aspect ratio, to within one cell of rounding."""
    return abs(grid[0] * size[1] - grid[1] * size[0]) < max(size)
