"""The turns and flips that take pixels as they are stored to the upright picture."""

import struct
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

_ORIENTATION_TAG = 0x0112


class Turn(NamedTuple):
    """A swap of the axes, then a flip of x, then one of y. Pillow's `method` does all three."""

    swap: bool
    mirror_x: bool
    mirror_y: bool
    method: Image.Transpose

    def size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Convert a stored width and height to the upright ones, or the other way round."""
        return size[::-1] if self.swap else size

    def points(self, points: np.ndarray, upright_size: tuple[int, int]) -> np.ndarray:
        """Move (..., 2) points, x then y, to their places in the upright picture."""
        points = points[..., ::-1] if self.swap else points
        return np.where([self.mirror_x, self.mirror_y], upright_size - points, points)

    def boxes(self, boxes: np.ndarray, upright_size: tuple[int, int]) -> np.ndarray:
        """Move (n, 4) boxes, x1, y1, x2, y2, to their places in the upright picture."""
        return np.sort(self.points(boxes.reshape(-1, 2, 2), upright_size), axis=1).reshape(-1, 4)

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Turn a uint8 image, grey or RGB, upright."""
        return np.asarray(Image.fromarray(pixels).transpose(self.method))

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """Turn a (rows, columns) bool mask upright."""
        return self.pixels(mask.astype(np.uint8)).astype(bool)


TURNS = {
    2: Turn(False, True, False, Image.Transpose.FLIP_LEFT_RIGHT),
    3: Turn(False, True, True, Image.Transpose.ROTATE_180),
    4: Turn(False, False, True, Image.Transpose.FLIP_TOP_BOTTOM),
    5: Turn(True, False, False, Image.Transpose.TRANSPOSE),
    6: Turn(True, True, False, Image.Transpose.ROTATE_270),
    7: Turn(True, True, True, Image.Transpose.TRANSVERSE),
    8: Turn(True, False, True, Image.Transpose.ROTATE_90),
}
"""The turn for each value of the orientation tag of EXIF and TIFF."""


def pending_turn(image: Image.Image) -> Turn | None:
    """Return the turn that a Pillow image still needs. Like viewers, we ignore damaged EXIF."""
    if image.format != "TIFF":  # Pillow turns these itself.
        with suppress(SyntaxError, ValueError, struct.error):
            # PNG's own `getexif` would decode the whole picture.
            return TURNS.get(Image.Image.getexif(image).get(_ORIENTATION_TAG, 1))
    return None


def matrix_turn(matrix: np.ndarray) -> Turn | None:
    """Return the turn nearest to a video's 3 × 3 display matrix.

    FFmpeg's matrix shows the stored point (x, y) at (ax + cy, bx + dy).
    """
    (a, b), (c, d) = matrix[:2, :2].tolist()
    steps = (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
    return next((turn for turn in TURNS.values() if turn[:3] == steps), None)
