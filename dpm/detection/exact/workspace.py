"""Preparing a block's features and working memory once, for all the models that score it."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from dpm.detection.exact.matcher import Matcher
from dpm.detection.scales import Scale
from dpm.features.geometry import Level
from dpm.features.pyramid import Features
from dpm.kernels.exact.correlation import Tiles, room_for_tiles
from dpm.kernels.exact.star import Responses, ValidRegion, Workspace
from dpm.kernels.exact.toom_cook import FILTER_SIZE, TILE_OUTPUTS
from dpm.kernels.rect import Rect, hull
from dpm.kernels.simd.vector import LANES

# A filter that starts this many cells above or left of a level still touches it.
_OVERHANG = FILTER_SIZE - 1


def workspace(
    features: Features, scale: Scale, regions: Mapping[Matcher, ValidRegion]
) -> Workspace:
    """Return the tiles and the memory that serve the valid regions of all these models."""
    _, *rects, _ = zip(*regions.values(), strict=True)
    windows, root_reads, spread, part_reads = map(hull, rects)
    components, root_planes, part_planes = map(max, zip(*(m.sizes for m in regions), strict=True))
    shared = len(regions) > 1
    if part_planes:
        parts = room_for_responses(features, scale.parts, part_reads, part_planes, shared, "parts")
    roots = room_for_responses(features, scale.roots, root_reads, root_planes, shared, "roots")
    if not part_planes:
        parts = roots._replace(tiles=roots.tiles._replace(down=0))

    array, (rows, columns), spread_shape = features.scratch.array, windows.shape, spread.shape
    return Workspace(
        roots,
        parts,
        array("half", (parts.values.shape[1], spread_shape[1], LANES)),
        array("spread", (part_planes, *spread_shape, LANES)),
        array("scores", (components, rows, columns + LANES)),
        array("best roots", (rows * columns, 3), np.int64),
        array("best scores", (rows * columns,)),
    )


def room_for_responses(
    features: Features, level: Level, reads: Rect, planes: int, shared: bool, name: str
) -> Responses:
    """Cut into tiles the features that filters placed in `reads` need, and allot their responses.

    `planes` counts groups of LANES filters, and `shared` says that several models will use the
    tiles. The memory is kept in the scratch under `name`.
    """
    down, across, computed, inputs, extent = _tiling(features.geometry.cells(level), reads)
    cells, rect = features.cells(level, inputs)
    array = features.scratch.array
    room = array(name, room_for_tiles(down * across, features.extractor.channels, shared))
    tiles = Tiles(cells, inputs.top - rect.top, inputs.left - rect.left, down, across, room)
    return Responses(tiles, computed, array((name, "out"), (planes, *extent.shape, LANES)), extent)


@lru_cache(maxsize=2048)
def _tiling(level: Rect, reads: Rect) -> tuple[int, int, Rect, Rect, Rect]:
    """Choose the tiles that give the responses at `reads`.

    The results are the numbers of tiles down and across, the placements that they give, the cells
    that they read, and the rectangle around those placements and `reads`.

    Tiles wholly in the padding are left out. The grid is fixed to the level, so a response is
    rounded the same way however the level is divided.
    """
    top, down = _tile_span(reads.top, reads.bottom, level.bottom)
    left, across = _tile_span(reads.left, reads.right, level.right)
    computed = Rect(top, top + down * TILE_OUTPUTS, left, left + across * TILE_OUTPUTS)
    return down, across, computed, computed.grown(0, _OVERHANG), hull((reads, computed))


def _tile_span(start: int, stop: int, cells: int) -> tuple[int, int]:
    """Return the first tile's first cell, and the number of tiles, along one axis."""
    first = (min(max(start, -_OVERHANG), cells - 1) + _OVERHANG) // TILE_OUTPUTS
    last = (min(max(stop - 1, -_OVERHANG), cells - 1) + _OVERHANG) // TILE_OUTPUTS
    return first * TILE_OUTPUTS - _OVERHANG, last - first + 1
