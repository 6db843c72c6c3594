"""Reading a coarse map of patches on a grid of cells, whatever its size and angle."""

import numpy as np

from dpm.kernels.jit import kernel, subroutine
from dpm.kernels.simd.vector import LANES, load, multiply_add, splat, store

_STRIDE = 2 * LANES


@subroutine
def _reach(centre: float, radius: float, length: int) -> tuple[float, int, int]:
    """Move a centre into the map, and give it with the half-open range of patches around it."""
    centre = min(max(centre, 0.0), length - 1.0)
    return centre, max(int(centre - radius + 1), 0), min(int(centre + radius) + 1, length)


@kernel
def resample(patches: np.ndarray, to_patch: np.ndarray, out: np.ndarray, margin: int) -> None:
    """Write weighted means of (rows, columns, channels) `patches` to the last channels of `out`.

    A margin of cells around `out` is left alone.
    Cell (x, y) lies at `to_patch @ (x, y, 1)`, where patches lie at whole numbers. The weights fall
    linearly to zero at the next cell, or at the next patch if that is further.
    The channels are a multiple of 2 · LANES.
    """
    rows, columns, channels = patches.shape
    wide = max(np.hypot(to_patch[0, 0], to_patch[0, 1]), 1.0)
    high = max(np.hypot(to_patch[1, 0], to_patch[1, 1]), 1.0)
    slope_x, slope_y, first_channel = 1 / wide, 1 / high, out.shape[2] - channels
    for y in range(margin, out.shape[0] - margin):
        for x in range(margin, out.shape[1] - margin):
            u = to_patch[0, 0] * x + to_patch[0, 1] * y + to_patch[0, 2]
            v = to_patch[1, 0] * x + to_patch[1, 1] * y + to_patch[1, 2]
            u, left, right = _reach(u, wide, columns)
            v, top, bottom = _reach(v, high, rows)
            for channel in range(0, channels, _STRIDE):
                total, weights = splat(np.float32(0), _STRIDE), np.float32(0)
                for row in range(top, bottom):
                    down = 1 - abs(row - v) * slope_y
                    for column in range(left, right):
                        weight = np.float32(down * (1 - abs(column - u) * slope_x))
                        patch = load(patches, (row, column, channel), _STRIDE)
                        total, weights = multiply_add(patch, weight, total), weights + weight
                store(out, (y, x, first_channel + channel), total * (np.float32(1) / weights))
