"""Audit any PyTorch, timm or Hugging Face classifier with reliaudit."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reliaudit_torch.classifier import TorchClassifier
    from reliaudit_torch.devices import autocast, best_device, has_fast_bfloat16, seeded
    from reliaudit_torch.explained import TorchModel, explainable
    from reliaudit_torch.folders import ImageFolder
    from reliaudit_torch.grad_cam import GradCamPlusPlus
    from reliaudit_torch.images import read_image
    from reliaudit_torch.inference import predict
    from reliaudit_torch.integrated_gradients import IntegratedGradients
    from reliaudit_torch.published import HuggingFaceClassifier, TimmClassifier

__all__ = [
    "GradCamPlusPlus",
    "HuggingFaceClassifier",
    "ImageFolder",
    "IntegratedGradients",
    "TimmClassifier",
    "TorchClassifier",
    "TorchModel",
    "autocast",
    "best_device",
    "explainable",
    "has_fast_bfloat16",
    "predict",
    "read_image",
    "seeded",
]

# Imported on first use, so that reliaudit can list this plugin without waiting for torch.
_MODULES = {
    "GradCamPlusPlus": "grad_cam",
    "HuggingFaceClassifier": "published",
    "ImageFolder": "folders",
    "IntegratedGradients": "integrated_gradients",
    "TimmClassifier": "published",
    "TorchClassifier": "classifier",
    "TorchModel": "explained",
    "autocast": "devices",
    "best_device": "devices",
    "explainable": "explained",
    "has_fast_bfloat16": "devices",
    "predict": "inference",
    "read_image": "images",
    "seeded": "devices",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
