"""Reading a model's features as it runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from reliaudit import InputError
from reliaudit_torch.models import first_tensor, submodule


class FeatureTap:
    """Keeps the input of the last linear or convolutional layer to run, or the output of a named layer."""

    def __init__(self, model: nn.Module, layer: bool | str) -> None:
        self._named = submodule(model, layer) if isinstance(layer, str) else None
        heads = [module for module in model.modules() if isinstance(module, nn.Linear | nn.Conv2d)]
        self._candidates = heads if layer is True else []
        self._layer = layer
        self._latest: Tensor | None = None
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

    def take(self) -> Tensor | None:
        """Give the last run's rows x features, averaged over positions or tokens where there are any."""
        features, self._latest = self._latest, None
        if features is None and self._named is not None:
            raise InputError(f"features names the layer {self._layer!r}, which the model never calls.")
        if features is None:
            return None
        if features.ndim > 3:
            return features.flatten(2).mean(dim=2)
        return features.mean(dim=1) if features.ndim == 3 else features

    def _keep_input(self, module: nn.Module, inputs: Any) -> None:
        self.head, self._latest = module, inputs[0]

    def _keep_output(self, module: nn.Module, inputs: Any, output: Any) -> None:
        self._latest = first_tensor(output, "last_hidden_state").clone()  # the next layer may work in place
