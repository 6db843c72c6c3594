"""The 31 HOG channels of Felzenszwalb et al. (PAMI 2010), as voc-release5 computes them.

Channels 0-17 are signed orientations, 18-26 unsigned ones, 27-30 the gradient energy under
each of a cell's four normalisations, and 31 is left zero. We work in float32 where the
original uses float64, so an orientation tie may break the other way.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.features.pixels import OVERHANG, repeat_last_column, wide_enough
from dpm.kernels.jit import kernel, leaf
from dpm.kernels.scratch import Scratch, round_up
from dpm.kernels.simd.vector import (
    LANES,
    WIDE,
    absolute,
    ending_in,
    if_greater,
    load,
    load_along,
    maximum,
    minimum,
    multiply_add,
    peek,
    shifted,
    splat,
    square_root,
    store,
    store_along,
    transposed,
    zeros,
)

_CHANNELS = 32
_BINS = 18
_HALF_TURN = 9
_CORNERS = 4
_CLIP = 0.2
_TINY = 1e-20
_ENERGY_FLOOR = 0.0001
_TEXTURE_WEIGHT = 0.2357
# Only this many of the latest rows of cells are kept.
_RING = 4

_angles = np.radians(20 * np.arange(5))
# At these slopes |gy| / |gx|, a gradient in the first quadrant passes from one bin to the next.
_slopes = -np.diff(np.cos(_angles).round(4)) / np.diff(np.sin(_angles).round(4))
# This odd polynomial of gx / (|gx| + |gy|) rises from -4.5 to 4.5, and is whole at those slopes.
_powers = np.vander(1 / (1 + np.append(0, _slopes)), 10, increasing=True)[:, 1::2]
_P1, _P3, _P5, _P7, _P9 = np.linalg.solve(_powers, [4.5, 4, 3, 2, 1])
# A vertical gradient lies between two bins, and goes to the lower one.
_DOWN, _UP = (np.nextafter(np.float32(boundary), np.float32(0)) for boundary in (5, 14))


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
    """Compute the gradients of a (3, height, width) float32 image."""
    (_, height, width), image = image.shape, wide_enough(image)
    magnitude = scratch.array("magnitude", (height, image.shape[2] + OVERHANG))
    orientation = scratch.array("orientation", magnitude.shape, np.uint8)
    _gradients(image, width, magnitude, orientation)
    return Gradients(magnitude, orientation, height, width)


def hog(edges: Gradients, cell: int, out: np.ndarray, margin: int, scratch: Scratch) -> None:
    """Write the features to out[margin + y, margin + x, :32].

    `cell` is the side of a cell in pixels. Feature (y, x) describes the cell whose top-left pixel
    is (y + 1, x + 1) · cell. Up to LANES - 1 further columns of `out` are overwritten with
    meaningless values.
    """
    rows, columns = cell_count(edges.height, cell) + 2, cell_count(edges.width, cell) + 2
    pitch = round_up(columns, LANES) + LANES
    votes = scratch.array("votes", (pitch, _BINS * _CORNERS))
    histograms = scratch.array("histograms", (_RING, _BINS, pitch))
    weights = _corner_weights(cell)
    _hog(edges.magnitude, edges.orientation, rows, columns, weights, votes, histograms, out, margin)


@cache
def _corner_weights(cell: int) -> np.ndarray:
    """Return each pixel's bilinear weights for the four cells around it, as (cell, cell, 4).

    The cells are in the order up-left, down-left, up-right, down-right.
    """
    further = (np.arange(cell) + 0.5) / cell
    shares = np.stack([1 - further, further], axis=1)
    return np.einsum("ya,xb->yxba", shares, shares).reshape(cell, cell, -1).astype(np.float32)


@kernel
def _gradients(
    image: np.ndarray, width: int, magnitude: np.ndarray, orientation: np.ndarray
) -> None:
    """Pass over each row twice, since the CPU overlaps short chains of work best."""
    line, last = np.empty((2, image.shape[2]), np.float32), image.shape[2] - 1 - WIDE
    for y in range(1, image.shape[1] - 1):
        for next_x in range(1, width - 1, WIDE):
            x = min(next_x, last)
            gx = gy = strongest = splat(0, WIDE)
            for c in range(3):
                dx = load(image, (c, y, x + 1), WIDE) - load(image, (c, y, x - 1), WIDE)
                dy = load(image, (c, y + 1, x), WIDE) - load(image, (c, y - 1, x), WIDE)
                energy = multiply_add(dx, dx, dy * dy)
                gx = if_greater(energy, strongest, dx, gx) if c else dx
                gy = if_greater(energy, strongest, dy, gy) if c else dy
                strongest = maximum(energy, strongest) if c else energy
            store(magnitude, (y, x), square_root(strongest))
            store_along(line, (0, x), 0, (gx / (absolute(gx) + (absolute(gy) + _TINY)), gy))
        for next_x in range(1, width - 1, WIDE):
            x = min(next_x, last)
            ratio, gy = load(line, (0, x), WIDE), load(line, (1, x), WIDE)
            square, tilt = ratio * ratio, splat(_P9, WIDE)
            for coefficient in (_P7, _P5, _P3, _P1):
                tilt = multiply_add(tilt, square, coefficient)
            direction = if_greater(0, gy, _UP + tilt * ratio, _DOWN - tilt * ratio)
            store(orientation, (y, x), if_greater(_BINS, direction, direction, 0))
        repeat_last_column(magnitude, y, width)
        repeat_last_column(orientation, y, width)


@kernel
def _hog(
    magnitude: np.ndarray,
    orientation: np.ndarray,
    rows: int,
    columns: int,
    weights: np.ndarray,
    votes: np.ndarray,
    histograms: np.ndarray,
    out: np.ndarray,
    margin: int,
) -> None:
    """Take each row of cells through all the steps, while it is in the nearest cache.

    `histograms` is (_RING, bins, columns), with cell (y, x) at [y % _RING, :, x + 1], and `energy`
    is like it. `gains` has the 2 x 2 block that starts at that cell at [y % _RING, x].
    """
    energy = np.zeros((_RING, histograms.shape[2]), np.float32)
    gains = np.zeros((_RING, histograms.shape[2]), np.float32)
    channels = np.zeros((_CHANNELS, LANES), np.float32)
    votes[:] = 0
    for row in range(rows + 1):
        _vote(magnitude, orientation, row, rows, columns, weights, votes)
        _collect(votes, row, columns, histograms)
        if row >= 1:
            _cell_energy(histograms, row - 1, columns, energy)
        if row >= 2:
            _block_gains(energy, row - 2, columns, gains)
        if row >= 3:
            _normalise(histograms, gains, row - 3, columns - 2, channels, out, margin)


@leaf
def _vote(
    magnitude: np.ndarray,
    orientation: np.ndarray,
    row: int,
    rows: int,
    columns: int,
    weights: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add the bilinear votes of one row of squares, which lies between cell rows row - 1 and row.

    The pixels of a square between four cell centres vote for the same four cells, so each casts
    one four-lane vote. Square i lies between cells i - 1 and i.
    """
    votes, cell = ending_in(votes, (_BINS * _CORNERS,)), len(weights)
    half = cell // 2
    top = row * cell - half
    for y in range(max(top, 1), min(top + cell, rows * cell - 1)):
        source = min(y, len(magnitude) - 2)
        # Going square by square keeps two votes for one bin from waiting on each other.
        for phase in range(cell):
            shares = load(weights, (y - top, phase, 0), _CORNERS)
            stop = columns + 1 if phase < half - 1 else columns
            for square in range(0 if phase > half else 1, stop):
                pixel = (source, square * cell + phase - half)
                slot = (square, peek(orientation, pixel) * _CORNERS)
                so_far = load(votes, slot, _CORNERS)
                store(votes, slot, multiply_add(shares, peek(magnitude, pixel), so_far))


