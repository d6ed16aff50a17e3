"""Reading image files, with a clear message for any that cannot be used."""

import os
from pathlib import Path

from PIL import Image, ImageOps

from reliaudit import InputError, limits

SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


def read_image(path: str | os.PathLike[str]) -> Image.Image:
    """Read a file as 8-bit RGB, turned upright as its EXIF data says.

    Raises
    ------
    InputError
        If the file is missing, corrupt, past ``reliaudit.limits.IMAGE_PIXELS``, or has more than 8 bits a
        channel, which Pillow would clip to white.

    Examples
    --------
    >>> read_image("absent.png")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    reliaudit.errors.InputError: Cannot read the image absent.png: ...
    """
    try:
        with Image.open(Path(path), formats=_FORMATS) as image:
            limits.enforce(f"Pixels in {path}", image.width * image.height, limits.IMAGE_PIXELS, "Shrink it.")
            if image.mode.startswith(("I", "F")):
                raise InputError(
                    f"{path} has more than 8 bits a channel (mode {image.mode}). Save it as 8 bits with the "
                    "window that the model was trained on, or hand the model your own DataLoader."
                )
            return ImageOps.exif_transpose(image).convert("RGB")
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"Pixels in {path}: past the limit of {limits.IMAGE_PIXELS:,}. Shrink it.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read the image {path}: {error}. Replace or remove the file.") from None
