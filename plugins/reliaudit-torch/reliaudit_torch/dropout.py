"""Monte Carlo dropout, with the rest of the model in eval mode."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_DROPOUTS = (
    functional.dropout,
    functional.dropout1d,
    functional.dropout2d,
    functional.dropout3d,
    functional.alpha_dropout,
    functional.feature_alpha_dropout,
)
_ATTENTION_RATE_POSITION = 10


class Sampler:
    """Runs one batch once as it is, and then again and again with dropout switched on.

    Dropout is switched on call by call rather than through ``train()``. Batch norm thus keeps its statistics,
    and a model that calls ``functional.dropout`` itself, as many of timm's do, is covered too.
    Children of the model that finish before the first dropout give the same output every time, so they run
    once and are replayed: with dropout in the head alone, a further pass costs only the head.
    """

    def __init__(self, model: nn.Module, forward: Callable[[], Tensor]) -> None:
        self._children = [child for child in model.children() if "forward" not in vars(child)]
        self._forward = forward
        self._watcher = _DropoutCalls(force=False)
        self._outputs: list[Any] = []
        self._spares: dict[int, Tensor] = {}
        self._depth = 0

    @property
    def found_dropout(self) -> bool:
        """Whether the first run met dropout with a rate above 0."""
        return self._watcher.seen

    def first(self) -> Tensor:
        """Run without dropout."""
        with _wrapped(self._children, self._record), self._watcher:
            return self._forward()

    def again(self) -> Tensor:
        """Run with dropout."""
        waiting = [self._spare(index) for index in range(len(self._outputs))]

        def replay(forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            return waiting.pop(0) if waiting else forward(*args, **kwargs)

        with _wrapped(self._children, replay), _DropoutCalls(force=True):
            return self._forward()

    def _spare(self, index: int) -> Any:
        """Give a copy of an output, since later layers may work in place. An untouched copy serves again."""
        output = self._outputs[index]
        if not isinstance(output, Tensor):
            return copy.deepcopy(output)
        if index not in self._spares or self._spares[index]._version:
            self._spares[index] = output.clone()
        return self._spares[index]

    def _record(self, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._depth += 1
        output = forward(*args, **kwargs)
        self._depth -= 1
        if self._depth == 0 and not self.found_dropout:
            self._outputs.append(copy.deepcopy(output))
        return output


class _DropoutCalls(TorchFunctionMode):
    """Notices dropout with a rate above 0, and can switch it on."""

    def __init__(self, *, force: bool) -> None:
        self.force = force
        self.seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _dropout_rate(func, args, kwargs) > 0:
            self.seen = True
            if self.force:
                kwargs = {**kwargs, "training": True}
        return func(*args, **kwargs)


def _dropout_rate(func: Any, args: Any, kwargs: Any) -> float:
    if func is functional.multi_head_attention_forward:
        return float(args[_ATTENTION_RATE_POSITION])
    return float(kwargs["p"]) if func in _DROPOUTS else 0.0


@contextmanager
def _wrapped(modules: list[nn.Module], wrapper: Callable[..., Any]) -> Iterator[None]:
    for module in modules:
        vars(module)["forward"] = partial(wrapper, module.forward)
    try:
        yield
    finally:
        for module in modules:
            del vars(module)["forward"]
