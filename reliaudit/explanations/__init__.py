"""Do a model's attribution maps hold still under harmless changes to the image? On plain arrays."""

from reliaudit.explanations.gallery import GalleryCase
from reliaudit.explanations.interfaces import (
    Explainable,
    Explainer,
    ImageModel,
    Perturbation,
    StabilityMetric,
)
from reliaudit.explanations.maps import mask_relevance
from reliaudit.explanations.perturbations import Blur, Brightness, Contrast, Gamma, HalfResolution, Jpeg
from reliaudit.explanations.similarity import Ess, TopKOverlap
from reliaudit.explanations.stability import Stability, measure_stability

PERTURBATIONS = {
    "brightness": "reliaudit.explanations.perturbations:Brightness",
    "contrast": "reliaudit.explanations.perturbations:Contrast",
    "gamma": "reliaudit.explanations.perturbations:Gamma",
    "blur": "reliaudit.explanations.perturbations:Blur",
    "jpeg": "reliaudit.explanations.perturbations:Jpeg",
    "half_resolution": "reliaudit.explanations.perturbations:HalfResolution",
}
STABILITY_METRICS = {
    "ess": "reliaudit.explanations.similarity:Ess",
    "top_k_overlap": "reliaudit.explanations.similarity:TopKOverlap",
}

__all__ = [
    "Blur",
    "Brightness",
    "Contrast",
    "Ess",
    "Explainable",
    "Explainer",
    "GalleryCase",
    "Gamma",
    "HalfResolution",
    "ImageModel",
    "Jpeg",
    "Perturbation",
    "Stability",
    "StabilityMetric",
    "TopKOverlap",
    "mask_relevance",
    "measure_stability",
]
