"""The 31 HOG channels of Felzenszwalb et al. (PAMI 2010), as voc-release5 computes them.

Channels 0-17 are signed orientations, 18-26 unsigned ones, 27-30 the gradient energy under
each of a cell's four normalisations, and 31 is left zero. We work in float32 where the
original uses float64, so an orientation tie may break the other way.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, subroutine
from dpm.kernels.layout import transpose
from dpm.kernels.scratch import Scratch, round_up
from dpm.kernels.simd.vector import (
    LANES,
    absolute,
    if_greater,
    load,
    load_along,
    minimum,
    multiply_add,
    peek,
    splat,
    square_root,
    store,
    store_along,
    transposed,
)

_CHANNELS = 32
_BINS = 18
_HALF_TURN = 9
_CORNERS = 4
_CLIP = 0.2
_ENERGY_FLOOR = 0.0001
_TEXTURE_WEIGHT = 0.2357
# A grid may reach this many pixels past the last one that has a gradient.
_OVERHANG = 4

_angles = np.radians(20 * np.arange(5))
# At these slopes |gy| / |gx|, a gradient in the first quadrant passes from one bin to the next.
_SLOPES = tuple(-np.diff(np.cos(_angles).round(4)) / np.diff(np.sin(_angles).round(4)))


class Gradients(NamedTuple):
    """Each pixel's gradient, in the colour channel where it is strongest.

    Both arrays are a little wider than the image. An orientation is a bin from 0 to 17.
    """

    magnitude: np.ndarray
    orientation: np.ndarray
    height: int
    width: int


def cell_count(pixels: int, cell: int) -> int:
    """Return the number of feature cells along a side of that many pixels.

    The outer ring of cells is dropped, because it lacks the neighbours for normalisation.
    """
    return max((pixels + cell // 2) // cell - 2, 0)


def gradients(image: np.ndarray, scratch: Scratch) -> Gradients:
    """Compute the gradients of a (3, height, width) float32 image at least 10 pixels wide."""
    _, height, width = image.shape
    magnitude = scratch.array("magnitude", (height, width + _OVERHANG))
    orientation = scratch.array("orientation", magnitude.shape, np.uint8)
    _gradients(image, magnitude, orientation)
    return Gradients(magnitude, orientation, height, width)


def hog(edges: Gradients, cell: int, out: np.ndarray, margin: int, scratch: Scratch) -> None:
    """Write the features to out[margin + y, margin + x, :32].

    `cell` is the side of a cell in pixels. Feature (y, x) describes the cell whose top-left pixel
    is (y + 1, x + 1) · cell. Up to LANES - 1 further columns of `out` are overwritten with
    meaningless values.
    """
    rows, columns = cell_count(edges.height, cell) + 2, cell_count(edges.width, cell) + 2
    pitch = round_up(columns, LANES) + LANES
    histograms = scratch.array("histograms", (rows, _BINS, pitch))
    _hog(
        edges.magnitude, edges.orientation, columns, _corner_weights(cell), histograms, out, margin
    )


@cache
def _corner_weights(cell: int) -> np.ndarray:
    """Return each pixel's bilinear weights for the four cells around it, as (cell, cell, 4).

    The cells are in the order up-left, up-right, down-left, down-right.
    """
    further = (np.arange(cell) + 0.5) / cell
    shares = np.stack([1 - further, further], axis=1)
    return np.einsum("ya,xb->yxab", shares, shares).reshape(cell, cell, -1).astype(np.float32)


@kernel
def _gradients(image: np.ndarray, magnitude: np.ndarray, orientation: np.ndarray) -> None:
    _, height, width = image.shape
    for y in range(1, height - 1):
        for next_x in range(1, width - 1, LANES):
            x = min(next_x, width - 1 - LANES)
            gx = gy = splat(0, LANES)
            strongest = splat(-1, LANES)
            for c in range(3):
                dx = load(image, (c, y, x + 1), LANES) - load(image, (c, y, x - 1), LANES)
                dy = load(image, (c, y + 1, x), LANES) - load(image, (c, y - 1, x), LANES)
                energy = multiply_add(dx, dx, dy * dy)
                gx = if_greater(energy, strongest, dx, gx)
                gy = if_greater(energy, strongest, dy, gy)
                strongest = if_greater(energy, strongest, energy, strongest)
            store(magnitude, (y, x), square_root(strongest))

            # Find the direction within one quadrant, then reflect it into the right one.
            direction = splat(0, LANES)
            for slope in _SLOPES:
                direction += if_greater(absolute(gy), absolute(gx) * slope, 1, 0)
            upper_gx = if_greater(0, gy, 0 - gx, gx)
            direction = if_greater(0, upper_gx, _HALF_TURN - direction, direction)
            direction += if_greater(0, gy, _HALF_TURN, 0)
            store(orientation, (y, x), if_greater(_BINS, direction, direction, 0))
        for x in range(width - 1, width + _OVERHANG):
            magnitude[y, x] = magnitude[y, width - 2]
            orientation[y, x] = orientation[y, width - 2]


@kernel
def _hog(
    magnitude: np.ndarray,
    orientation: np.ndarray,
    columns: int,
    weights: np.ndarray,
    histograms: np.ndarray,
    out: np.ndarray,
    margin: int,
) -> None:
    _vote(magnitude, orientation, columns, weights, histograms)
    _normalise(histograms, columns, out, margin)


@subroutine
def _vote(
    magnitude: np.ndarray,
    orientation: np.ndarray,
    columns: int,
    weights: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Fill histograms[row, bin, column] by bilinear voting.

    The pixels of a square between four cell centres vote for the same four cells, so each
    casts one four-lane vote. Square i of a row lies between cells i - 1 and i.
    """
    rows, _, pitch = histograms.shape
    votes = np.empty((pitch + LANES, _BINS * _CORNERS), np.float32)
    corners = np.empty((_BINS * _CORNERS, pitch + LANES), np.float32)
    cell = len(weights)
    half = cell // 2
    for row in range(rows + 1):
        for square in range(len(votes)):
            for at in range(0, _BINS * _CORNERS, LANES):
                store(votes, (square, at), splat(0, LANES))
        top = row * cell - half
        for y in range(max(top, 1), min(top + cell, rows * cell - 1)):
            source = min(y, len(magnitude) - 2)
            # Going square by square keeps two votes for one bin from waiting on each other.
            for phase in range(cell):
                shares = load(weights, (y - top, phase, 0), _CORNERS)
                stop = columns + 1 if phase < half - 1 else columns
                for square in range(0 if phase > half else 1, stop):
                    x = square * cell + phase - half
                    slot = (square, peek(orientation, (source, x)) * _CORNERS)
                    so_far = load(votes, slot, _CORNERS)
                    store(votes, slot, multiply_add(shares, peek(magnitude, (source, x)), so_far))

        transpose(votes, corners)
        for k in range(_BINS):
            for x in range(0, pitch, LANES):
                _, up_right, _, down_right = load_along(corners, (k * _CORNERS, x), 0, _CORNERS)
                up_left, _, down_left, _ = load_along(corners, (k * _CORNERS, x + 1), 0, _CORNERS)
                if row > 0:
                    above = (row - 1, k, x)
                    store(histograms, above, load(histograms, above, LANES) + up_left + up_right)
                if row < rows:
                    store(histograms, (row, k, x), down_left + down_right)


