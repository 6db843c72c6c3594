"""Images as upright 8-bit RGB arrays."""

from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dpm.errors import DpmError

ImageLike = str | PathLike[str] | Image.Image | np.ndarray

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png"})


def read_image(path: Path) -> np.ndarray:
    """(height, width, 3) uint8."""
    try:
        with Image.open(path) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except OSError as error:
        raise DpmError(f"{path}: cannot read the image: {error}") from error


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height."""
    height, width = read_image(path).shape[:2]
    return width, height


def as_rgb(image: ImageLike) -> np.ndarray:
    """(height, width, 3) uint8, from a path, a Pillow image or an array."""
    if isinstance(image, str | PathLike):
        return read_image(Path(image))
    return np.asarray(image)
