"""Synthetic lesions: coloured blots whose kind shows in their looks, as several devices would record them."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Look:
    red: float
    green: float
    blue: float
    radius: float
    raggedness: float
    blotches: float
    specks: float
    vessels: float


@dataclass(frozen=True)
class Device:
    size: tuple[int, int]  # height, width
    zoom: float = 1.0
    tint: Colour = (1.0, 1.0, 1.0)
    contrast: float = 1.0  # of the lesion against the skin
    uneven_light: float = 0.03
    blur: float = 0.0


LOOKS = {
    "BCC": Look(0.80, 0.50, 0.50, 0.52, 0.10, 0.10, 0.05, 0.80),
    "MEL": Look(0.30, 0.21, 0.22, 0.66, 0.24, 0.75, 0.05, 0.05),
    "NEV": Look(0.50, 0.31, 0.21, 0.46, 0.04, 0.05, 0.05, 0.00),
    "BK": Look(0.63, 0.50, 0.30, 0.60, 0.10, 0.10, 0.80, 0.00),
    "scaly": Look(0.86, 0.68, 0.60, 0.60, 0.26, 0.05, 0.60, 0.30),
    "vascular": Look(0.55, 0.13, 0.36, 0.40, 0.06, 0.30, 0.00, 0.20),
}
VIENNA = Device((48, 64), tint=(1.0, 0.96, 1.0))
QUEENSLAND = Device((48, 64), zoom=1.1, tint=(0.97, 0.98, 1.02))
DERMOSCOPE = Device((44, 64), tint=(0.98, 1.0, 0.97))
STUDIO_CAMERA = Device((44, 64), zoom=0.85, contrast=0.9, uneven_light=0.06)
PHONE = Device((64, 64), zoom=0.75, tint=(1.0, 0.93, 0.84), contrast=0.75, uneven_light=0.16, blur=0.8)
CLINIC_CAMERA = Device((56, 64), zoom=0.7, tint=(0.95, 0.97, 1.0), contrast=0.85, uneven_light=0.12, blur=0.5)

_PALEST, _DARKEST = np.array([0.93, 0.78, 0.70]), np.array([0.42, 0.29, 0.22])


def new_lesion(kind: str, rng: np.random.Generator) -> Look:
    """A lesion of ``kind`` that takes somewhat after another class, so that no model is always right."""
    own, other = (np.array(astuple(LOOKS[name])) for name in (kind, rng.choice(list(LOOKS)[:4])))
    return Look(*((own + rng.beta(1.0, 2.6) * (other - own)) * rng.normal(1, 0.05, len(own))))


def photograph(
    look: Look, device: Device, skin_type: int, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image]:
    """Return a picture of the lesion on skin of Fitzpatrick type 1 to 6, and the lesion's mask."""
    height, width = device.size
    y, x = (np.indices(device.size) - np.reshape([height / 2, width / 2], (2, 1, 1))) / (height / 2)
    shift_y, shift_x = rng.normal(0, 0.08, 2)
    angle = np.arctan2(y - shift_y, x - shift_x)
    ripple = sum(np.sin(waves * angle + rng.uniform(0, 2 * np.pi)) for waves in (2, 3, 5, 7)) / 2
    depth = look.radius * device.zoom * (1 + look.raggedness * ripple) - np.hypot(y - shift_y, x - shift_x)

    lesion = np.broadcast_to([look.red, look.green, look.blue], (height, width, 3))
    lesion = _blend(lesion, (0.20, 0.25, 0.40), look.blotches * (_noise(device, 8, rng) > 0.3))
    lesion = _blend(lesion, (0.97, 0.93, 0.78), look.specks * (_noise(device, 2, rng) > 0.8))
    lesion = _blend(lesion, (0.72, 0.08, 0.12), look.vessels * (abs(_noise(device, 7, rng)) < 0.15))
    skin = _PALEST + (skin_type - 1) / 5 * (_DARKEST - _PALEST) + 0.015 * _noise(device, 6, rng)[..., None]
    scene = _blend(skin, lesion, device.contrast * np.clip(0.5 + depth / 0.1, 0, 1))

    light = 1 + device.uneven_light * (rng.normal() + rng.normal() * x / 2 + rng.normal() * y / 2)
    scene = scene * light[..., None] * device.tint + rng.normal(0, 0.01, scene.shape)
    picture = Image.fromarray(np.clip(255 * scene, 0, 255).astype(np.uint8))
    return picture.filter(ImageFilter.GaussianBlur(device.blur)), Image.fromarray(depth > 0)


def _noise(device: Device, grain: float, rng: np.random.Generator) -> NDArray[Any]:
    """A smooth random field whose features are about ``grain`` pixels across."""
    coarse = rng.standard_normal([int(side / grain / device.zoom) + 1 for side in device.size], np.float32)
    return np.asarray(Image.fromarray(coarse).resize(device.size[::-1], Image.Resampling.BICUBIC))


def _blend(under: NDArray[Any], over: Colour | NDArray[Any], share: NDArray[Any]) -> NDArray[Any]:
    blended: NDArray[Any] = under + share[..., None] * (over - under)
    return blended
