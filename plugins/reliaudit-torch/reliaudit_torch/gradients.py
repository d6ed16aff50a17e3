"""What the gradient-based explainers ask of a model."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

from reliaudit import InputError
from reliaudit_torch.arrays import Array
from reliaudit_torch.explained import Batch, TorchModel
from reliaudit_torch.hubs import is_timm
from reliaudit_torch.models import laid_out


@contextmanager
def frozen_batches(model: object, images: Array, rows: Array) -> Iterator[Iterator[Batch]]:
    """Give `TorchModel.batches` with the weights frozen, so that nothing is stored for their gradients."""
    if not isinstance(model, TorchModel):
        raise InputError(
            f"This explainer needs a model from reliaudit_torch.explainable; got {type(model).__name__}."
        )
    # On a CPU convolutions are faster with channels last, which timm's models support and others may not.
    channels_last = model.device.type == "cpu" and is_timm(model.module)
    layout = laid_out(model.module, torch.channels_last) if channels_last else nullcontext()
    with model.batches(images, rows) as batches, layout:
        learning = [weights for weights in model.module.parameters() if weights.requires_grad]
        try:
            for weights in learning:
                weights.requires_grad_(False)
            yield batches
        finally:
            for weights in learning:
                weights.requires_grad_(True)


def check_gradient_reaches(source: Tensor, scores: Tensor, what: str) -> None:
    """Refuse a graph that is cut, which would otherwise pass for an empty map. No gradient is computed."""
    wanted = torch.autograd.graph.get_gradient_edge(source).node
    waiting, visited = [scores.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in visited:
            visited.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    if wanted not in visited:
        raise InputError(
            f"No gradient flows from the scores back to {what}. The model's forward must not use "
            "torch.no_grad() or detach() there; freeze weights with requires_grad_(False) instead."
        )
