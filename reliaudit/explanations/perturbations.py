"""Changes that another camera might make, and that should change no explanation.

Each takes and returns a uint8 array of shape (height, width, 3).
"""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from reliaudit.arrays import Array, checked_number
from reliaudit.explanations.interfaces import Perturbation


@dataclass(kw_only=True)
class Brightness:
    """Multiply every value by ``factor``.

    Examples
    --------
    >>> Brightness(factor=1.5).apply(np.uint8([[[0, 100, 200]]])).tolist()
    [[[0, 150, 255]]]
    """

    factor: float = 1.15

    def __post_init__(self) -> None:
        checked_number("factor", self.factor, 0, 10)

    def apply(self, image: Array) -> Array:
        """Return the changed image."""
        return np.array(ImageEnhance.Brightness(Image.fromarray(image)).enhance(self.factor))


@dataclass(kw_only=True)
class Contrast:
    """Multiply every value's distance from the image's mean grey by ``factor``.

    Examples
    --------
    >>> Contrast(factor=2).apply(np.uint8([[[90] * 3, [110] * 3]]))[..., 0].tolist()
    [[80, 120]]
    """

    factor: float = 1.15

    def __post_init__(self) -> None:
        checked_number("factor", self.factor, 0, 10)

    def apply(self, image: Array) -> Array:
        """Return the changed image."""
        return np.array(ImageEnhance.Contrast(Image.fromarray(image)).enhance(self.factor))


@dataclass(kw_only=True)
class Gamma:
    """Turn every value v into 255 (v / 255) ** ``gamma``. A gamma above 1 darkens.

    Examples
    --------
    >>> Gamma(gamma=2).apply(np.uint8([[[0, 128, 255]]])).tolist()
    [[[0, 64, 255]]]
    """

    gamma: float = 1.15

    def __post_init__(self) -> None:
        checked_number("gamma", self.gamma, 0, 10)

    def apply(self, image: Array) -> Array:
        """Return the changed image."""
        changed: Array = np.rint(255 * (image / 255) ** self.gamma).astype(np.uint8)
        return changed


@dataclass(kw_only=True)
class Blur:
    """Blur with a Gaussian whose standard deviation is ``radius`` pixels.

    Examples
    --------
    >>> Blur().apply(np.full((4, 4, 3), 7, np.uint8)).max().item()
    7
    """

    radius: float = 1.0

    def __post_init__(self) -> None:
        checked_number("radius", self.radius, 0, 100)

    def apply(self, image: Array) -> Array:
        """Return the changed image."""
        return np.array(Image.fromarray(image).filter(ImageFilter.GaussianBlur(self.radius)))


@dataclass(kw_only=True)
class Jpeg:
    """Save as a JPEG of this ``quality``, from 1 to 100, and read it back.

    Examples
    --------
    >>> Jpeg(quality=30).apply(np.zeros((9, 5, 3), np.uint8)).shape
    (9, 5, 3)
    """

    quality: int = 70

    def __post_init__(self) -> None:
        checked_number("quality", self.quality, 1, 100, inclusive=True, whole=True)

    def apply(self, image: Array) -> Array:
        """Return the changed image."""
        file = io.BytesIO()
        Image.fromarray(image).save(file, "JPEG", quality=self.quality)
        return np.array(Image.open(file))


@dataclass(kw_only=True)
class HalfResolution:
    """Shrink each side to half and enlarge it again, bilinearly.

    Examples
    --------
    >>> HalfResolution().apply(np.uint8([[[0] * 3, [100] * 3]]))[..., 0].tolist()
    [[50, 50]]
    """

    def apply(self, image: Array) -> Array:
        """Return the changed image."""
        height, width = image.shape[:2]
        half = max(1, width // 2), max(1, height // 2)
        small = Image.fromarray(image).resize(half, Image.Resampling.BILINEAR)
        return np.array(small.resize((width, height), Image.Resampling.BILINEAR))


PERTURBATIONS: dict[str, Callable[[], Perturbation]] = {
    "brightness": Brightness,
    "contrast": Contrast,
    "gamma": Gamma,
    "blur": Blur,
    "jpeg": Jpeg,
    "half_resolution": HalfResolution,
}
