"""Colour and texture channels, on the same cells as HOG.

Each pixel gets a colour code and a local binary pattern (Ojala et al., PAMI 2002). Tables
turn each into LANES shares that sum to one, and a feature is the square root of a share's
mean over the two by two cells around its centre. No channel changes under mirroring.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.features.hog import HOG_CHANNELS, cell_count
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

COLOURS = slice(HOG_CHANNELS, HOG_CHANNELS + LANES)
TEXTURES = slice(COLOURS.stop, COLOURS.stop + LANES)
ALL_CHANNELS = TEXTURES.stop

_SHADES = 16
# Green stands in for brightness. A neighbour must exceed noise to count as brighter.
_GREEN = 1
_NOISE = 1.5
_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


class Codes(NamedTuple):
    """Each pixel's codes, (height, width) uint16. Those of the outermost ring are not set."""

    colour: np.ndarray
    pattern: np.ndarray


@cache
def colour_shares() -> np.ndarray:
    """(4096, 8): how black, grey, white, red, orange, yellow, green and blue each code is."""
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
    """(256, 8), one-hot: a pattern's one arc of brighter neighbours by its length, or "ragged"."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    changes = (bits != np.roll(bits, 1, axis=1)).sum(axis=1)
    kind = np.array([0, 1, 1, 2, 3, 4, 5, 5, 6])[bits.sum(axis=1)]
    return np.eye(LANES, dtype=np.float32)[np.where(changes <= 2, kind, 7)]


def codes(image: np.ndarray, scratch: Scratch) -> Codes:
    """The codes of a (3, height, width) float32 image that is at least 10 pixels wide."""
    found = Codes(*scratch.array("codes", (2, *image.shape[1:]), np.uint16))
    _codes(image, *found)
    return found


def surface(pixels: Codes, cell: int, out: np.ndarray, margin: int) -> None:
    """Write the features to out[margin + y, margin + x, HOG_CHANNELS:], on `hog`'s cells."""
    rows, columns = (cell_count(side, cell) for side in pixels.colour.shape)
    _pool(*pixels, colour_shares(), texture_shares(), cell, rows, columns, out, margin)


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
            bar, code = load(image, (_GREEN, y, x), LANES) + _NOISE, splat(0, LANES)
            for bit in range(len(_RING)):
                dy, dx = _RING[bit]
                code += if_greater(load(image, (_GREEN, y + dy, x + dx), LANES), bar, 1 << bit, 0)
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
) -> None:
    """Sum over the squares between cell centres, then over the four that meet at a centre.

    `squares` holds the last two rows of them. Pixels past the last coded one repeat it.
    """
    colours, textures = ending_in(colours, (LANES,)), ending_in(textures, (LANES,))
    squares = np.empty((2, columns + 1, 2 * LANES), np.float32)
    height, width = colour.shape
    share = 1 / (2 * cell) ** 2
    for row in range(rows + 1):
        for square in range(squares.shape[1]):
            hues = grain = splat(0, LANES)
            for i in range(cell):
                y = min(row * cell + cell // 2 + i, height - 2)
                for j in range(0, cell, 2):
                    x = square * cell + cell // 2 + j
                    a, b = (y, min(x, width - 2)), (y, min(x + 1, width - 2))
                    hues += load(colours, (peek(colour, a), 0), LANES) + load(
                        colours, (peek(colour, b), 0), LANES
                    )
                    grain += load(textures, (peek(pattern, a), 0), LANES) + load(
                        textures, (peek(pattern, b), 0), LANES
                    )
            store(squares, (row % 2, square, 0), hues)
            store(squares, (row % 2, square, LANES), grain)
        for x in range(squares.shape[1] - 1 if row else 0):
            for lane in range(0, 2 * LANES, LANES):
                a0, a1 = load_along(squares, (0, x, lane), 0, 2)
                b0, b1 = load_along(squares, (0, x + 1, lane), 0, 2)
                feature = square_root(((a0 + a1) + (b0 + b1)) * share)
                store(out, (margin + row - 1, margin + x, HOG_CHANNELS + lane), feature)
