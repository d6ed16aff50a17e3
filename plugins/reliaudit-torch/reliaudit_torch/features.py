"""Reading a model's features as it runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from reliaudit import InputError
from reliaudit_torch.models import first_tensor, submodule


class FeatureTap:
    """Keeps the input of the model's head, or the output of a named layer, or with ``False`` nothing.

    The head is the last linear or convolutional layer to run that has an output for each score. The very last
    may be a side branch, such as a projection or a second task.
    """

    def __init__(self, model: nn.Module, layer: bool | str) -> None:
        self._named = submodule(model, layer) if isinstance(layer, str) else None
        heads = [module for module in model.modules() if isinstance(module, nn.Linear | nn.Conv2d)]
        self._candidates = heads if layer is True else []
        self._layer = layer
        self._by_width: dict[int, tuple[nn.Module, Tensor]] = {}
        self._named_output: Tensor | None = None
        self.head: nn.Module | None = None

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Listen to the model within this context."""
        with ExitStack() as hooks:
            if self._named is not None:
                hooks.enter_context(self._named.register_forward_hook(self._keep_output))
            for module in self._candidates:
                hooks.enter_context(module.register_forward_pre_hook(self._keep_input))
            yield

    def take(self, width: int) -> Tensor | None:
        """Give the features behind the last run's ``width`` scores, averaged over any positions or tokens."""
        self.head, features = self._by_width.get(width, (None, self._named_output))
        self._by_width, self._named_output = {}, None
        if features is None and self._named is not None:
            raise InputError(f"features names the layer {self._layer!r}, which the model never calls.")
        if features is None:
            return None
        if features.ndim > 3:
            return features.flatten(2).mean(dim=2)
        return features.mean(dim=1) if features.ndim == 3 else features

    def _keep_input(self, module: Any, inputs: Any) -> None:
        if inputs:
            self._by_width[len(module.weight)] = module, inputs[0]

    def _keep_output(self, module: nn.Module, inputs: Any, output: Any) -> None:
        self._named_output = first_tensor(output, "last_hidden_state").clone()  # the next may work in place
