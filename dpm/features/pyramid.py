"""The feature pyramid, computed window by window as it is asked for."""

from typing import NamedTuple

import numpy as np

from dpm.features.geometry import CELL, Level
from dpm.features.rect import Rect
from dpm.features.scaled import ScaledImages
from dpm.kernels.hog import HOG_CHANNELS, Gradients, cell_count, gradients, hog
from dpm.kernels.layout import fill_outside
from dpm.kernels.scratch import Scratch
from dpm.kernels.toom_cook import TILE_INPUTS

TRUNCATION = 31
"""The channel that is 1 in the padding, where all others are 0, and 0 inside the image."""
# Wide enough for any tile that touches the features.
_MARGIN = TILE_INPUTS - 1


def blank_cell(channels: int) -> np.ndarray:
    """The features of a cell in the padding."""
    return np.eye(1, channels, TRUNCATION, dtype=np.float32)[0]


_BLANK = blank_cell(HOG_CHANNELS)[None]


class CellMap(NamedTuple):
    """Some of a level's features, with a margin of padding around them."""

    values: np.ndarray
    """(rows, columns, channels) float32."""
    rect: Rect
    """Where `values` lies in its level."""


class Features:
    """The levels of one step of a pyramid, for one thread. They live in its scratch."""

    def __init__(self, images: ScaledImages, scratch: Scratch) -> None:
        self.images, self.geometry, self.scratch = images, images.geometry, scratch
        self._whole: dict[Level, CellMap] = {}
        self._edges: tuple[int, Rect, Gradients] | None = None

    def cells(self, level: Level, wanted: Rect) -> CellMap:
        """Features that are right within `wanted`, which must touch the level."""
        if level in self._whole:
            return self._whole[level]
        whole = self.geometry.cells(level)
        image = self.geometry.pixels(level.step, level.octave)
        wanted &= whole
        if 2 * wanted.area > whole.area:
            self._whole[level] = self._hog(level, image)
            return self._whole[level]
        # A feature depends on three cells, and on the pixels that vote for them.
        return self._hog(level, wanted.grown(0, 2).scaled(level.cell).grown(CELL, CELL) & image)

    def _hog(self, level: Level, crop: Rect) -> CellMap:
        # Two cell sizes of one image come one after the other, and share its gradients.
        if self._edges is None or self._edges[:2] != (level.octave, crop):
            pixels = self.images.window(level.octave, crop, self.scratch)
            self._edges = level.octave, crop, gradients(pixels, self.scratch)
        top, left = crop.top // level.cell, crop.left // level.cell
        rows, columns = (cell_count(side, level.cell) for side in crop.shape)
        inner = Rect(top, top + rows, left, left + columns)
        outer = inner.grown(_MARGIN, _MARGIN)
        values = self.scratch.array(
            ("cells", level.octave, level.cell), (*outer.shape, HOG_CHANNELS)
        )
        hog(self._edges[2], level.cell, values, _MARGIN, self.scratch)
        fill_outside(values[None], *inner.within(outer), _BLANK)
        return CellMap(values, outer)
