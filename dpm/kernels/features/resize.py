"""Resizing by area averaging. The vertical pass comes first, and results stay in float32."""

from typing import Any, NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf, subroutine
from dpm.kernels.simd.vector import (
    LANES,
    ending_in,
    load,
    load_along,
    multiply_add,
    peek,
    pushed,
    store_along,
    transposed,
    zeros,
)

TAPS = 3
"""An output reads this many source pixels, since no image shrinks by more than half at once."""
# voc-release5 drops a source pixel of which no more than this is covered.
_NEGLIGIBLE = 0.001


class Axis(NamedTuple):
    """How one axis is resized, and which part of it the source and target arrays hold."""

    source: int
    target: int
    """These are the lengths of the whole axis before and after, in pixels."""
    source_start: int = 0
    target_start: int = 0
    """These are the pixels of the whole axis at which the two arrays start."""

    def reach(self, count: int) -> tuple[int, int]:
        """Return the half-open range of source pixels that the first `count` outputs read."""
        first, last = self.target_start, self.target_start + count - 1
        return _interval.py_func(self, first)[0], _interval.py_func(self, last)[0] + TAPS


@subroutine
def _interval(axis: Axis, output: int) -> tuple[int, float, float]:
    """Return an output's first source pixel, and the start and width of the span it averages.

    When enlarging, which voc-release5 never does, the width stays at one pixel. That amounts to
    linear interpolation.
    """
    step = axis.source / axis.target
    width = max(step, 1.0)
    start = min(max(output * step - (width - step) / 2, 0.0), axis.source - width)
    return min(int(start + _NEGLIGIBLE), axis.source - TAPS), start, width


@subroutine
def _tabulate(axis: Axis, first: np.ndarray, weights: np.ndarray) -> None:
    """Fill the tables so that output i is the sum of weights[i, t] · source[first[i] + t]."""
    for i in range(len(first)):
        pixel, start, width = _interval(axis, axis.target_start + i)
        first[i] = pixel - axis.source_start
        for tap in range(TAPS):
            covered = min(pixel + tap + 1, start + width) - max(pixel + tap, start)
            weights[i, tap] = covered / width if covered > _NEGLIGIBLE else 0


def resize(image: np.ndarray, down: Axis, across: Axis, out: np.ndarray) -> None:
    """Resample `image` into `out`, which is (3, rows, columns) float32 with sides of LANES or more.

    `image` is either (height, width, 3) uint8 with sides of TAPS or more, or has the form of `out`.
    """
    if image.dtype == np.uint8:
        image = image.reshape(1, len(image), -1)
        image.flags.writeable = False  # One compiled version then serves every caller.
    _resize(image, down, across, out)


@kernel
def _resize(planes: np.ndarray, down: Axis, across: Axis, out: np.ndarray) -> None:
    """Resize LANES output rows at a time, transposing between the passes so that both sum vectors.

    A last, partial block is moved back to overlap the one before it.
    """
    _, height, width = out.shape
    first_row, row_weights = np.empty(height, np.int64), np.empty((height, TAPS), np.float32)
    first_column, column_weights = np.empty(width, np.int64), np.empty((width, TAPS), np.float32)
    _tabulate(down, first_row, row_weights)
    _tabulate(across, first_column, column_weights)
    columns = np.empty((planes.shape[2], LANES), np.float32)
    colours = 3 // len(planes)
    start, stop = first_column[0] * colours, (first_column[-1] + TAPS) * colours
    for plane in range(len(planes)):
        for next_y in range(0, height, LANES):
            y = min(next_y, height - LANES)
            for next_x in range(start, stop, LANES):
                x = min(next_x, planes.shape[2] - LANES)
                block = zeros(LANES, LANES)
                for i in range(LANES):
                    a, b, c = load_along(planes, (plane, peek(first_row, (y + i,)), x), 1, TAPS)
                    block = pushed(block, _weighted(a, b, c, row_weights, y + i))
                store_along(columns, (x, 0), 0, transposed(block))
            for next_x in range(0, width, LANES):
                x = min(next_x, width - LANES)
                for colour in range(colours):
                    block = zeros(LANES, LANES)
                    for i in range(LANES):
                        column = peek(first_column, (x + i,)) * colours + colour
                        a = load(columns, (column, 0), LANES)
                        b = load(columns, (column + colours, 0), LANES)
                        c = load(columns, (column + 2 * colours, 0), LANES)
                        block = pushed(block, _weighted(a, b, c, column_weights, x + i))
                    store_along(out, (plane + colour, y, x), 1, transposed(block))


@leaf
def _weighted(a: Any, b: Any, c: Any, weights: np.ndarray, at: int) -> Any:
    weights = ending_in(weights, (TAPS,))
    first = multiply_add(b, peek(weights, (at, 1)), a * peek(weights, (at, 0)))
    return multiply_add(c, peek(weights, (at, 2)), first)
