"""Keeping the bytes of one scale's roots, since the next coarser scale's parts read that level."""

from weakref import WeakKeyDictionary

import numpy as np

from dpm.features.geometry import Level
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.kernels.quantised.cells import MARGIN, ByteCells
from dpm.kernels.rect import Rect

# One thread searches the small levels of a step in turn, and the latest stays in its scratch.
_latest: WeakKeyDictionary[Features, tuple[Level, Rect, ByteCells]] = WeakKeyDictionary()
# A large level is put together from its blocks, with a map of the cells that have arrived.
_large: WeakKeyDictionary[ScaledImages, dict[Level, tuple[ByteCells, np.ndarray]]]
_large = WeakKeyDictionary()


def remember(features: Features, level: Level, rect: Rect, cells: ByteCells, whole: bool) -> None:
    """Note the bytes of a rectangle of a level. `whole` says that all of it is being searched."""
    _latest[features] = level, rect, cells
    extent, channels = features.geometry.cells(level), cells.channels
    if whole and rect != extent:
        levels = _large.setdefault(features.images, {})
        if level not in levels:
            rows, columns = extent.grown(MARGIN, MARGIN).shape
            blank = ByteCells(
                np.zeros((rows, columns * channels), np.uint8), channels, -MARGIN, -MARGIN
            )
            levels.setdefault(level, (blank, np.zeros(extent.shape, bool)))
        kept, arrived = levels[level]
        _view(kept, rect)[...] = _view(cells, rect)
        arrived[rect.slices] = True


def recalled(features: Features, level: Level, rect: Rect) -> ByteCells | None:
    """Give bytes that include this rectangle of a level, if all of it has been remembered."""
    if (latest := _latest.get(features)) and latest[0] == level and latest[1] & rect == rect:
        return latest[2]
    if (large := _large.get(features.images, {}).get(level)) and large[1][rect.slices].all():
        return large[0]
    return None


def _view(cells: ByteCells, rect: Rect) -> np.ndarray:
    by_cell = cells.values.reshape(len(cells.values), -1, cells.channels)
    return by_cell[rect.within(Rect(cells.top, 0, cells.left, 0)).slices]