@leaf
def _collect(votes: np.ndarray, row: int, columns: int, histograms: np.ndarray) -> None:
    """Move the votes into the rows of cells above and below them, which completes the one above."""
    votes, above, below = ending_in(votes, (_BINS * _CORNERS,)), (row - 1) % _RING, row % _RING
    for k in range(0, _BINS, 2):
        before = zeros(LANES, LANES)
        for x in range(0, columns + 1, LANES):
            corners = transposed(load_along(votes, (x, k * _CORNERS), 0, LANES))
            store_along(votes, (x, k * _CORNERS), 0, zeros(LANES, LANES))
            for i in range(2):
                left, right = i * _CORNERS, i * _CORNERS + 2
                up = corners[left] + shifted(before[right], corners[right])
                down = corners[left + 1] + shifted(before[right + 1], corners[right + 1])
                so_far = load(histograms, (above, k + i, x), LANES)
                store(histograms, (above, k + i, x), so_far + up)
                store(histograms, (below, k + i, x), down)
            before = corners


@leaf
def _cell_energy(histograms: np.ndarray, row: int, columns: int, energy: np.ndarray) -> None:
    own = row % _RING
    for x in range(0, columns + 1, LANES):
        total = splat(0, LANES)
        for k in range(_HALF_TURN):
            both = load(histograms, (own, k, x), LANES)
            both += load(histograms, (own, k + _HALF_TURN, x), LANES)
            total = multiply_add(both, both, total)
        store(energy, (own, x), total)


