"""The feature pyramid, computed window by window as it is asked for."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dpm.features.extractor import Extractor
from dpm.features.geometry import CELL, Geometry, Level, cells_to_pixels
from dpm.features.patch_maps import PatchMaps
from dpm.features.scaled import ScaledImages
from dpm.kernels.exact.toom_cook import TILE_INPUTS
from dpm.kernels.features.hog import cell_count
from dpm.kernels.layout import fill_between
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from dpm.structures.boxes import centres

# The padding is wide enough for any tile of the correlation that touches the features.
_MARGIN = TILE_INPUTS - 1


class CellMap(NamedTuple):
    """Some of a level's features, with a margin of padding around them."""

    values: np.ndarray
    """(rows, columns, channels) float32."""
    rect: Rect
    """Where `values` lies in its level."""


class _Pixels(NamedTuple):
    """The extractor's work on a crop of one scaled image, which all cell sizes reuse."""

    octave: int
    crop: Rect
    prepared: Any


class Features:
    """The levels of one step of a pyramid. They live in the scratch memory of one thread.

    `maps` are the extractor's `patch_maps` of the picture.
    """

    def __init__(
        self,
        images: ScaledImages,
        extractor: Extractor,
        scratch: Scratch,
        maps: PatchMaps | None = None,
    ) -> None:
        assert maps or not extractor.learned, "learned features need the picture's maps"
        self._maps = maps
        self.images, self.geometry = images, images.geometry
        self.extractor, self.scratch = extractor, scratch
        self.latest: dict[Level, CellMap] = {}
        """What `cells` last returned for each level."""
        self._complete: set[Level] = set()
        self._pixels: _Pixels | None = None

    def cells(self, level: Level, wanted: Rect | None = None, padded: bool = True) -> CellMap:
        """Give a level's features, at least in the cells `wanted`, and by default in all.

        `wanted` must touch the level. If no call needs the padding, all may turn `padded` off.
        """
        if level not in self._complete:
            crop, inner, outer = _window(self.geometry, level, wanted or self.geometry.cells(level))
            if crop == self.geometry.pixels(level.step, level.octave):
                self._complete.add(level)
            values = self._compute(level, self._read(level.octave, crop), outer)
            if padded:
                fill_between(values[None], outer, outer, inner, self.extractor.padding_cell[None])
            self.latest[level] = CellMap(values, outer)
        return self.latest[level]

    def whole(self, level: Level) -> np.ndarray:
        """Give a view of all of a level's features, without padding. It may have no cells."""
        if not (extent := self.geometry.cells(level)).area:
            return np.empty((*np.maximum(extent.shape, 0), self.extractor.channels), np.float32)
        values, rect = self.cells(level)
        return values[extent.within(rect).slices]

    def _read(self, octave: int, crop: Rect) -> _Pixels:
        if self._pixels is None or self._pixels[:2] != (octave, crop):
            image = self.images.window(octave, crop, self.scratch)
            self._pixels = _Pixels(octave, crop, self.extractor.prepare(image, self.scratch))
        return self._pixels

    def _compute(self, level: Level, pixels: _Pixels, outer: Rect) -> np.ndarray:
        values = self.scratch.array(("cells", *level[1:]), (*outer.shape, self.extractor.channels))
        self.extractor.compute(pixels.prepared, level.cell, values, _MARGIN, self.scratch)
        if self._maps:
            size = self.geometry.cell_size(level)
            first = cells_to_pixels(np.array([outer.left, outer.top]), np.ones(2), size)
            self._maps.paint(values, _MARGIN, centres(first), size)
        return values


def at_own_size(
    pixels: np.ndarray, extractor: Extractor, scratch: Scratch, maps: PatchMaps | None = None
) -> Features:
    """Give the features of an unscaled (height, width, 3) uint8 picture, at Level(0, 0, cell)."""
    images = ScaledImages(pixels, Geometry(*pixels.shape[:2]), 0, shared=False)
    return Features(images, extractor, scratch, maps)


@lru_cache(maxsize=2048)
def _window(geometry: Geometry, level: Level, wanted: Rect) -> tuple[Rect, Rect, Rect]:
    """Give the pixels to read, the cells that they yield, and those cells with their margin."""
    whole, crop = geometry.cells(level), geometry.pixels(level.step, level.octave)
    wanted &= whole
    if 2 * wanted.area <= whole.area:
        # A feature depends on three cells, and on the pixels that vote for them.
        crop &= wanted.grown(0, 2).scaled(level.cell).grown(CELL, CELL)
    top, left = crop.top // level.cell, crop.left // level.cell
    rows, columns = (cell_count(side, level.cell) for side in crop.shape)
    inner = Rect(top, top + rows, left, left + columns)
    return crop, inner, inner.grown(_MARGIN, _MARGIN)
