"""A level's features in bytes, either whole or projected onto fewer channels."""

from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from dpm.kernels.simd.byte_vector import BAND, TILE_ROWS
from dpm.kernels.simd.vector import (
    LANES,
    WIDE,
    add_outer_product,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    zeros,
)

LARGEST_BYTE = 63
"""A feature at the end of its range becomes this byte.

Sums have 16 bits, so a larger value would leave less precision for the weights.
"""
MARGIN = TILE_ROWS + BAND - 2
"""This many cells of zeros surround the features. Products that reach further touch no feature."""


class Coding(NamedTuple):
    """The mapping from a feature to its byte, which is (feature - padding) · gain, rounded.

    Both arrays are (channels,) float32. `padding` holds the features of a cell outside the image.
    """

    padding: np.ndarray
    gain: np.ndarray


class Projection(NamedTuple):
    """The mapping from a cell to fewer bytes: cell @ matrix + offset, rounded and clipped.

    Both arrays are float32. There must be WIDE bytes or more, in a multiple of LANES.
    """

    matrix: np.ndarray
    offset: np.ndarray


class ByteCells(NamedTuple):
    """A rectangle of a level's features, in bytes. All cells around it count as zeros."""

    values: np.ndarray
    """The bytes are (rows, columns · channels) uint8."""
    channels: int
    top: int
    left: int
    """`values` starts at this cell of its level."""


def quantise_cells(
    cells: np.ndarray,
    extent: Rect,
    wanted: Rect,
    mapping: Coding | Projection,
    scratch: Scratch,
    name: object,
) -> ByteCells:
    """Quantise the `wanted` cells of (rows, columns, channels) features that cover `extent`.

    The number of channels must be a multiple of WIDE. A projection reads up to LANES - 1 columns
    past those wanted, and ignores them. The result lives in `scratch`, under `name`.
    """
    (rows, columns), channels = wanted.shape, len(mapping[1])
    out = scratch.array(name, (rows + 2 * MARGIN, (columns + 2 * MARGIN) * channels), np.uint8)
    convert = _quantise if isinstance(mapping, Coding) else _project
    convert(cells, wanted.top - extent.top, wanted.left - extent.left, *mapping, out)
    return ByteCells(out, channels, wanted.top - MARGIN, wanted.left - MARGIN)


@kernel
def _quantise(
    cells: np.ndarray, top: int, left: int, padding: np.ndarray, gain: np.ndarray, out: np.ndarray
) -> None:
    channels = len(gain)
    for y in range(len(out) - 2 * MARGIN):
        for x in range(out.shape[1] // channels - 2 * MARGIN):
            for c in range(0, channels, WIDE):
                feature = load(cells, (top + y, left + x, c), WIDE) - load(padding, (c,), WIDE)
                value = multiply_add(feature, load(gain, (c,), WIDE), 0.5)
                store(out, (y + MARGIN, (x + MARGIN) * channels + c), value)
    _clear_margin(out, channels)


@kernel
def _project(
    cells: np.ndarray, top: int, left: int, matrix: np.ndarray, offset: np.ndarray, out: np.ndarray
) -> None:
    channels = len(offset)
    columns = out.shape[1] // channels - 2 * MARGIN
    for y in range(len(out) - 2 * MARGIN):
        for x in range(0, columns, LANES):
            for c in range(0, channels, LANES):
                sums = zeros(LANES, LANES)
                for source in range(len(matrix)):
                    weights = load(matrix, (source, c), LANES)
                    sums = add_outer_product(cells, (top + y, left + x, source), 1, weights, sums)
                for i in range(min(LANES, columns - x)):
                    value = sums[i] + (load(offset, (c,), LANES) + 0.5)
                    at = (y + MARGIN, (x + i + MARGIN) * channels + c)
                    store(out, at, minimum(maximum(value, 0), LARGEST_BYTE))
    _clear_margin(out, channels)


@leaf
def _clear_margin(out: np.ndarray, channels: int) -> None:
    rows, width = out.shape
    for y in range(rows):
        side = MARGIN * channels if MARGIN <= y < rows - MARGIN else width // 2 + LANES
        for x in range(0, side, LANES):
            store(out, (y, x), splat(0, LANES))
            store(out, (y, width - LANES - x), splat(0, LANES))
