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
from reliaudit.explanations.perturbations import PERTURBATIONS as PERTURBATIONS
from reliaudit.explanations.perturbations import Blur, Brightness, Contrast, Gamma, HalfResolution, Jpeg
from reliaudit.explanations.similarity import STABILITY_METRICS as STABILITY_METRICS
from reliaudit.explanations.similarity import Ess, TopKOverlap
from reliaudit.explanations.stability import Stability, measure_stability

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
