"""Correlation of many 6 x 6 filters with one feature map, by Toom-Cook's method.

The map is cut into overlapping tiles, which are transformed once for all filters. At each point of
a transformed tile the work is then a product of a (tiles, channels) and a (channels, filters)
matrix, which runs near the CPU's peak. The number of channels must be a multiple of LANES.

Responses are kept in planes of LANES filters: filter f's is at [f // LANES, y, x, f % LANES].
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.exact.toom_cook import (
    FILTER_TRANSFORM,
    INPUT_FACTORS,
    OUTPUT_FACTORS,
    TILE_INPUTS,
    TILE_OUTPUTS,
)
from dpm.kernels.jit import kernel, subroutine
from dpm.kernels.scratch import aligned_zeros, round_up
from dpm.kernels.simd.vector import (
    LANES,
    WIDE,
    add_outer_product,
    ending_in,
    linear_map,
    load,
    load_along,
    prefetch,
    store_along,
    target_has,
    zeros,
)
from dpm.runtime.blas import one_blas_thread

# The sums of _BATCH tiles by _GROUP filters fill most of the registers.
_GROUP = 2 * LANES
_BATCH = 12 if target_has("avx512f") else 6

# A lone model transforms this many tiles at a time, so that they never leave the CPU's caches.
_RUN = 24
_ROW_OF_PRODUCTS = (TILE_INPUTS, _BATCH, _GROUP)
_HALF_DONE = (_BATCH, TILE_INPUTS, TILE_OUTPUTS, _GROUP)
_OVERLAP = TILE_INPUTS - TILE_OUTPUTS

_transform_inputs = linear_map(*INPUT_FACTORS)
_transform_outputs = linear_map(*OUTPUT_FACTORS)


class Tiles(NamedTuple):
    """A grid of `down` by `across` overlapping tiles in a feature map, and their transforms."""

    cells: np.ndarray
    """The features are (rows, columns, channels), and the tiles lie wholly inside them."""
    top: int
    left: int
    """The first tile starts at cells[top, left]."""
    down: int
    across: int
    transformed: np.ndarray
    """This is working memory, of the shape that `room_for_tiles` gives."""


def room_for_tiles(count: int, channels: int, shared: bool) -> tuple[int, ...]:
    """Return the shape of `Tiles.transformed`. It holds all tiles only if models share them."""
    kept = count if shared else min(count, _RUN)
    return round_up(kept, _BATCH), TILE_INPUTS, TILE_INPUTS, channels


@one_blas_thread()
def transform_filters(filters: np.ndarray) -> np.ndarray:
    """Transform (count, 6, 6, channels) filters into the weights that a `correlator` takes."""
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


@cache
def correlator(channels: int) -> Callable:
    """Return the kernel for that many channels. Compiling one for each makes strides constant."""
    transform, multiply = _tile_transformer(channels), _multiplier(channels)

    @kernel
    def correlate(
        tiles: Tiles, ready: bool, filters: np.ndarray, out: np.ndarray, top: int, left: int
    ) -> None:
        """Write the responses to `out`, (planes, rows, columns, LANES), from (top, left) on.

        The first response has the filter's top-left cell on that of the first tile. `ready` says
        that an earlier call has left all the tiles transformed.
        """
        count, room = tiles.down * tiles.across, len(tiles.transformed)
        for start in range(0, count, room):
            if not ready:
                transform(tiles, start, min(room, count - start))
            multiply(tiles, start, min(room, count - start), filters, out, top, left)

    return correlate


@cache
def _tile_transformer(channels: int) -> Callable:
    @subroutine
    def transform_tiles(tiles: Tiles, start: int, count: int) -> None:
        shape = (TILE_INPUTS, TILE_INPUTS, channels)
        cells, out = ending_in(tiles.cells, (channels,)), ending_in(tiles.transformed, shape)
        half_done = ending_in(np.empty(shape, np.float32), shape)
        for tile in range(count):
            row, column = divmod(start + tile, tiles.across)
            y, x = tiles.top + row * TILE_OUTPUTS, tiles.left + column * TILE_OUTPUTS
            # A tile shares its first columns, and their vertical pass, with the one before it.
            for j in range(_OVERLAP if tile and column else 0, TILE_INPUTS):
                for channel in range(0, channels, LANES):
                    line = load_along(cells, (y, x + j, channel), 0, TILE_INPUTS)
                    store_along(half_done, (0, j, channel), 0, _transform_inputs(line))
            for i in range(TILE_INPUTS):
                for channel in range(0, channels, LANES):
                    line = load_along(half_done, (i, 0, channel), 1, TILE_INPUTS)
                    store_along(half_done, (i, 0, channel), 1, line[TILE_OUTPUTS:])
                    store_along(out, (tile, i, 0, channel), 2, _transform_inputs(line))
                    # Bit by bit, fetch the next row of the output and this row of the next tile.
                    for at in range(0, TILE_INPUTS * LANES, WIDE):
                        prefetch(out, (tile, i + 1, 0, TILE_INPUTS * channel + at))
                    for at in range(0, TILE_OUTPUTS * LANES, WIDE):
                        prefetch(cells, (y + i, x + TILE_INPUTS, TILE_OUTPUTS * channel + at))

    return transform_tiles


@cache
def _multiplier(channels: int) -> Callable:
    @subroutine
    def multiply_tiles(
        tiles: Tiles,
        start: int,
        count: int,
        filters: np.ndarray,
        out: np.ndarray,
        top: int,
        left: int,
    ) -> None:
        inputs = ending_in(tiles.transformed, (TILE_INPUTS, TILE_INPUTS, channels))
        filters = ending_in(filters, (TILE_INPUTS, TILE_INPUTS, channels, _GROUP))
        products = ending_in(np.empty(_ROW_OF_PRODUCTS, np.float32), _ROW_OF_PRODUCTS)
        half_done = ending_in(np.empty(_HALF_DONE, np.float32), _HALF_DONE)
        out = ending_in(out, (LANES,))
        # One group's weights stay in the second-level cache while the tiles stream past.
        for group in range(len(filters)):
            for first in range(0, count, _BATCH):
                for i in range(TILE_INPUTS):
                    for j in range(TILE_INPUTS):
                        sums = zeros(_BATCH, _GROUP)
                        for c in range(channels):
                            weights = load(filters, (group, i, j, c, 0), _GROUP)
                            sums = add_outer_product(inputs, (first, i, j, c), 0, weights, sums)
                        store_along(products, (j, 0, 0), 1, sums)
                    # Each row is transformed while it is still in the nearest cache.
                    for slot in range(_BATCH):
                        for lane in range(0, _GROUP, LANES):
                            line = load_along(products, (0, slot, lane), 0, TILE_INPUTS)
                            store_along(half_done, (slot, i, 0, lane), 2, _transform_outputs(line))

                for slot in range(min(_BATCH, count - first)):
                    row, column = divmod(start + first + slot, tiles.across)
                    y, x = top + row * TILE_OUTPUTS, left + column * TILE_OUTPUTS
                    for plane in range(2 * group, min(2 * group + 2, len(out))):
                        lane = plane % 2 * LANES
                        for j in range(TILE_OUTPUTS):
                            line = load_along(half_done, (slot, 0, j, lane), 1, TILE_INPUTS)
                            store_along(out, (plane, y, x + j, 0), 1, _transform_outputs(line))

    return multiply_tiles
