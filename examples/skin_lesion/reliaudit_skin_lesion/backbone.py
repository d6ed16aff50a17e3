"""A timm backbone that gives three feature maps, cut into a frozen part and a trained part."""

from collections.abc import Collection, Iterable
from typing import Any

import timm
import torch
from timm.models import FeatureListNet
from torch import Tensor, nn

from reliaudit import InputError, unknown_name

LEVELS = 3


class Stages(nn.Module):
    """Runs its steps on the last of its inputs, and appends the maps that they give.

    With ``from_image`` that input is the image, which is not passed on. With no steps nothing changes.
    """

    def __init__(
        self, steps: Iterable[tuple[str, nn.Module]], taps: Collection[str], *, from_image: bool
    ) -> None:
        super().__init__()
        self.steps = nn.ModuleDict(dict(steps))
        self.taps = taps
        self.from_image = from_image

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        maps = [] if self.from_image and self.steps else list(inputs)
        current = inputs[-1]
        for name, step in self.steps.items():
            current = step(current)
            if name in self.taps:
                maps += [current] if isinstance(current, Tensor) else current
        return tuple(maps)


class Normalise(nn.Module):
    """Takes pixels between 0 and 1 to the scale that the backbone was pretrained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


def create(name: str, *, pretrained: bool, image_size: tuple[int, int]) -> Any:
    """Build the timm model that returns its last three maps: strides 8, 16 and 32 in a CNN."""
    config = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
    size: dict[str, Any] = {"img_size": image_size} if config and config.fixed_input_size else {}
    return timm.create_model(
        name, pretrained=pretrained, features_only=True, out_indices=(-3, -2, -1), **size
    )


def check_name(name: str) -> None:
    """Refuse a name that is neither in timm's list nor an ``hf-hub:`` or ``local-dir:`` address."""
    known = {*timm.list_models(), *timm.list_models(include_tags=True)}
    if ":" not in name and name not in known:
        raise unknown_name("timm backbone", name, sorted(known))


def cut(model: Any, frozen_levels: int) -> tuple[Stages, Stages]:
    """Split ``model`` after its first ``frozen_levels`` maps."""
    normalise = Normalise(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    steps: list[tuple[str, nn.Module]] = [("normalise", normalise)]
    if frozen_levels in (0, LEVELS):
        steps.append(("whole", model))
        taps = ["whole"]
        position = len(steps) if frozen_levels else 0
    elif isinstance(model, FeatureListNet):
        steps += model.items()
        taps = [name for name in model if name in model.return_layers]
        position = [name for name, _ in steps].index(taps[frozen_levels - 1]) + 1
    else:
        raise InputError(
            f"frozen_levels: {frozen_levels} needs a backbone whose stages timm lays out in a row, such as "
            f"a ResNet or ConvNeXt. Use 0 (train all) or {LEVELS} (freeze all) with this one."
        )
    frozen = Stages(steps[:position], taps, from_image=True).requires_grad_(False)
    return frozen, Stages(steps[position:], taps, from_image=position == 0)
