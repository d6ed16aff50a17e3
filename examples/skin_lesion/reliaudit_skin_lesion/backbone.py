"""A timm or Hugging Face backbone that gives three feature maps, cut into a frozen and a trained part."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import timm
import torch
from timm.models import FeatureListNet
from torch import Tensor, nn

from reliaudit import InputError, unknown_name
from reliaudit_skin_lesion.huggingface import HuggingFaceMaps
from reliaudit_skin_lesion.settings import LEVELS, Model

_TIMM_ADDRESSES = ("hf-hub:", "hf_hub:", "local-dir:")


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

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


@dataclass(frozen=True)
class Backbone:
    """A model that gives three maps, and what it takes to use it."""

    model: nn.Module
    normalise: Normalise
    channels: Sequence[int]
    channels_first: bool = True


def create(settings: Model, *, pretrained: bool) -> Backbone:
    """Build the backbone. Its last three maps, the default, have strides 8, 16 and 32 in a CNN."""
    name, stages = settings.backbone, settings.stages or (-3, -2, -1)
    if _is_huggingface(name):
        maps = HuggingFaceMaps(name, stages, pretrained=pretrained)
        return Backbone(maps, Normalise(maps.mean, maps.std), maps.channels)
    config = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
    size: dict[str, Any] = {"img_size": settings.image_size} if config and config.fixed_input_size else {}
    model: Any = timm.create_model(
        name, pretrained=pretrained, features_only=True, out_indices=stages, **size
    )
    return Backbone(
        model,
        Normalise(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
        model.feature_info.channels(),
        channels_first=getattr(model, "output_fmt", "NCHW") == "NCHW",
    )


def check_name(name: str) -> None:
    """Refuse a name that is neither in timm's list nor an address."""
    known = {*timm.list_models(), *timm.list_models(include_tags=True)}
    if not (name in known or name.startswith(_TIMM_ADDRESSES) or _is_huggingface(name)):
        raise unknown_name("timm backbone", name, sorted(known))


def _is_huggingface(name: str) -> bool:
    """Tell ``owner/model`` and a folder's path from timm's names."""
    return ("/" in name or os.sep in name) and not name.startswith(_TIMM_ADDRESSES)


def cut(backbone: Backbone, frozen_levels: int) -> tuple[Stages, Stages]:
    """Split the backbone after its first ``frozen_levels`` maps."""
    model = backbone.model
    steps: list[tuple[str, nn.Module]] = [("normalise", backbone.normalise)]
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
