"""A backbone from Hugging Face's transformers, such as DINOv2."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from reliaudit import InputError


class HuggingFaceMaps(nn.Module):
    """Gives the maps after ``stages`` of the model that has ``name`` on the hub, or lies in that folder."""

    def __init__(self, name: str, stages: Sequence[int], *, pretrained: bool) -> None:
        super().__init__()
        import transformers  # slow, and a timm backbone does without

        library: Any = transformers
        config = library.AutoConfig.from_pretrained(name, out_indices=list(stages))
        if type(config) not in library.MODEL_FOR_BACKBONE_MAPPING:
            raise InputError(
                f"transformers gives no feature maps of {name}, a {config.model_type} model. "
                "Take one that its AutoBackbone knows, such as DINOv2, ConvNeXt, ResNet or Swin."
            )
        # Not AutoBackbone itself, which asks the hub first, and so reads no folder and nothing offline.
        kind = library.MODEL_FOR_BACKBONE_MAPPING[type(config)]
        library.logging.disable_progress_bar()  # each job's bar would break into the run's own display
        self.model = kind.from_pretrained(name, config=config).float() if pretrained else kind(config)
        if config.model_type.startswith("dinov2"):  # it would run the blocks after the last map for nothing
            del self.model.encoder.layer[self.model.stage_names.index(self.model.out_features[-1]) :]
        preprocessing = library.ImageProcessingMixin.get_image_processor_dict(name)[0]
        self.mean, self.std = preprocessing["image_mean"], preprocessing["image_std"]
        self.channels: list[int] = self.model.channels

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.model(images).feature_maps)
