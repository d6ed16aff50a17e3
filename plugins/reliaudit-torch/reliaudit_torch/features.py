"""Reading a model's features as it runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from reliaudit import InputError
from reliaudit_torch.models import first_tensor, submodule

_FLOAT32_ROUNDING = 1e-4
_BFLOAT16_ROUNDING = 0.01


class FeatureTap:
    """Keeps the input of the model's head, or the output of a named layer, or with ``False`` nothing.

    The head is the linear layer whose output is the scores. Where they are the mean or sum of several, as in
    a distilled DeiT, all are heads, and their inputs stand side by side. Failing that, it is the last linear
    or convolutional layer to run that has an output for each score.
    """

    def __init__(self, model: nn.Module, layer: bool | str) -> None:
        self._named = submodule(model, layer) if isinstance(layer, str) else None
        heads = [module for module in model.modules() if isinstance(module, nn.Linear | nn.Conv2d)]
        self._candidates = heads if layer is True else []
        self._layer = layer
        self._by_width: dict[int, tuple[nn.Module, Tensor]] = {}
        self._flat_calls: dict[nn.Module, tuple[Tensor, Tensor]] = {}
        self._named_output: Tensor | None = None
        self.heads: list[nn.Module] = []

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Listen to the model within this context."""
        with ExitStack() as hooks:
            if self._named is not None:
                hooks.enter_context(self._named.register_forward_hook(self._keep_output))
            for module in self.heads or self._candidates:
                hooks.enter_context(module.register_forward_hook(self._keep_call))
            yield

    def take(self, scores: Tensor) -> Tensor | None:
        """Give the features behind the last run's scores, averaged over any positions or tokens."""
        self.heads = self.heads or self._heads_behind(scores)
        inputs = dict(self._by_width.values()) | {head: call[0] for head, call in self._flat_calls.items()}
        parts = [inputs[head] for head in self.heads] if self._named_output is None else [self._named_output]
        self._by_width, self._flat_calls, self._named_output = {}, {}, None
        if not parts and self._named is not None:
            raise InputError(f"features names the layer {self._layer!r}, which the model never calls.")
        return torch.cat([_pooled(part) for part in parts], dim=1) if parts else None

    def _heads_behind(self, scores: Tensor) -> list[nn.Module]:
        outputs = {head: call[1] for head, call in self._flat_calls.items() if call[1].shape == scores.shape}
        layers = list(outputs)
        choices = [layers[-k:] for k in range(len(layers), 1, -1)] + [[layer] for layer in layers[::-1]]
        size = float(scores.float().norm())

        def miss(heads: list[nn.Module]) -> float:
            total = torch.stack([outputs[head] for head in heads]).float().sum(dim=0)
            least = min(float((total / shares - scores).norm()) for shares in (1, len(heads)))
            return max(least, _FLOAT32_ROUNDING * size)  # heads that agree then tie, and all are taken

        if choices and miss(best := min(choices, key=miss)) <= _BFLOAT16_ROUNDING * size:
            return best
        return [self._by_width[scores.shape[1]][0]] if scores.shape[1] in self._by_width else []

    def _keep_call(self, module: Any, inputs: Any, output: Tensor) -> None:
        if inputs:
            self._by_width[len(module.weight)] = module, inputs[0]
            if output.ndim == 2:  # to keep every layer's maps would fill the memory
                self._flat_calls[module] = inputs[0], output.clone()

    def _keep_output(self, module: nn.Module, inputs: Any, output: Any) -> None:
        self._named_output = first_tensor(output, "last_hidden_state").clone()  # the next may work in place


def _pooled(features: Tensor) -> Tensor:
    if features.ndim > 3:
        return features.flatten(2).mean(dim=2)
    return features.mean(dim=1) if features.ndim == 3 else features.reshape(len(features), -1)
