"""EXIF orientation: from an image's pixels as stored to the upright picture."""

import struct
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

_ORIENTATION_TAG = 0x0112


class Turn(NamedTuple):
    """Swap the axes, then mirror x, then mirror y, as Pillow's `method` does at once."""

    swap: bool
    mirror_x: bool
    mirror_y: bool
    method: Image.Transpose

    def size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The stored size as the upright one, or the other way round."""
        return size[::-1] if self.swap else size

    def points(self, points: np.ndarray, upright_size: tuple[int, int]) -> np.ndarray:
        """(..., 2) x and y."""
        points = points[..., ::-1] if self.swap else points
        return np.where([self.mirror_x, self.mirror_y], upright_size - points, points)

    def boxes(self, boxes: np.ndarray, upright_size: tuple[int, int]) -> np.ndarray:
        """(n, 4) x1, y1, x2, y2."""
        return np.sort(self.points(boxes.reshape(-1, 2, 2), upright_size), axis=1).reshape(-1, 4)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """(rows, columns) bool."""
        return np.array(Image.fromarray(mask).transpose(self.method).convert("L"), bool)


_TURNS = {
    2: Turn(False, True, False, Image.Transpose.FLIP_LEFT_RIGHT),
    3: Turn(False, True, True, Image.Transpose.ROTATE_180),
    4: Turn(False, False, True, Image.Transpose.FLIP_TOP_BOTTOM),
    5: Turn(True, False, False, Image.Transpose.TRANSPOSE),
    6: Turn(True, True, False, Image.Transpose.ROTATE_270),
    7: Turn(True, True, True, Image.Transpose.TRANSVERSE),
    8: Turn(True, False, True, Image.Transpose.ROTATE_90),
}


def pending_turn(image: Image.Image) -> Turn | None:
    """The turn that is still to be applied. Viewers ignore damaged EXIF too."""
    if image.format != "TIFF":  # Pillow turns these itself.
        with suppress(SyntaxError, ValueError, struct.error):
            # The base class's method, because PNG's decodes the whole picture.
            return _TURNS.get(Image.Image.getexif(image).get(_ORIENTATION_TAG, 1))
    return None
