"""Grad-CAM++ and Integrated Gradients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reliaudit import InputError
from reliaudit_torch.checks import checked_choice, checked_count
from reliaudit_torch.devices import precision
from reliaudit_torch.explained import Array, TorchModel, as_numpy
from reliaudit_torch.layers import as_map, last_spatial_layer
from reliaudit_torch.models import first_tensor

# As in pytorch-grad-cam, so that the maps are the same.
_EPSILON = 1e-6
_SHADES = {"black": 0.0, "grey": 0.5}
_NO_GRADIENT = (
    "No gradient flows from the scores back to {}. The model's forward must not use torch.no_grad() or "
    "detach() there; freeze weights with requires_grad_(False) instead."
)


@dataclass(kw_only=True)
class GradCamPlusPlus:
    """Grad-CAM++ (Chattopadhay et al. 2018), at the layer given to `explainable`.

    With activations A and gradients g of the class's score, a position of channel k weighs
    g^2 / (2 g^2 + g^3 sum(A_k)), the channel weighs w_k, the sum of that times max(g, 0), and the map is
    max(sum_k w_k A_k, 0). It costs one forward pass, and a backward pass through the head alone.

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
        layer, maps = _checked(model).layer, []
        with model.batches(images, rows) as batches:
            for part, arguments in batches:
                if layer is None:
                    layer = last_spatial_layer(model.module, arguments)
                found = _activations_and_gradients(model, layer, arguments, targets[part])
                maps.append(_grad_cam_pp(*(as_numpy(as_map(each, arguments[0].shape[2:])) for each in found)))
        return np.concatenate(maps)


@dataclass(kw_only=True)
class IntegratedGradients:
    """Integrated Gradients (Sundararajan et al. 2017) by Captum, summed over the colour channels.

    A map is (x - baseline) times the mean gradient of the class's score along the straight path between the
    two. It should sum to score(x) - score(baseline); `diagnose` tells how far it is from that.

    Parameters
    ----------
    steps : int
        Gauss-Legendre points on the path. Each costs a forward and a backward pass.
    baseline : {"zero", "black", "grey"}
        Zeros after normalisation, which is usually the training set's mean colour, or an image of one shade.
        A pixel of the baseline's colour gets no attribution. For a model that normalises its own input, zero
        is black and so hides dark evidence: take grey there.
    mixed_precision : bool
        Whether to walk the path in bfloat16 where that is faster. It makes the maps slightly noisier.

    Examples
    --------
    >>> from reliaudit_torch import explainable
    >>> model = nn.Sequential(nn.Flatten(), nn.Linear(48, 2))
    >>> subject = explainable(model, np.zeros((1, 4, 4, 3), np.uint8))
    >>> IntegratedGradients(steps=8).explain(subject.model, subject.images, np.arange(1), np.array([1])).shape
    (1, 4, 4)
    """

    steps: int = 32
    baseline: str = "zero"
    mixed_precision: bool = False

    def __post_init__(self) -> None:
        checked_count("steps", self.steps, 2)
        checked_choice("baseline", self.baseline, "zero", *_SHADES)

    def explain(self, model: TorchModel, images: Array, rows: Array, targets: Array) -> Array:
        """Give signed (n, height, width) maps."""
        from captum import attr  # slow to import

        def differentiable(inputs: Tensor, *metadata: Tensor) -> Tensor:
            with precision(model.device, mixed=self.mixed_precision):
                scores = model(inputs, *metadata)
            if not _leads_back(scores, inputs):
                raise InputError(_NO_GRADIENT.format("the image"))
            return scores

        method, maps = attr.IntegratedGradients(differentiable), []
        with _checked(model).batches(images, rows) as batches:
            for part, (inputs, *metadata) in batches:
                attributions = method.attribute(
                    inputs,
                    baselines=self._baseline_for(model, inputs, images),
                    target=targets[part].tolist(),
                    additional_forward_args=tuple(metadata) or None,
                    n_steps=self.steps,
                    internal_batch_size=model.batch_size,
                )
                maps.append(as_numpy(attributions).sum(axis=1))
        return np.concatenate(maps)

    def diagnose(
        self, model: TorchModel, images: Array, rows: Array, targets: Array, maps: Array
    ) -> dict[str, Array]:
        """Give ``completeness_gap``: how far each map's sum is from its rise in score, over the mean rise.

        Dividing by each image's own rise would blow up wherever that is near 0.
        """
        rises = []
        with model.batches(images, rows) as batches, torch.no_grad():
            for _, (inputs, *metadata) in batches:
                baseline = self._baseline_for(model, inputs, images)
                rises.append(as_numpy(model(inputs, *metadata)) - as_numpy(model(baseline, *metadata)))
        rise = np.concatenate(rises)[np.arange(len(targets)), targets]
        return {"completeness_gap": np.abs(maps.sum(axis=(1, 2)) - rise) / (np.abs(rise).mean() or np.nan)}

    def _baseline_for(self, model: TorchModel, inputs: Tensor, images: Array) -> Tensor:
        if self.baseline == "zero":
            return torch.zeros_like(inputs)
        plain = torch.full((len(inputs), 3, *images.shape[1:3]), _SHADES[self.baseline], device=inputs.device)
        return (plain if model.transform is None else model.transform(plain)).to(inputs.dtype)


def _checked(model: object) -> TorchModel:
    if not isinstance(model, TorchModel):
        raise InputError(
            f"This explainer needs a model from reliaudit_torch.explainable; got {type(model).__name__}."
        )
    return model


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
    if not _leads_back(scores, seen[-1]):
        raise InputError(_NO_GRADIENT.format("the layer chosen for Grad-CAM++"))
    total = scores[list(range(len(scores))), targets.tolist()].sum()
    return seen[-1], torch.autograd.grad(total, seen[-1])[0]


def _with_first(output: Any, tensor: Tensor) -> Any:
    if isinstance(output, dict):
        output["last_hidden_state"] = tensor
        return output
    return tensor if isinstance(output, Tensor) else type(output)([tensor, *output[1:]])


def _leads_back(scores: Tensor, source: Tensor) -> bool:
    """Tell whether the graph behind the scores reaches ``source``, without computing a gradient."""
    wanted = torch.autograd.graph.get_gradient_edge(source).node
    waiting, visited = [scores.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in visited:
            visited.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return wanted in visited


def _grad_cam_pp(activations: Array, gradients: Array) -> Array:
    positive = np.maximum(gradients, 0)
    totals = activations.sum(axis=(2, 3), keepdims=True)
    alphas = positive**2 / (2 * positive**2 + totals * positive**3 + _EPSILON)
    weights = (alphas * positive).sum(axis=(2, 3))
    maps: Array = np.maximum(np.einsum("bk,bkhw->bhw", weights, activations), 0)
    return maps
