"""Resizing, padding and augmenting one picture."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from reliaudit_skin_lesion.settings import Augmentation

_PADDING = (124, 116, 104)  # ImageNet's mean colour, which a backbone sees as about zero


def box(picture: Image.Image, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Where the picture lies in a frame of ``size`` (height, width): left, top, right, bottom."""
    height, width = size
    scale = min(width / picture.width, height / picture.height)
    inner_width, inner_height = (max(1, round(side * scale)) for side in picture.size)
    left, top = (width - inner_width) // 2, (height - inner_height) // 2
    return left, top, left + inner_width, top + inner_height


def fill(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resize the picture to cover ``size``, and keep its middle."""
    return ImageOps.fit(picture, size[::-1], Image.Resampling.BICUBIC)


def fit(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resize the picture to lie within ``size``, keeping its aspect ratio."""
    left, top, right, bottom = box(picture, size)
    return picture.resize((right - left, bottom - top), Image.Resampling.BICUBIC)


def pad(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Centre a picture that has been through `fit` in a frame of ``size``."""
    frame = Image.new("RGB", size[::-1], _PADDING)
    frame.paste(picture, box(picture, size)[:2])
    return frame


def padded_mask(mask: Image.Image, picture: Image.Image, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Align a lesion mask of any resolution with what `pad` makes of its picture."""
    frame = Image.new("L", size[::-1])
    frame.paste(mask.convert("L").resize(picture.size, Image.Resampling.BILINEAR), box(picture, size)[:2])
    grey = np.asarray(frame)
    return np.asarray(grey > grey.max() / 2)  # whether the lesion is drawn as 1 or as 255


def augment(
    picture: Image.Image, size: tuple[int, int], settings: Augmentation, rng: np.random.Generator
) -> Image.Image:
    """Change the picture at random and pad it. Tones change first, so that the padding keeps its colour."""
    brightness, contrast, gamma = 1 + rng.uniform(-settings.tone, settings.tone, 3)
    picture = ImageEnhance.Brightness(picture).enhance(brightness)
    picture = ImageEnhance.Contrast(picture).enhance(contrast)
    picture = picture.point(3 * np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(int).tolist())
    if rng.random() < settings.degrade:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.1, 1.0) * max(size) / 224))
    if rng.random() < settings.degrade:
        scale = rng.uniform(0.5, 1.0)
        small = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
        picture = picture.resize(small).resize(picture.size)
    if rng.random() < settings.degrade:
        compressed = io.BytesIO()
        picture.save(compressed, "JPEG", quality=int(rng.integers(60, 96)))
        picture = Image.open(compressed)
    if rng.random() < 0.5:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if settings.vertical_flip and rng.random() < 0.5:
        picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    angle = rng.uniform(-settings.rotation, settings.rotation)
    picture = pad(picture, size).rotate(angle, Image.Resampling.BILINEAR, fillcolor=_PADDING)
    if settings.crop:
        # The mean of two draws favours the middle, where the lesion is.
        top, left = np.rint(rng.random((2, 2)).mean(axis=0) * (np.array(size) - settings.crop))
        picture = picture.crop((left, top, left + settings.crop, top + settings.crop))
    return picture
