"""Moving and filling blocks of memory, for the other kernels."""

import numpy as np

from dpm.kernels.jit import kernel, subroutine
from dpm.kernels.vector import LANES, load, load_along, store, store_along, transposed


@subroutine
def transpose(source: np.ndarray, out: np.ndarray) -> None:
    """out[x, y] = source[y, x]. Both sides of `source` must be multiples of LANES."""
    for y in range(0, source.shape[0], LANES):
        for x in range(0, source.shape[1], LANES):
            store_along(out, (x, y), 0, transposed(load_along(source, (y, x), 0, LANES)))


@kernel
def fill_outside(
    maps: np.ndarray, top: int, bottom: int, left: int, right: int, values: np.ndarray
) -> None:
    """Set maps[i, y, x, :] to values[i] wherever (y, x) is outside the half-open rectangle.

    The last axis must be a multiple of LANES long. The rectangle may overhang the maps.
    """
    count, rows, columns, depth = maps.shape
    for i in range(count):
        for y in range(rows):
            inside = top <= y < bottom
            for lane in range(0, depth, LANES):
                value = load(values, (i, lane), LANES)
                for x in range(min(left, columns) if inside else columns):
                    store(maps, (i, y, x, lane), value)
                for x in range(max(right, 0) if inside else columns, columns):
                    store(maps, (i, y, x, lane), value)
