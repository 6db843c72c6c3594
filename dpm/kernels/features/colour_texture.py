"""Colour and texture channels, on the same cells as HOG.

Each pixel gets a colour code and a local binary pattern (Ojala et al., PAMI 2002). A table turns
each code into 8 shares that sum to one. A feature is the square root of a share's mean over the
square, two cells wide, around the cell's centre. No channel changes under mirroring.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.features.hog import cell_count
from dpm.kernels.features.pixels import OVERHANG, repeat_last_column, wide_enough
from dpm.kernels.jit import kernel
from dpm.kernels.scratch import Scratch, aligned
from dpm.kernels.simd.vector import (
    LANES,
    WIDE,
    ending_in,
    if_greater,
    load,
    multiply_add,
    peek,
    rounded_down,
    splat,
    square_root,
    store,
)

_SHADES = 16
_PATTERN_BITS = 8
# Green stands in for brightness. A neighbour must exceed noise to count as brighter.
_GREEN = 1
_NOISE = 1.5
_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


class Codes(NamedTuple):
    """Each pixel's colour code, followed by the bits of its pattern.

    The array is int32, and a little wider than the image.
    """

    values: np.ndarray
    height: int
    width: int


@cache
def colour_shares() -> np.ndarray:
    """Tabulate how black, grey, white, red, orange, yellow, green and blue each colour code is.

    The result is (4096, 8). A code has four bits each of red, green and blue, with red highest.
    """
    rgb = (np.indices((_SHADES,) * 3).reshape(3, -1) + 0.5) / _SHADES
    red, green, blue = rgb
    value, chroma = rgb.max(axis=0), np.ptp(rgb, axis=0)
    hue = np.degrees(np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue))
    vivid = np.clip((chroma / (value + 0.2) - 0.03) / 0.3, 0, 1)
    greys = [np.interp(value, (0.1, 0.5, 0.9), peak) for peak in np.eye(3)]
    hues = [np.interp(hue, (-10, 25, 55, 110, 215), peak, period=360) for peak in np.eye(5)]
    return aligned(np.vstack([greys * (1 - vivid), hues * vivid]).T)


@cache
def texture_shares() -> np.ndarray:
    """Tabulate the texture class of each local binary pattern, as one-hot rows of a (256, 8) array.

    If the brighter neighbours form one arc, its length decides the class: 0, 1 or 2, 3, 4, 5, 6 or
    7, and 8. All other patterns fall in the last class.
    """
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    changes = (bits != np.roll(bits, 1, axis=1)).sum(axis=1)
    kind = np.array([0, 1, 1, 2, 3, 4, 5, 5, 6])[bits.sum(axis=1)]
    return aligned(np.eye(LANES)[np.where(changes <= 2, kind, 7)])


def codes(image: np.ndarray, scratch: Scratch) -> Codes:
    """Compute the codes of a (3, height, width) float32 image."""
    (_, height, width), image = image.shape, wide_enough(image)
    values = scratch.array("codes", (height, image.shape[2] + OVERHANG), np.int32)
    _codes(image, width, values)
    return Codes(values, height, width)


def pool(pixels: Codes, cell: int, out: np.ndarray, margin: int, first_channel: int) -> None:
    """Write the 8 colour and 8 texture features to out[margin + y, margin + x, first_channel:].

    The cells are those of `hog`, with a side of `cell` pixels, which must be even.
    """
    rows, columns = cell_count(pixels.height, cell), cell_count(pixels.width, cell)
    tables = colour_shares(), texture_shares()
    _pool(pixels.values, *tables, cell, rows, columns, out, margin, first_channel)


@kernel
def _codes(image: np.ndarray, width: int, out: np.ndarray) -> None:
    for y in range(1, image.shape[1] - 1):
        for next_x in range(1, width - 1, WIDE):
            x = min(next_x, image.shape[2] - 1 - WIDE)
            colour = splat(0, WIDE)
            for c in range(3):
                shade = rounded_down(
                    multiply_add(load(image, (c, y, x), WIDE), _SHADES / 256, 0.03)
                )
                colour = multiply_add(colour, _SHADES, shade) if c else shade
            threshold = load(image, (_GREEN, y, x), WIDE) + _NOISE
            # Two sums halve the time that each addition waits for the one before.
            even, odd = colour * (1 << _PATTERN_BITS), splat(0, WIDE)
            for bit in range(_PATTERN_BITS):
                dy, dx = _RING[bit]
                neighbour = load(image, (_GREEN, y + dy, x + dx), WIDE)
                even, odd = odd, even + if_greater(neighbour, threshold, 1 << bit, 0)
            store(out, (y, x), even + odd)
        repeat_last_column(out, y, width)


@kernel
def _pool(
    pixels: np.ndarray,
    colours: np.ndarray,
    textures: np.ndarray,
    cell: int,
    rows: int,
    columns: int,
    out: np.ndarray,
    margin: int,
    first_channel: int,
) -> None:
    """Sum the shares over each square between four cell centres, then over the four around each.

    `squares` holds the last two rows of those sums. Pixels past the last coded one repeat it.
    """
    colours, textures = ending_in(colours, (LANES,)), ending_in(textures, (LANES,))
    squares = ending_in(np.empty((2, columns + 1, WIDE), np.float32), (WIDE,))
    half, last, share = cell // 2, len(pixels) - 2, 1 / (2 * cell) ** 2
    for row in range(rows + 1):
        now = row % 2
        for square in range(columns + 1):
            store(squares, (now, square, 0), splat(0, WIDE))
        for i in range(half):
            y = row * cell + half + 2 * i
            upper, lower = min(y, last), min(y + 1, last)
            for j in range(half):
                for square in range(columns + 1):
                    x = square * cell + half + 2 * j
                    colour = load(squares, (now, square, 0), LANES)
                    texture = load(squares, (now, square, LANES), LANES)
                    for pixel in ((upper, x), (upper, x + 1), (lower, x), (lower, x + 1)):
                        code = np.uint32(peek(pixels, pixel))
                        colour += load(colours, (code >> _PATTERN_BITS, 0), LANES)
                        texture += load(textures, (code & ((1 << _PATTERN_BITS) - 1), 0), LANES)
                    store(squares, (now, square, 0), colour)
                    store(squares, (now, square, LANES), texture)
        for x in range(columns if row else 0):
            left = load(squares, (0, x, 0), WIDE) + load(squares, (1, x, 0), WIDE)
            right = load(squares, (0, x + 1, 0), WIDE) + load(squares, (1, x + 1, 0), WIDE)
            feature = square_root((left + right) * share)
            store(out, (margin + row - 1, margin + x, first_channel), feature)
