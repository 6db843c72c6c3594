"""The shape of a pyramid, and the mappings between its cells and the image's pixels.

Cells are counted from a level's first real feature, so the padding around it has negative
coordinates. voc-release5 counts from the padding's corner instead.

An octave is a halving of the image's size, and it is divided into ten steps. A level is named by
its step within the octave and by its octave.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.features.hog import cell_count
from dpm.kernels.rect import Rect

CELL = 8
"""The side of a root's cell, in pixels of the scaled image."""
LEVELS_PER_OCTAVE = 10
STEP_RATIO = 2 ** (1 / LEVELS_PER_OCTAVE)
# The pyramid ends where the image's shorter side falls below this many pixels.
_SMALLEST_SIDE = 5 * CELL


class Level(NamedTuple):
    """A level has `cell`-pixel cells, on the image shrunk by `step` steps and `octave` halvings."""

    step: int
    octave: int
    """It is negative for an enlarged image."""
    cell: int


class Geometry(NamedTuple):
    """The sizes of all levels, for one size of image."""

    height: int
    width: int

    def octaves(self, step: int) -> int:
        """Count the octaves, from 0 on, that the pyramid has at this step."""
        span = math.log(min(self.height, self.width) / _SMALLEST_SIDE) / math.log(STEP_RATIO)
        return max(1, (math.floor(span) - step) // LEVELS_PER_OCTAVE + 1)

    @lru_cache(maxsize=4096)  # noqa: B019 (the instances are two integers, compared by value)
    def pixels(self, step: int, octave: int) -> Rect:
        """Give the extent of a scaled image. Each coarser octave halves the one before it."""
        if octave > 0:
            (height, width), factor = self.pixels(step, octave - 1).shape, 0.5
        else:
            (height, width), factor = (self.height, self.width), self._factor(step, octave)
        return Rect(0, math.floor(height * factor + 0.5), 0, math.floor(width * factor + 0.5))

    @lru_cache(maxsize=4096)  # noqa: B019
    def cells(self, level: Level) -> Rect:
        """Give the extent of a level's features."""
        height, width = self.pixels(level.step, level.octave).shape
        return Rect(0, cell_count(height, level.cell), 0, cell_count(width, level.cell))

    @lru_cache(maxsize=4096)  # noqa: B019
    def cell_size(self, level: Level) -> float:
        """Give the side of a cell in the image's pixels, leaving aside the rounding of sizes."""
        return level.cell / self._factor(level.step, level.octave)

    def _factor(self, step: int, octave: int) -> float:
        return 2.0**-octave / STEP_RATIO**step


def cells_to_pixels(
    corner: np.ndarray, extent: np.ndarray, cell_size: np.ndarray | float
) -> np.ndarray:
    """Give the (..., 4) pixel boxes of filters from their top-left cells and (columns, rows)."""
    # HOG drops the outer ring of cells, so feature 0 describes the second one.
    start = (corner + 1) * cell_size
    return np.concatenate([start, start + extent * cell_size], axis=-1)


def pixels_to_cells(point: np.ndarray, cell_size: float) -> np.ndarray:
    """Give the cell coordinates of a pixel position, without rounding them."""
    return point / cell_size - 1
