"""Scoring in bfloat16 without rounding the scores themselves."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from reliaudit_torch.devices import precision
from reliaudit_torch.features import FeatureTap


class MixedPrecision:
    """Runs a model's body in bfloat16 and its head as it is, and measures on one batch what that costs.

    A bfloat16 head would leave logits near 10 on a grid of 1/16, with ties that the model does not have.
    """

    def __init__(self, model: nn.Module, forward: Callable[[], Tensor], device: torch.device) -> None:
        tap = FeatureTap(model, True)
        with tap.attached():
            exact = forward()
        tap.take(exact)
        self._heads, self._device = tap.heads, device
        self.note = (
            "The model ran in bfloat16. On the first batch, that moved its scores by up to "
            f"{(self.run(forward) - exact).abs().max():.2g}."
        )

    def run(self, forward: Callable[[], Tensor]) -> Tensor:
        """Call the model."""
        with ExitStack() as hooks, precision(self._device, mixed=True):
            for head in self._heads:
                hooks.enter_context(head.register_forward_hook(self._redo, prepend=True))
            return forward()

    def _redo(self, head: Any, inputs: Any, output: Tensor) -> Any:
        with precision(self._device, mixed=False):
            return type(head).forward(head, inputs[0].to(head.weight.dtype))
