"""Resizing by area averaging, vertical pass first, in float32 and never rounded."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel
from dpm.kernels.scratch import Scratch
from dpm.kernels.vector import (
    LANES,
    ending_in,
    load,
    load_along,
    multiply_add,
    peek,
    store,
    store_along,
    transposed,
)

TAPS = 3
"""The source pixels under one output, since no image shrinks by more than half at once."""
# voc-release5 drops a source pixel of which no more than this is covered.
_NEGLIGIBLE = 0.001


class Taps(NamedTuple):
    """Along one axis, output i is the sum over t of weights[i, t] · source[first[i] + t]."""

    first: np.ndarray
    weights: np.ndarray

    def window(self, start: int, stop: int) -> "Taps":
        """The taps of outputs start..stop."""
        return Taps(self.first[start:stop], self.weights[start:stop])

    def after(self, start: int) -> "Taps":
        """The same taps, for a source that has been cut off before `start`."""
        return Taps(self.first - start, self.weights) if start else self

    @property
    def reach(self) -> tuple[int, int]:
        """The half-open range of source pixels that is read."""
        return int(self.first[0]), int(self.first[-1]) + TAPS


@lru_cache(maxsize=2048)
def area_taps(source: int, target: int) -> Taps:
    """Each output averages the source interval that it covers.

    Enlarging, which voc-release5 never does, keeps that interval one pixel wide, and so
    interpolates linearly.
    """
    step = source / target
    width = max(step, 1.0)
    start = np.clip(np.arange(target) * step - (width - step) / 2, 0, source - width)
    first = np.minimum((start + _NEGLIGIBLE).astype(np.int64), source - TAPS)
    pixel = first[:, None] + np.arange(TAPS)
    covered = np.minimum(pixel + 1, start[:, None] + width) - np.maximum(pixel, start[:, None])
    return Taps(first, np.where(covered > _NEGLIGIBLE, covered / width, 0).astype(np.float32))


def resize(image: np.ndarray, down: Taps, across: Taps, out: np.ndarray, scratch: Scratch) -> None:
    """Resample `image` into `out`, which is (3, rows, columns) float32, each side LANES or more.

    `image` is (height, width, 3) uint8, each side TAPS or more, or has the form of `out`.
    """
    if image.dtype == np.uint8:
        image = image.reshape(1, len(image), -1)
        image.flags.writeable = False  # One compiled version then serves every caller.
    rows = scratch.array("resize rows", (LANES, image.shape[2]))
    columns = scratch.array("resize columns", rows.shape[::-1])
    done = scratch.array("resize done", (3, out.shape[2], LANES))
    _resize(image, *down, *across, rows, columns, done, out)


@kernel
def _resize(
    planes: np.ndarray,
    first_row: np.ndarray,
    row_weights: np.ndarray,
    first_column: np.ndarray,
    column_weights: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    done: np.ndarray,
    out: np.ndarray,
) -> None:
    """LANES output rows at a time: transposed between the passes, so that both sum vectors.

    A last, partial block is moved back to overlap the one before it.
    """
    columns, done = ending_in(columns, (LANES,)), ending_in(done, (LANES,))
    row_weights, column_weights = (
        ending_in(row_weights, (TAPS,)),
        ending_in(column_weights, (TAPS,)),
    )
    _, height, width = out.shape
    colours = 3 // len(planes)
    start, stop = first_column[0] * colours, (first_column[-1] + TAPS) * colours
    last = planes.shape[2] - LANES
    for plane in range(len(planes)):
        for next_y in range(0, height, LANES):
            y = min(next_y, height - LANES)
            for i in range(LANES):
                row = peek(first_row, (y + i,))
                w0, w1, w2 = row_weights[y + i, 0], row_weights[y + i, 1], row_weights[y + i, 2]
                for next_x in range(start, stop, LANES):
                    x = min(next_x, last)
                    a, b, c = load_along(planes, (plane, row, x), 1, TAPS)
                    store(rows, (i, x), multiply_add(c, w2, multiply_add(b, w1, a * w0)))
            for next_x in range(start, stop, LANES):
                x = min(next_x, last)
                store_along(columns, (x, 0), 0, transposed(load_along(rows, (0, x), 0, LANES)))

            for x in range(width):
                column = peek(first_column, (x,)) * colours
                w0, w1, w2 = column_weights[x, 0], column_weights[x, 1], column_weights[x, 2]
                for colour in range(colours):
                    a = load(columns, (column + colour, 0), LANES)
                    b = load(columns, (column + colour + colours, 0), LANES)
                    c = load(columns, (column + colour + 2 * colours, 0), LANES)
                    store(done, (colour, x, 0), multiply_add(c, w2, multiply_add(b, w1, a * w0)))
            for colour in range(colours):
                for next_x in range(0, width, LANES):
                    x = min(next_x, width - LANES)
                    block = transposed(load_along(done, (colour, x, 0), 1, LANES))
                    store_along(out, (plane + colour, y, x), 1, block)
