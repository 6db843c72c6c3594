"""The pixels that objects cover."""

from typing import NamedTuple

import numpy as np


class Cutout(NamedTuple):
    """An object's mask, held only for a rectangle that lies wholly inside the image."""

    left: int
    top: int
    pixels: np.ndarray
    """(rows, columns) bool. Either may be 0."""

    @classmethod
    def of(cls, mask: np.ndarray, left: int = 0, top: int = 0) -> "Cutout":
        """The tight crop of a mask whose own corner is at `left`, `top`. It is a copy."""
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        if not len(rows):
            return cls(0, 0, np.zeros((0, 0), bool))
        crop = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(left + int(columns[0]), top + int(rows[0]), crop.astype(bool, order="C"))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The rectangle, as half-open x1, y1, x2, y2."""
        rows, columns = self.pixels.shape
        return self.left, self.top, self.left + columns, self.top + rows

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rectangle's rows and columns in the image."""
        x1, y1, x2, y2 = self.box
        return slice(y1, y2), slice(x1, x2)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def full(self, width: int, height: int) -> np.ndarray:
        """(height, width) bool."""
        mask = np.zeros((height, width), bool)
        mask[self.slices] = self.pixels
        return mask


class Segmentation(NamedTuple):
    """The masks of one image."""

    objects: list[Cutout | None]
    """One for each box. None for an object that has no mask."""
    void: np.ndarray | None = None
    """(height, width) bool: the pixels that count as neither object nor background."""
