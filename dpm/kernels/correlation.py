"""Correlation of many 6 x 6 filters with one feature map, by Toom-Cook's method.

The map is cut into overlapping tiles and transformed once for all filters. At each of a
transformed tile's points the work is then a matrix product, tiles by channels by filters,
which runs near the CPU's peak with filters across the lanes.

Responses are kept in planes of LANES filters: filter f is [f // LANES, y, x, f % LANES].
"""

from collections.abc import Callable, Hashable
from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.blas import one_blas_thread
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
    ending_in,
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

PRODUCTS = (_BATCH, TILE_INPUTS, TILE_INPUTS, _GROUP)
_OVERLAP = TILE_INPUTS - TILE_OUTPUTS

_transform_inputs = linear_map(*INPUT_FACTORS)
_transform_outputs = linear_map(*OUTPUT_FACTORS)


class Tiles(NamedTuple):
    """A transformed feature map of `down` by `across` tiles."""

    values: np.ndarray
    down: int
    across: int


@one_blas_thread()
def transform_filters(filters: np.ndarray) -> np.ndarray:
    """Prepare (count, 6, 6, channels) filters for a `correlator`."""
    count, _, _, channels = filters.shape
    padded = np.zeros((round_up(count, _GROUP), *filters.shape[1:]))
    padded[:count] = filters
    groups = padded.reshape(len(padded) // _GROUP, _GROUP, FILTER_TRANSFORM.shape[1] ** 2, channels)
    out = aligned_zeros((len(groups), TILE_INPUTS, TILE_INPUTS, channels, _GROUP))
    matrix = np.kron(FILTER_TRANSFORM, FILTER_TRANSFORM)
    for group, target in zip(groups, out, strict=True):
        weights = group.transpose(1, 2, 0).reshape(matrix.shape[1], -1)
        target[...] = (matrix @ weights).reshape(target.shape)
    return out


def transform_tiles(
    cells: np.ndarray, top: int, left: int, down: int, across: int, scratch: Scratch, name: Hashable
) -> Tiles:
    """Prepare the tiles of a (rows, columns, channels) map, the first at cell (top, left).

    They must lie wholly inside the map, and the channels be a multiple of LANES.
    """
    tile = (TILE_INPUTS, TILE_INPUTS, cells.shape[2])
    values = scratch.array(name, (round_up(down * across, _BATCH), *tile))
    _tile_kernel(cells.shape[2])(
        cells, top, left, down, across, scratch.array("tile", tile), values
    )
    return Tiles(values, down, across)


# These two are compiled for each number of channels, which makes their strides constants.


@cache
def _tile_kernel(channels: int) -> Callable:
    @kernel
    def _transform_tiles(
        cells: np.ndarray,
        top: int,
        left: int,
        down: int,
        across: int,
        half_done: np.ndarray,
        out: np.ndarray,
    ) -> None:
        shape = (TILE_INPUTS, TILE_INPUTS, channels)
        cells = ending_in(cells, (channels,))
        half_done, out = ending_in(half_done, shape), ending_in(out, shape)
        for tile in range(down * across):
            row, column = divmod(tile, across)
            y, x = top + row * TILE_OUTPUTS, left + column * TILE_OUTPUTS
            # A tile shares its first columns, and their vertical pass, with the one before it.
            for j in range(_OVERLAP if column else 0, TILE_INPUTS):
                for channel in range(0, channels, LANES):
                    line = load_along(cells, (y, x + j, channel), 0, TILE_INPUTS)
                    store_along(half_done, (0, j, channel), 0, _transform_inputs(line))
            for i in range(TILE_INPUTS):
                for channel in range(0, channels, LANES):
                    line = load_along(half_done, (i, 0, channel), 1, TILE_INPUTS)
                    store_along(half_done, (i, 0, channel), 1, line[TILE_OUTPUTS:])
                    store_along(out, (tile, i, 0, channel), 2, _transform_inputs(line))

    return _transform_tiles


@cache
def correlator(channels: int) -> Callable:
    @kernel
    def correlate(
        source: Tiles,
        filters: np.ndarray,
        planes: int,
        products: np.ndarray,
        out: np.ndarray,
        top: int,
        left: int,
    ) -> None:
        """Write the first `planes` of responses to `out`, from (top, left) on.

        Response (y, x) has the filter's top-left cell at (y, x) from the first tile's.
        `products` is working memory of shape PRODUCTS.
        """
        tiles, down, across = source
        tiles = ending_in(tiles, (TILE_INPUTS, TILE_INPUTS, channels))
        filters = ending_in(filters, (TILE_INPUTS, TILE_INPUTS, channels, _GROUP))
        products = ending_in(products, PRODUCTS)
        out = ending_in(out, (LANES,))
        # One group's weights stay in the second-level cache while the tiles stream past.
        for group in range(len(filters)):
            for first in range(0, len(tiles), _BATCH):
                for i in range(TILE_INPUTS):
                    for j in range(TILE_INPUTS):
                        sums = zeros(_BATCH, _GROUP)
                        for channel in range(channels):
                            weights = load(filters, (group, i, j, channel, 0), _GROUP)
                            sums = add_outer_product(
                                tiles, (first, i, j, channel), 0, weights, sums
                            )
                        store_along(products, (0, i, j, 0), 0, sums)

                for slot in range(min(_BATCH, down * across - first)):
                    row, column = divmod(first + slot, across)
                    y, x = top + row * TILE_OUTPUTS, left + column * TILE_OUTPUTS
                    for plane in range(2 * group, min(2 * group + 2, planes)):
                        lane = plane % 2 * LANES
                        for j in range(TILE_INPUTS):
                            line = load_along(products, (slot, 0, j, lane), 1, TILE_INPUTS)
                            store_along(products, (slot, 0, j, lane), 1, _transform_outputs(line))
                        for i in range(TILE_OUTPUTS):
                            line = load_along(products, (slot, i, 0, lane), 2, TILE_INPUTS)
                            store_along(out, (plane, y + i, x, 0), 2, _transform_outputs(line))

    return correlate
