"""Correlation of many 6 x 6 filters with one feature map, by Toom-Cook's method.

The map is cut into overlapping tiles and transformed once for all filters. At each of a
transformed tile's points the work is then a matrix product, tiles by channels by filters,
which runs near the CPU's peak with filters across the lanes.

Responses are kept in planes of LANES filters: filter f is [f // LANES, y, x, f % LANES].
"""

from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel
from dpm.kernels.scratch import Scratch, aligned_zeros, round_up
from dpm.kernels.toom_cook import (
    FILTER_TRANSFORM,
    INPUT_FACTORS,
    OUTPUT_FACTORS,
    TILE_INPUTS,
    TILE_OUTPUTS,
)
from dpm.kernels.vector import (
    LANES,
    add_outer_product,
    has_wide_registers,
    linear_map,
    load,
    load_along,
    store_along,
    zeros,
)

# The sums of _BATCH tiles by _GROUP filters fill most of the registers.
_GROUP = 2 * LANES
_BATCH = 12 if has_wide_registers() else 6

_transform_inputs = linear_map(*INPUT_FACTORS)
_transform_outputs = linear_map(*OUTPUT_FACTORS)


class Tiles(NamedTuple):
    """A transformed feature map of `down` by `across` tiles."""

    values: np.ndarray
    down: int
    across: int


def transform_filters(filters: np.ndarray) -> np.ndarray:
    """Prepare (count, 6, 6, channels) filters for `correlate`."""
    count, _, _, channels = filters.shape
    padded = np.zeros((round_up(count, _GROUP), *filters.shape[1:]))
    padded[:count] = filters
    groups = padded.reshape(-1, _GROUP, FILTER_TRANSFORM.shape[1] ** 2, channels)
    out = aligned_zeros((len(groups), TILE_INPUTS, TILE_INPUTS, channels, _GROUP))
    matrix = np.kron(FILTER_TRANSFORM, FILTER_TRANSFORM)
    for group, target in zip(groups, out, strict=True):
        weights = group.transpose(1, 2, 0).reshape(matrix.shape[1], -1)
        target[...] = (matrix @ weights).reshape(target.shape)
    return out


def transform_tiles(
    cells: np.ndarray, top: int, left: int, down: int, across: int, scratch: Scratch, name: str
) -> Tiles:
    """Prepare the tiles of a (rows, columns, channels) map, the first at cell (top, left).

    They must lie wholly inside the map, and the channels be a multiple of LANES.
    """
    channels = cells.shape[2]
    batches = -(-down * across // _BATCH)
    values = scratch.array(name, (batches, TILE_INPUTS, TILE_INPUTS, _BATCH, channels))
    strip = scratch.array(
        "tile strip", (TILE_OUTPUTS * (across - 1) + TILE_INPUTS, TILE_INPUTS, LANES)
    )
    _transform_tiles(cells, top, left, down, across, strip, values)
    return Tiles(values, down, across)


def correlate(
    tiles: Tiles, filters: np.ndarray, out: np.ndarray, top: int, left: int, scratch: Scratch
) -> None:
    """Write the responses to `out`, (planes, rows, columns, LANES), from (top, left) on.

    Response (y, x) has the filter's top-left cell at (y, x) from the first tile's.
    """
    products = scratch.array("products", (_BATCH, TILE_INPUTS, TILE_INPUTS, _GROUP))
    _correlate(tiles.values, tiles.down, tiles.across, filters, products, out, top, left)


@kernel
def _transform_tiles(
    cells: np.ndarray,
    top: int,
    left: int,
    down: int,
    across: int,
    strip: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(down):
        y = top + row * TILE_OUTPUTS
        for channel in range(0, cells.shape[2], LANES):
            # Neighbouring tiles overlap, and share this vertical pass.
            for x in range(len(strip)):
                column = load_along(cells, (y, left + x, channel), 0, TILE_INPUTS)
                store_along(strip, (x, 0, 0), 1, _transform_inputs(column))
            for tile in range(across):
                batch, slot = divmod(row * across + tile, _BATCH)
                for i in range(TILE_INPUTS):
                    line = load_along(strip, (tile * TILE_OUTPUTS, i, 0), 0, TILE_INPUTS)
                    store_along(out, (batch, i, 0, slot, channel), 2, _transform_inputs(line))


@kernel
def _correlate(
    tiles: np.ndarray,
    down: int,
    across: int,
    filters: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
    top: int,
    left: int,
) -> None:
    # One group's weights stay in the second-level cache while the tiles stream past.
    for group in range(len(filters)):
        for batch in range(len(tiles)):
            for i in range(TILE_INPUTS):
                for j in range(TILE_INPUTS):
                    sums = zeros(_BATCH, _GROUP)
                    for channel in range(tiles.shape[4]):
                        weights = load(filters, (group, i, j, channel, 0), _GROUP)
                        sums = add_outer_product(tiles, (batch, i, j, 0, channel), 3, weights, sums)
                    store_along(products, (0, i, j, 0), 0, sums)

            for slot in range(min(_BATCH, down * across - batch * _BATCH)):
                row, column = divmod(batch * _BATCH + slot, across)
                y, x = top + row * TILE_OUTPUTS, left + column * TILE_OUTPUTS
                for plane in range(2 * group, min(2 * group + 2, len(out))):
                    lane = plane % 2 * LANES
                    for j in range(TILE_INPUTS):
                        line = load_along(products, (slot, 0, j, lane), 1, TILE_INPUTS)
                        store_along(products, (slot, 0, j, lane), 1, _transform_outputs(line))
                    for i in range(TILE_OUTPUTS):
                        line = load_along(products, (slot, i, 0, lane), 2, TILE_INPUTS)
                        store_along(out, (plane, y + i, x, 0), 2, _transform_outputs(line))
