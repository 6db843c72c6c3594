"""Correlation in 8 bits, computed one small tile of responses at a time.

Unlike Toom-Cook's method it shares no work between filters, so it costs nothing where no response
is wanted. The number of channels must be a multiple of 16, and at least 32.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf
from dpm.kernels.layout import transpose
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch, round_up
from dpm.kernels.simd.byte_vector import BAND, QUAD, add_column, add_sums, no_sums
from dpm.kernels.simd.vector import LANES, load, multiply_add, peek, store, zeros

TILE = LANES
"""A tile has this many responses along each side."""
LARGEST_BYTE = 63
"""A feature at the end of its range becomes this byte.

Sums have 16 bits, so a larger value would leave less precision for the weights.
"""
# A band of a tile that reaches further out than this touches no cell.
_MARGIN = TILE + BAND - 2
_STRIDE = 2 * LANES


class Coding(NamedTuple):
    """The mapping from a feature to its byte, which is (feature - padding) · gain, rounded.

    Both arrays are (channels,) float32. `padding` holds the features of a cell outside the image.
    """

    padding: np.ndarray
    gain: np.ndarray


class ByteCells(NamedTuple):
    """A rectangle of a level's features, in bytes. All cells around it count as padding."""

    values: np.ndarray
    """The bytes are (rows, quads of channels, columns · QUAD) uint8."""
    top: int
    left: int
    """`values` starts at this cell of its level."""


class ByteFilters(NamedTuple):
    """Filters of any shapes, in bytes.

    A response is the sum of the products, times the filter's `scale`, plus its `constant`.
    """

    weights: np.ndarray
    """The bytes are (filters, quads of channels, most rows, most columns · QUAD) int8."""
    shapes: np.ndarray
    """(filters, 2): each filter's own rows and columns."""
    scale: np.ndarray
    constant: np.ndarray


def quantise_filters(filters: Sequence[np.ndarray], coding: Coding) -> ByteFilters:
    """Quantise (rows, columns, channels) filters. Any missing last channels get zero weights."""
    count, channels = len(filters), len(coding.gain)
    shapes = np.array([each.shape[:2] for each in filters], np.int64).reshape(-1, 2)
    rows, columns = shapes.max(axis=0, initial=1)
    weights = np.zeros((count, round_up(rows, BAND), columns, channels), np.float32)
    for target, each in zip(weights, filters, strict=True):
        target[tuple(map(slice, each.shape))] = each
    constant = weights.sum(axis=(1, 2)) @ coding.padding
    weights /= coding.gain

    # One 16-bit sum takes half of each quad of one column of a band. It is largest when the largest
    # bytes meet all the weights of one sign, each of which rounding may have raised by a half.
    sums = weights.reshape(count, weights.shape[1] // BAND, BAND, columns, channels // QUAD, 2, 2)
    worst = (abs(sums).sum(axis=(2, 4, 6)) + abs(sums.sum(axis=(2, 4, 6)))).max(axis=(1, 2, 3)) / 2
    room = np.iinfo(np.int16).max // LARGEST_BYTE - BAND * channels / 4
    scale = np.maximum(worst / room, abs(weights).max(axis=(1, 2, 3)) / 127).clip(1e-20)
    whole = np.rint(weights / scale[:, None, None, None]).astype(np.int8)
    by_quad = whole.reshape(*whole.shape[:3], channels // QUAD, QUAD).transpose(0, 3, 1, 2, 4)
    packed = np.ascontiguousarray(by_quad).reshape(*by_quad.shape[:3], columns * QUAD)
    return ByteFilters(packed, shapes, scale.astype(np.float32), constant)


def quantise_cells(
    cells: np.ndarray, extent: Rect, wanted: Rect, coding: Coding, scratch: Scratch, name: str
) -> ByteCells:
    """Quantise the `wanted` cells of (rows, columns, channels) features that cover `extent`.

    The result lives in `scratch`, under `name`.
    """
    outer = wanted.grown(_MARGIN, _MARGIN)
    rows, columns = outer.shape
    # An odd number of vectors keeps a tile's rows from evicting each other from the cache.
    columns = round_up(columns, LANES) | LANES
    quads = cells.shape[2] // QUAD
    words = scratch.array(name, (rows, quads, columns))
    line = np.zeros((columns, quads * QUAD), np.uint8)
    _quantise(cells, wanted.within(extent), *coding, line, line.view(np.float32), words)
    return ByteCells(words.view(np.uint8), outer.top, outer.left)


@kernel
def _quantise(
    cells: np.ndarray,
    wanted: Rect,
    padding: np.ndarray,
    gain: np.ndarray,
    line: np.ndarray,
    line_words: np.ndarray,
    out: np.ndarray,
) -> None:
    """Convert each row into the bytes of `line`, and transpose those into `out`.

    `line_words` is `line` viewed as float32, so that a quad moves as one value.
    """
    for y in range(_MARGIN):
        transpose(line_words, out[y])
        transpose(line_words, out[-1 - y])
    for y in range(wanted.top, wanted.bottom):
        for c in range(0, len(gain), _STRIDE):
            factor = load(gain, (c,), _STRIDE)
            offset = 0.5 - load(padding, (c,), _STRIDE) * factor
            for x in range(wanted.left, wanted.right):
                value = multiply_add(load(cells, (y, x, c), _STRIDE), factor, offset)
                store(line, (x - wanted.left + _MARGIN, c), value)
        transpose(line_words, out[y - wanted.top + _MARGIN])


@leaf
def respond(
    cells: ByteCells,
    filters: ByteFilters,
    index: int,
    y: int,
    x: int,
    out: np.ndarray,
    layer: int,
    top: int,
    left: int,
) -> None:
    """Write a tile of the responses of filter `index` to out[layer, top:, left:].

    The first response has the filter's top-left cell on cell (y, x) of the level.
    """
    values, weights = cells.values, filters.weights
    y, x = y - cells.top, x - cells.left
    rows, columns = peek(filters.shapes, (index, 0)), peek(filters.shapes, (index, 1))
    start, stop = max(0, -x), min(columns, values.shape[2] // QUAD - TILE + 1 - x)
    totals = zeros(TILE, LANES)
    for band in range(0, rows, BAND):
        if 0 <= y + band < len(values) - _MARGIN:
            for column in range(start, stop):
                sums = no_sums()
                for quad in range(weights.shape[1]):
                    corner = (y + band, quad, QUAD * (x + column))
                    sums = add_column(
                        values, corner, weights, (index, quad, band, QUAD * column), sums
                    )
                totals = add_sums(sums, totals)
    scale, constant = peek(filters.scale, (index,)), peek(filters.constant, (index,))
    for row in range(TILE):
        store(out, (layer, top + row, left), multiply_add(totals[row], scale, constant))
