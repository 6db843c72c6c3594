"""Resizing by area averaging, vertical pass first, in float32 and never rounded."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel
from dpm.kernels.scratch import Scratch
from dpm.kernels.vector import (
    LANES,
    load,
    load_along,
    multiply_add,
    peek,
    splat,
    store,
    store_along,
    transposed,
)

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
        return Taps(self.first - start, self.weights)

    @property
    def reach(self) -> tuple[int, int]:
        """The half-open range of source pixels that is read."""
        return int(self.first[0]), int(self.first[-1]) + self.weights.shape[1]


@lru_cache(maxsize=2048)
def area_taps(source: int, target: int) -> Taps:
    """Each output averages the source interval that it covers.

    Enlarging, which voc-release5 never does, keeps that interval one pixel wide, and so
    interpolates linearly.
    """
    step = source / target
    width = max(step, 1.0)
    start = np.clip(np.arange(target) * step - (width - step) / 2, 0, source - width)
    first = (start + _NEGLIGIBLE).astype(np.int64)
    count = int((np.ceil(start + width - _NEGLIGIBLE) - first).max())
    first = np.minimum(first, source - count)
    pixel = first[:, None] + np.arange(count)
    covered = np.minimum(pixel + 1, start[:, None] + width) - np.maximum(pixel, start[:, None])
    return Taps(first, np.where(covered > _NEGLIGIBLE, covered / width, 0).astype(np.float32))


def resize(image: np.ndarray, down: Taps, across: Taps, out: np.ndarray, scratch: Scratch) -> None:
    """Resample `image` into `out`, which is (3, rows, columns) float32, each side LANES or more.

    `image` is (height, width, 3) uint8, at least 3 pixels wide, or has the form of `out`.
    """
    if image.dtype == np.uint8:
        image = image.reshape(1, len(image), -1)
        image.flags.writeable = False  # One compiled version then serves every caller.
    strip = scratch.array("resize strip", (image.shape[2] + LANES, LANES))
    _resize(image, *down, *across, strip, out)


@kernel
def _resize(
    planes: np.ndarray,
    first_row: np.ndarray,
    row_weights: np.ndarray,
    first_column: np.ndarray,
    column_weights: np.ndarray,
    strip: np.ndarray,
    out: np.ndarray,
) -> None:
    """Both passes sum whole vectors and transpose the result, LANES output rows at a time.

    A last, partial block of rows or columns is moved back to overlap the one before it.
    """
    _, rows, columns = out.shape
    interleaved = 3 // len(planes)
    block = len(strip) - LANES
    start = first_column[0] * interleaved
    stop = (first_column[-1] + column_weights.shape[1]) * interleaved
    for plane in range(len(planes)):
        for next_y in range(0, rows, LANES):
            y = min(next_y, rows - LANES)
            for next_x in range(start, stop, LANES):
                x = min(next_x, planes.shape[2] - LANES)
                for i in range(LANES):
                    source, total = peek(first_row, (y + i,)), splat(0, LANES)
                    for tap in range(row_weights.shape[1]):
                        pixels = load(planes, (plane, source + tap, x), LANES)
                        total = multiply_add(pixels, peek(row_weights, (y + i, tap)), total)
                    store(strip, (block + i, 0), total)
                store_along(strip, (x, 0), 0, transposed(load_along(strip, (block, 0), 0, LANES)))
            for colour in range(interleaved):
                for next_x in range(0, columns, LANES):
                    x = min(next_x, columns - LANES)
                    for i in range(LANES):
                        source, total = peek(first_column, (x + i,)), splat(0, LANES)
                        for tap in range(column_weights.shape[1]):
                            pixels = load(strip, ((source + tap) * interleaved + colour, 0), LANES)
                            total = multiply_add(pixels, peek(column_weights, (x + i, tap)), total)
                        store(strip, (block + i, 0), total)
                    finished = transposed(load_along(strip, (block, 0), 0, LANES))
                    store_along(out, (plane + colour, y, x), 1, finished)
