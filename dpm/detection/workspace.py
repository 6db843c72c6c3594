"""Making a block's features, and the memory to score them in, ready for all its models."""

from collections.abc import Mapping

import numpy as np

from dpm.detection.footprint import Footprint
from dpm.detection.matcher import Matcher
from dpm.detection.scales import Scale
from dpm.features.geometry import Level
from dpm.features.pyramid import Features
from dpm.features.rect import Rect, hull
from dpm.kernels.correlation import PRODUCTS, transform_tiles
from dpm.kernels.star import Responses, Workspace
from dpm.kernels.toom_cook import FILTER_SIZE, TILE_OUTPUTS
from dpm.kernels.vector import LANES

# A filter placed this far before a level still touches it.
_OVERHANG = FILTER_SIZE - 1


def workspace(features: Features, scale: Scale, areas: Mapping[Matcher, Footprint]) -> Workspace:
    _, windows, root_reads, spread, part_reads, _ = zip(*areas.values(), strict=True)
    root_planes = max(len(matcher.roots.in_padding) for matcher in areas)
    part_planes = max(len(matcher.parts.in_padding) for matcher in areas)
    parts = None
    if part_planes:
        parts = _responses(features, scale.parts, hull(part_reads), part_planes, "parts")
    roots = _responses(features, scale.roots, hull(root_reads), root_planes, "roots")
    parts = parts or roots

    array = features.scratch.array
    (rows, columns), (spread_rows, spread_columns) = hull(windows).shape, hull(spread).shape
    components = max(len(area.limits) for area in areas.values())
    return Workspace(
        roots,
        parts,
        array("products", PRODUCTS),
        array("half", (parts.values.shape[1], spread_columns, LANES)),
        array("spread", (part_planes, spread_rows, spread_columns, LANES)),
        array("lines", (LANES, max(spread_columns, roots.values.shape[2]) + LANES)),
        array("scores", (components, rows, columns + LANES)),
        array("best roots", (rows * columns, 3), np.int64),
        array("best scores", (rows * columns,)),
    )


def _responses(features: Features, level: Level, reads: Rect, planes: int, name: str) -> Responses:
    """Transform the tiles that give the responses at `reads`.

    Tiles wholly in the padding are left out. The grid is fixed to the level, so a response is
    rounded the same way however the level is divided.
    """
    _, rows, _, columns = features.geometry.cells(level)
    top, down = _tile_span(reads.top, reads.bottom, rows)
    left, across = _tile_span(reads.left, reads.right, columns)
    computed = Rect(top, top + down * TILE_OUTPUTS, left, left + across * TILE_OUTPUTS)
    scratch, extent = features.scratch, hull([reads, computed])
    # One scale's roots and the next one's parts read the same level.
    slot = ("tiles", level.cell, level.octave % 2)
    if features.derived.get(slot, (None,))[0] != (level, computed):
        cells, rect = features.cells(level, computed.grown(0, _OVERHANG))
        y, x = top - rect.top, left - rect.left
        features.derived[slot] = (
            (level, computed),
            transform_tiles(cells, y, x, down, across, scratch, slot),
        )
    tiles = features.derived[slot][1]
    values = scratch.array(("responses", name), (planes, *extent.shape, LANES))
    return Responses(tiles, computed, values, extent)


def _tile_span(start: int, stop: int, cells: int) -> tuple[int, int]:
    """Along one axis: the first tile's first cell, and the number of tiles."""
    first = (min(max(start, -_OVERHANG), cells - 1) + _OVERHANG) // TILE_OUTPUTS
    last = (min(max(stop - 1, -_OVERHANG), cells - 1) + _OVERHANG) // TILE_OUTPUTS
    return first * TILE_OUTPUTS - _OVERHANG, last - first + 1
