"""Grad-CAM++."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reliaudit import InputError
from reliaudit_torch.arrays import Array, as_numpy
from reliaudit_torch.explained import TorchModel
from reliaudit_torch.gradients import check_gradient_reaches, frozen_batches
from reliaudit_torch.layers import as_map, last_spatial_layer
from reliaudit_torch.models import first_tensor

# As in pytorch-grad-cam, so that the maps are the same.
_EPSILON = 1e-6


@dataclass(kw_only=True)
class GradCamPlusPlus:
    """Grad-CAM++ (Chattopadhay et al. 2018), at the layer given to `explainable`.

    With activations A and gradients g of the class's score, a position of channel k weighs
    g^2 / (2 g^2 + g^3 sum(A_k) + 1e-6), the channel weighs w_k, the sum of that times max(g, 0), and the
    map is max(sum_k w_k A_k, 0). It costs one forward pass, and a backward pass through the head.

    Examples
    --------
    >>> from reliaudit_torch import explainable
    >>> model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2))
    >>> subject = explainable(model, np.zeros((2, 8, 8, 3), np.uint8))
    >>> GradCamPlusPlus().explain(subject.model, subject.images, np.arange(2), np.array([1, 0])).shape
    (2, 6, 6)
    """

    def explain(self, model: TorchModel, images: Array, rows: Array, targets: Array) -> Array:
        """Give (n, h, w) maps at the layer's own resolution."""
        layer, maps = None, []
        with frozen_batches(model, images, rows) as batches:
            for part, arguments in batches:
                if layer is None:
                    layer = (
                        last_spatial_layer(model.module, arguments) if model.layer is None else model.layer
                    )
                found = _activations_and_gradients(model, layer, arguments, targets[part])
                maps.append(_grad_cam_pp(*(as_numpy(as_map(each, arguments[0].shape[2:])) for each in found)))
        return np.concatenate(maps)


def _activations_and_gradients(
    model: TorchModel, layer: nn.Module, arguments: list[Tensor], targets: Array
) -> tuple[Tensor, Tensor]:
    seen: list[Tensor] = []

    def cut_graph(module: nn.Module, inputs: Any, output: Any) -> Any:
        # A new leaf works on frozen weights too; the clone is for layers after it that work in place.
        seen.append(first_tensor(output, "last_hidden_state").detach().requires_grad_())
        return _with_first(output, seen[-1].clone())

    with layer.register_forward_hook(cut_graph):
        scores = model(*arguments)
    if not seen:
        raise InputError(f"The model never calls the layer chosen for Grad-CAM++, a {type(layer).__name__}.")
    check_gradient_reaches(seen[-1], scores, "the layer chosen for Grad-CAM++")
    total = scores[list(range(len(scores))), targets.tolist()].sum()
    return seen[-1], torch.autograd.grad(total, seen[-1])[0]


def _with_first(output: Any, tensor: Tensor) -> Any:
    if isinstance(output, dict):
        output["last_hidden_state"] = tensor
        return output
    return tensor if isinstance(output, Tensor) else type(output)([tensor, *output[1:]])


def _grad_cam_pp(activations: Array, gradients: Array) -> Array:
    positive = np.maximum(gradients, 0)
    totals = activations.sum(axis=(2, 3), keepdims=True)
    alphas = positive**2 / (2 * positive**2 + totals * positive**3 + _EPSILON)
    weights = (alphas * positive).sum(axis=(2, 3))
    maps: Array = np.maximum(np.einsum("bk,bkhw->bhw", weights, activations), 0)
    return maps