@leaf
def _block_gains(energy: np.ndarray, row: int, columns: int, gains: np.ndarray) -> None:
    """Write the normalising factors of the blocks that start in one row."""
    upper, lower = row % _RING, (row + 1) % _RING
    for x in range(0, columns - 1, LANES):
        left = load(energy, (upper, x + 1), LANES) + load(energy, (lower, x + 1), LANES)
        right = load(energy, (upper, x + 2), LANES) + load(energy, (lower, x + 2), LANES)
        store(gains, (upper, x), 1 / square_root(left + right + _ENERGY_FLOOR))


@leaf
def _normalise(
    histograms: np.ndarray,
    gains: np.ndarray,
    y: int,
    columns: int,
    channels: np.ndarray,
    out: np.ndarray,
    margin: int,
) -> None:
    """Normalise row y of the features by each of four blocks, clip, and sum into the channels."""
    channels, upper, own = ending_in(channels, (_CHANNELS, LANES)), y % _RING, (y + 1) % _RING
    for x in range(0, columns, LANES):
        g0, g1 = load(gains, (own, x + 1), LANES), load(gains, (upper, x + 1), LANES)
        g2, g3 = load(gains, (own, x), LANES), load(gains, (upper, x), LANES)
        t0 = t1 = t2 = t3 = splat(0, LANES)
        for k in range(_BINS):
            votes = load(histograms, (own, k, x + 2), LANES)
            h0, h1 = minimum(votes * g0, _CLIP), minimum(votes * g1, _CLIP)
            h2, h3 = minimum(votes * g2, _CLIP), minimum(votes * g3, _CLIP)
            store(channels, (k, 0), ((h0 + h1) + (h2 + h3)) * 0.5)
            t0, t1, t2, t3 = t0 + h0, t1 + h1, t2 + h2, t3 + h3
        for k in range(_HALF_TURN):
            votes = load(histograms, (own, k, x + 2), LANES)
            votes += load(histograms, (own, k + _HALF_TURN, x + 2), LANES)
            h0, h1 = minimum(votes * g0, _CLIP), minimum(votes * g1, _CLIP)
            h2, h3 = minimum(votes * g2, _CLIP), minimum(votes * g3, _CLIP)
            store(channels, (_BINS + k, 0), ((h0 + h1) + (h2 + h3)) * 0.5)
        w = _TEXTURE_WEIGHT
        store_along(channels, (_BINS + _HALF_TURN, 0), 0, (t0 * w, t1 * w, t2 * w, t3 * w))
        for k in range(0, _CHANNELS, LANES):
            cells = transposed(load_along(channels, (k, 0), 0, LANES))
            store_along(out, (margin + y, margin + x, k), 1, cells)
