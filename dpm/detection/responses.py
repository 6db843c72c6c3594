"""Filter responses over part of a level, padding included."""

from typing import NamedTuple

import numpy as np

from dpm.features.geometry import Level
from dpm.features.pyramid import Features, blank_cell
from dpm.features.rect import Rect
from dpm.kernels.correlation import Tiles, correlate, transform_filters, transform_tiles
from dpm.kernels.layout import fill_outside
from dpm.kernels.scratch import Scratch
from dpm.kernels.toom_cook import FILTER_SIZE, TILE_OUTPUTS
from dpm.kernels.vector import LANES

# A filter placed this far before a level still touches it.
_OVERHANG = FILTER_SIZE - 1


class Maps(NamedTuple):
    """One map for each of several filters."""

    values: np.ndarray
    """(planes, rows, columns, LANES): filter f is in plane f // LANES, lane f % LANES."""
    rect: Rect
    """Where the maps lie on their grid."""


class TiledCells(NamedTuple):
    """Features made ready for any model's filters."""

    tiles: Tiles
    placements: Rect
    """The top-left cells for which the tiles give a filter's response."""


def tile_cells(features: Features, level: Level, placements: Rect, name: str) -> TiledCells:
    """Transform the tiles that give the responses at `placements`, into a scratch buffer.

    Tiles wholly in the padding are left out. The grid is fixed to the level, so a response is
    rounded the same way however the level is divided.
    """
    _, rows, _, columns = features.geometry.cells(level)
    top, down = _tile_span(placements.top, placements.bottom, rows)
    left, across = _tile_span(placements.left, placements.right, columns)
    covered = Rect(top, top + down * TILE_OUTPUTS, left, left + across * TILE_OUTPUTS)
    values, rect = features.cells(level, covered.grown(0, _OVERHANG))
    y, x = top - rect.top, left - rect.left
    return TiledCells(transform_tiles(values, y, x, down, across, features.scratch, name), covered)


def _tile_span(start: int, stop: int, cells: int) -> tuple[int, int]:
    """Along one axis: the first tile's first cell, and the number of tiles."""
    first = (min(max(start, -_OVERHANG), cells - 1) + _OVERHANG) // TILE_OUTPUTS
    last = (min(max(stop - 1, -_OVERHANG), cells - 1) + _OVERHANG) // TILE_OUTPUTS
    return first * TILE_OUTPUTS - _OVERHANG, last - first + 1


class FilterBank:
    """Filters of 6 x 6 cells, transformed once. Channels that they lack get zero weights."""

    def __init__(self, filters: np.ndarray, channels: int) -> None:
        filters = np.pad(filters, [(0, 0)] * 3 + [(0, channels - filters.shape[3])])
        self._weights = transform_filters(filters)
        blank = filters.sum(axis=(1, 2)) @ blank_cell(channels)
        self._in_padding = np.pad(blank, (0, -len(blank) % LANES)).reshape(-1, LANES)

    def responses(self, cells: TiledCells, wanted: Rect, scratch: Scratch, name: str) -> Maps:
        """The responses at `wanted` and more, in the scratch buffer of that name."""
        rect = wanted | cells.placements
        values = scratch.array(name, (len(self._in_padding), *rect.shape, LANES))
        computed = cells.placements.within(rect)
        correlate(cells.tiles, self._weights, values, computed.top, computed.left, scratch)
        fill_outside(values, *computed, self._in_padding)
        return Maps(values, rect)
