"""Correlation in 8 bits, one small tile of responses at a time, wherever it is wanted.

Unlike Toom-Cook's method it shares no work between filters, and so costs nothing where no
filter looks.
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
"""The side of a tile of responses."""
LEVELS = 63
"""The byte of a feature at its ceiling. More would leave the weights fewer, in 16-bit sums."""
# A band of a tile that reaches further out than this touches no cell.
_MARGIN = TILE + BAND - 2
_STRIDE = 2 * LANES


class Coding(NamedTuple):
    """A feature's byte is (feature - blank) · gain, rounded. Both are (channels,) float32."""

    blank: np.ndarray
    gain: np.ndarray


class ByteCells(NamedTuple):
    """Some of a level's features. All around them are taken to be blank."""

    values: np.ndarray
    """(rows, quads of channels, columns · QUAD) uint8."""
    top: int
    left: int
    """Where `values` starts in its level."""


class ByteFilters(NamedTuple):
    """Filters of any shapes. A response is the sum of products, times `scale`, plus `constant`."""

    weights: np.ndarray
    """(filters, quads of channels, most rows, most columns · QUAD) int8."""
    shapes: np.ndarray
    """(filters, 2): rows and columns."""
    scale: np.ndarray
    constant: np.ndarray


def quantise_filters(filters: Sequence[np.ndarray], coding: Coding) -> ByteFilters:
    """From (rows, columns, channels) filters, which may lack the last channels."""
    count, channels = len(filters), len(coding.gain)
    shapes = np.array([each.shape[:2] for each in filters], np.int64).reshape(-1, 2)
    rows, columns = shapes.max(axis=0, initial=1)
    weights = np.zeros((count, round_up(rows, BAND), columns, channels), np.float32)
    for target, each in zip(weights, filters, strict=True):
        target[tuple(map(slice, each.shape))] = each
    constant = weights.sum(axis=(1, 2)) @ coding.blank
    weights /= coding.gain

    # One 16-bit sum takes half of each quad of one column of a band. Its worst case is features at
    # their ceiling under all weights of one sign, each of which rounding may raise by a half.
    sums = weights.reshape(count, weights.shape[1] // BAND, BAND, columns, channels // QUAD, 2, 2)
    worst = (abs(sums).sum(axis=(2, 4, 6)) + abs(sums.sum(axis=(2, 4, 6)))).max(axis=(1, 2, 3)) / 2
    room = np.iinfo(np.int16).max // LEVELS - BAND * channels / 4
    scale = np.maximum(worst / room, abs(weights).max(axis=(1, 2, 3)) / 127).clip(1e-20)
    whole = np.rint(weights / scale[:, None, None, None]).astype(np.int8)
    by_quad = whole.reshape(*whole.shape[:3], channels // QUAD, QUAD).transpose(0, 3, 1, 2, 4)
    packed = np.ascontiguousarray(by_quad).reshape(*by_quad.shape[:3], columns * QUAD)
    return ByteFilters(packed, shapes, scale.astype(np.float32), constant)


def quantise_cells(
    cells: np.ndarray, extent: Rect, wanted: Rect, coding: Coding, scratch: Scratch, name: str
) -> ByteCells:
    """The `wanted` part of (rows, columns, channels) features that cover `extent`."""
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
    blank: np.ndarray,
    gain: np.ndarray,
    line: np.ndarray,
    line_words: np.ndarray,
    out: np.ndarray,
) -> None:
    """Row by row through `line`. Seen as one word, a quad is transposed like any float."""
    for y in range(_MARGIN):
        transpose(line_words, out[y])
        transpose(line_words, out[-1 - y])
    for y in range(wanted.top, wanted.bottom):
        for c in range(0, len(gain), _STRIDE):
            factor = load(gain, (c,), _STRIDE)
            offset = 0.5 - load(blank, (c,), _STRIDE) * factor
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
    """The tile of a filter's responses whose first has its corner on cell (y, x).

    They go to out[layer, top:, left:].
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
