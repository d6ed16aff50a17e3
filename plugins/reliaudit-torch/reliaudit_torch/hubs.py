"""What timm and Hugging Face models say about their own classes and preprocessing."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias, cast

from PIL import Image
from torch import Tensor, nn

from reliaudit import InputError

Transform: TypeAlias = Callable[[Image.Image], Tensor]


def is_timm(model: nn.Module) -> bool:
    """Tell whether timm built the model."""
    return isinstance(getattr(model, "pretrained_cfg", None), dict)


def is_huggingface(model: nn.Module) -> bool:
    """Tell whether transformers built the model."""
    return hasattr(getattr(model, "config", None), "id2label")


def own_classes(model: nn.Module) -> list[str] | None:
    """Give the names of the model's outputs in their order, if it carries any."""
    if (names := getattr(model, "classes", None)) is not None:
        return [str(name) for name in names]
    if is_huggingface(model):
        by_index = model.config.id2label  # type: ignore[union-attr]
        names = [str(by_index[index]) for index in sorted(by_index)]  # type: ignore[index,arg-type]
        return None if names[0] == "LABEL_0" else _distinct(names)
    return _timm_classes(model) if is_timm(model) else None


def own_transform(model: nn.Module) -> Transform | None:
    """Give the preprocessing that the model was published with, if it was."""
    if is_timm(model):
        from timm.data.config import resolve_model_data_config
        from timm.data.transforms_factory import create_transform

        return cast(Transform, create_transform(**resolve_model_data_config(model)))  # type: ignore[no-untyped-call]
    if is_huggingface(model) and model.name_or_path:
        from transformers import AutoImageProcessor

        try:
            processor = AutoImageProcessor.from_pretrained(model.name_or_path)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load the image processor of {model.name_or_path}, so give a transform: {error}"
            ) from None
        return lambda image: processor(image, return_tensors="pt")["pixel_values"][0]
    return None


def _timm_classes(model: nn.Module) -> list[str] | None:
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    names = cast(dict[str, list[str]], model.pretrained_cfg).get("label_names")
    if names and len(names) == getattr(model, "num_classes", None):
        return _distinct(list(names))
    subset = infer_imagenet_subset(model)
    return list(ImageNetInfo(subset).label_names()) if subset else None  # type: ignore[no-untyped-call]


def _distinct(names: list[str]) -> list[str]:
    """Tell repeated names apart by their index: ImageNet has two classes called crane."""
    counts = Counter(name.casefold() for name in names)
    return [f"{name} ({index})" if counts[name.casefold()] > 1 else name for index, name in enumerate(names)]
