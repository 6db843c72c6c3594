"""Colour and texture channels, on the same cells as HOG.

Each pixel gets a colour code and a local binary pattern (Ojala et al., PAMI 2002). A table turns
each code into 8 shares that sum to one. A feature is the square root of a share's mean over the
square, two cells wide, around the cell's centre. No channel changes under mirroring.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.features.hog import cell_count
from dpm.kernels.jit import kernel
from dpm.kernels.scratch import Scratch
from dpm.kernels.simd.vector import (
    LANES,
    ending_in,
    if_greater,
    load,
    load_along,
    multiply_add,
    peek,
    rounded_down,
    splat,
    square_root,
    store,
)

_SHADES = 16
# Green stands in for brightness. A neighbour must exceed noise to count as brighter.
_GREEN = 1
_NOISE = 1.5
_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


class Codes(NamedTuple):
    """Each pixel's two codes, as (height, width) uint16. Those of the border pixels are not set."""

    colour: np.ndarray
    pattern: np.ndarray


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
    return np.vstack([greys * (1 - vivid), hues * vivid]).T.astype(np.float32, order="C")


@cache
def texture_shares() -> np.ndarray:
    """Tabulate the texture class of each local binary pattern, as one-hot rows of a (256, 8) array.

    If the brighter neighbours form one arc, its length decides the class: 0, 1 or 2, 3, 4, 5, 6 or
    7, and 8. All other patterns fall in the last class.
    """
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    changes = (bits != np.roll(bits, 1, axis=1)).sum(axis=1)
    kind = np.array([0, 1, 1, 2, 3, 4, 5, 5, 6])[bits.sum(axis=1)]
    return np.eye(LANES, dtype=np.float32)[np.where(changes <= 2, kind, 7)]


def codes(image: np.ndarray, scratch: Scratch) -> Codes:
    """Compute the codes of a (3, height, width) float32 image at least 10 pixels wide."""
    found = Codes(*scratch.array("codes", (2, *image.shape[1:]), np.uint16))
    _codes(image, *found)
    return found


def pool(pixels: Codes, cell: int, out: np.ndarray, margin: int, first_channel: int) -> None:
    """Write the 8 colour and 8 texture features to out[margin + y, margin + x, first_channel:].

    The cells are those of `hog`, with a side of `cell` pixels, which must be even.
    """
    rows, columns = (cell_count(side, cell) for side in pixels.colour.shape)
    _pool(
        *pixels, colour_shares(), texture_shares(), cell, rows, columns, out, margin, first_channel
    )


@kernel
def _codes(image: np.ndarray, colour: np.ndarray, pattern: np.ndarray) -> None:
    _, height, width = image.shape
    for y in range(1, height - 1):
        for next_x in range(1, width - 1, LANES):
            x = min(next_x, width - 1 - LANES)
            code = splat(0, LANES)
            for c in range(3):
                shade = rounded_down(
                    multiply_add(load(image, (c, y, x), LANES), _SHADES / 256, 0.03)
                )
                code = multiply_add(code, _SHADES, shade)
            store(colour, (y, x), code)
            threshold, code = load(image, (_GREEN, y, x), LANES) + _NOISE, splat(0, LANES)
            for bit in range(len(_RING)):
                dy, dx = _RING[bit]
                neighbour = load(image, (_GREEN, y + dy, x + dx), LANES)
                code += if_greater(neighbour, threshold, 1 << bit, 0)
            store(pattern, (y, x), code)


@kernel
def _pool(
    colour: np.ndarray,
    pattern: np.ndarray,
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
    squares = np.empty((2, columns + 1, 2 * LANES), np.float32)
    height, width = colour.shape
    share = 1 / (2 * cell) ** 2
    for row in range(rows + 1):
        for square in range(squares.shape[1]):
            colour_sum = texture_sum = splat(0, LANES)
            for i in range(cell):
                y = min(row * cell + cell // 2 + i, height - 2)
                for j in range(0, cell, 2):
                    x = square * cell + cell // 2 + j
                    a, b = (y, min(x, width - 2)), (y, min(x + 1, width - 2))
                    p, q = (peek(colour, a), 0), (peek(colour, b), 0)
                    colour_sum += load(colours, p, LANES) + load(colours, q, LANES)
                    p, q = (peek(pattern, a), 0), (peek(pattern, b), 0)
                    texture_sum += load(textures, p, LANES) + load(textures, q, LANES)
            store(squares, (row % 2, square, 0), colour_sum)
            store(squares, (row % 2, square, LANES), texture_sum)
        for x in range(squares.shape[1] - 1 if row else 0):
            for lane in range(0, 2 * LANES, LANES):
                a0, a1 = load_along(squares, (0, x, lane), 0, 2)
                b0, b1 = load_along(squares, (0, x + 1, lane), 0, 2)
                feature = square_root(((a0 + a1) + (b0 + b1)) * share)
                store(out, (margin + row - 1, margin + x, first_channel + lane), feature)
