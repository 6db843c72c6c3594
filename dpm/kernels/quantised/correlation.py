"""Correlation in 8 bits, computed one small tile of responses at a time.

Unlike Toom-Cook's method it shares no work between filters, so it costs nothing where no response
is wanted. A row of a filter is one run of bytes, and so are the cells under it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import leaf
from dpm.kernels.quantised.cells import LARGEST_BYTE, MARGIN, ByteCells, Coding
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import aligned_zeros, round_up
from dpm.kernels.simd.byte_vector import (
    BAND,
    CHUNK,
    SHORT_SUMS,
    TILE_COLUMNS,
    TILE_ROWS,
    add_products,
    add_sums,
    finished,
    no_sums,
)
from dpm.kernels.simd.vector import LANES, ending_in, multiply_add, peek, pick, poke

# Rows of weights are padded to the longest CHUNK of any CPU, so that all round them alike.
_ROW_BYTES = 64


class ByteFilters(NamedTuple):
    """Filters of any shapes, in bytes."""

    weights: np.ndarray
    """The bytes are (filters, bands, chunks, BAND, CHUNK) int8."""
    places: np.ndarray
    """(filters, 4): each filter's rows and columns, and the x and y by which it is displaced."""
    scaling: np.ndarray
    """(filters, 2): a response is the sum of the products times the first, plus the second."""


def quantise_filters(
    filters: Sequence[np.ndarray],
    coding: Coding,
    offsets: np.ndarray | int = 0,
    constants: Sequence[float] | float = 0.0,
    typical: np.ndarray | None = None,
) -> ByteFilters:
    """Quantise (rows, columns, channels) filters. Any missing last channels get zero weights.

    `offsets` is (filters, 2), and displaces each in x and y. `constants` join their responses.
    Over `typical` cells, the rounding errors of the weights are made to cancel.
    """
    count, channels = len(filters), len(coding.gain)
    shapes = np.array([each.shape[:2] for each in filters], np.int64).reshape(-1, 2)
    rows, columns = shapes.max(axis=0, initial=1).tolist()
    bands, length = round_up(rows, BAND) // BAND, round_up(columns * channels, _ROW_BYTES)
    weights, scaling = np.zeros((count, bands * BAND, length), np.float32), np.empty((count, 2))
    cells = weights[..., : columns * channels].reshape(count, bands * BAND, columns, channels)
    for target, each in zip(cells, filters, strict=True):
        target[tuple(map(slice, each.shape))] = each
    scaling[:, 1] = cells.sum(axis=(1, 2)) @ coding.padding + constants
    cells /= coding.gain

    # A 16-bit sum lasts for one band. It is largest when the largest bytes meet all its weights of
    # one sign, each of which rounding may have raised by a half.
    terms = weights.reshape(count, bands, BAND * length // (2 * SHORT_SUMS), SHORT_SUMS, 2)
    worst = (abs(terms).sum(axis=(2, 4)) + abs(terms.sum(axis=(2, 4)))).max(axis=(1, 2)) / 2
    room = np.iinfo(np.int16).max // LARGEST_BYTE - terms.shape[2]
    scaling[:, 0] = np.maximum(worst / room, abs(weights).max(axis=(1, 2)) / 127).clip(1e-20)
    whole = np.rint(weights / scaling[:, 0, None, None])
    if typical is not None:
        errors = (weights - whole * scaling[:, 0, None, None])[..., : columns * channels].sum(
            axis=1
        )
        scaling[:, 1] += errors @ np.tile((typical - coding.padding) * coding.gain, columns)
    packed = aligned_zeros((count, bands, length // CHUNK, BAND, CHUNK), np.int8)
    packed[...] = whole.reshape(count, bands, BAND, length // CHUNK, CHUNK).swapaxes(2, 3)
    places = np.hstack([shapes, np.broadcast_to(offsets, shapes.shape)])
    return ByteFilters(packed, np.ascontiguousarray(places), scaling.astype(np.float32))


@leaf
def respond(
    cells: ByteCells,
    filters: ByteFilters,
    first: int,
    stop: int,
    y: int,
    x: int,
    area: Rect,
    out: np.ndarray,
    plane: int,
) -> None:
    """Write the responses of the filters from `first` to `stop` to an `area` of `out`.

    `out` is (planes, rows, columns, lanes), and the filters fill its lanes from `plane` on. Its row
    and column 0 stand for a filter whose top-left cell is displaced from cell (y, x) of the level.
    The area is rounded up to whole tiles.
    """
    values, step, weights = cells.values, cells.channels, ending_in(filters.weights, (BAND, CHUNK))
    height, width = values.shape
    lane = 0
    for index in range(first, stop):
        rows, columns = peek(filters.places, (index, 0)), peek(filters.places, (index, 1))
        across = x + peek(filters.places, (index, 2)) - cells.left
        down = y + peek(filters.places, (index, 3)) - cells.top
        scale, constant = peek(filters.scaling, (index, 0)), peek(filters.scaling, (index, 1))
        chunks = (columns * step + CHUNK - 1) // CHUNK
        for row in range(area.top, area.bottom, TILE_ROWS):
            for column in range(area.left, area.right, TILE_COLUMNS):
                left, totals = (across + column) * step, no_sums()
                start = max(-(left // CHUNK), 0)
                end = min(chunks, (width - (TILE_COLUMNS - 1) * step - left) // CHUNK)
                for band in range((rows + BAND - 1) // BAND):
                    top = down + row + band * BAND
                    if 0 <= top < height - MARGIN:
                        sums = no_sums()
                        for chunk in range(start, end):
                            corner, at = (top, left + chunk * CHUNK), (index, band, chunk, 0, 0)
                            sums = add_products(values, corner, step, weights, at, sums)
                        totals = add_sums(sums, totals)
                responses = multiply_add(finished(totals), scale, constant)
                for i in range(LANES):
                    place = plane, row + i // TILE_COLUMNS, column + i % TILE_COLUMNS, lane
                    poke(out, place, pick(responses, i))
        plane, lane = (plane, lane + 1) if lane + 1 < out.shape[3] else (plane + 1, 0)