@subroutine
def _normalise(
    histograms: np.ndarray,
    columns: int,
    out: np.ndarray,
    margin: int,
) -> None:
    """Normalise each cell by its four 2 x 2 blocks, clip, and sum the results into channels."""
    rows, _, pitch = histograms.shape
    gains = np.empty((rows, pitch), np.float32)
    channels = np.empty((_CHANNELS, LANES), np.float32)
    for y in range(rows):
        for x in range(0, pitch, LANES):
            energy = splat(0, LANES)
            for k in range(_HALF_TURN):
                both = load(histograms, (y, k, x), LANES)
                both += load(histograms, (y, k + _HALF_TURN, x), LANES)
                energy = multiply_add(both, both, energy)
            store(gains, (y, x), energy)
    # Replace each cell's energy with the normalising factor of the 2 x 2 block that it starts.
    for y in range(rows - 1):
        for x in range(0, pitch - LANES, LANES):
            e0, e1 = load_along(gains, (y, x), 0, 2)
            e2, e3 = load_along(gains, (y, x + 1), 0, 2)
            store(gains, (y, x), 1 / square_root(e0 + e1 + e2 + e3 + _ENERGY_FLOOR))

    store(channels, (_CHANNELS - 1, 0), splat(0, LANES))
    for y in range(rows - 2):
        for x in range(0, columns - 2, LANES):
            g3, g2 = load_along(gains, (y, x), 0, 2)
            g1, g0 = load_along(gains, (y, x + 1), 0, 2)
            t0 = t1 = t2 = t3 = splat(0, LANES)
            for k in range(_BINS + _HALF_TURN):
                if k < _BINS:
                    votes = load(histograms, (y + 1, k, x + 1), LANES)
                else:
                    votes = load(histograms, (y + 1, k - _BINS, x + 1), LANES)
                    votes += load(histograms, (y + 1, k - _HALF_TURN, x + 1), LANES)
                h0, h1 = minimum(votes * g0, _CLIP), minimum(votes * g1, _CLIP)
                h2, h3 = minimum(votes * g2, _CLIP), minimum(votes * g3, _CLIP)
                store(channels, (k, 0), ((h0 + h1) + (h2 + h3)) * 0.5)
                if k < _BINS:
                    t0, t1, t2, t3 = t0 + h0, t1 + h1, t2 + h2, t3 + h3
            w = _TEXTURE_WEIGHT
            store_along(channels, (_BINS + _HALF_TURN, 0), 0, (t0 * w, t1 * w, t2 * w, t3 * w))
            for k in range(0, _CHANNELS, LANES):
                cells = transposed(load_along(channels, (k, 0), 0, LANES))
                store_along(out, (margin + y, margin + x, k), 1, cells)
