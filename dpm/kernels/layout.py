"""Kernels that transpose and fill blocks of memory for the other kernels."""

import numpy as np

from dpm.kernels.jit import kernel, subroutine
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import LANES, load, load_along, store, store_along, transposed


@subroutine
def transpose(source: np.ndarray, out: np.ndarray) -> None:
    """Set out[x, y] = source[y, x].

    `source` must have a multiple of LANES rows, and at least LANES columns.
    """
    for y in range(0, source.shape[0], LANES):
        for next_x in range(0, source.shape[1], LANES):
            x = min(next_x, source.shape[1] - LANES)
            store_along(out, (x, y), 0, transposed(load_along(source, (y, x), 0, LANES)))


@kernel
def fill_between(
    maps: np.ndarray, extent: Rect, outer: Rect, inner: Rect, values: np.ndarray
) -> None:
    """Set the cells of maps[i] to values[i] where they are inside `outer` but not `inner`.

    `maps` is (count, rows, columns, depth) and `values` is (count, depth), where the depth is a
    multiple of LANES. The rectangles share one grid, of which `maps` covers `extent`.
    """
    top, bottom, left, right = outer
    for i in range(len(values)):
        for y in range(top, bottom):
            cut = inner.top <= y < inner.bottom
            for lane in range(0, maps.shape[3], LANES):
                value = load(values, (i, lane), LANES)
                for x in range(left, min(inner.left, right) if cut else right):
                    store(maps, (i, y - extent.top, x - extent.left, lane), value)
                for x in range(max(inner.right, left) if cut else right, right):
                    store(maps, (i, y - extent.top, x - extent.left, lane), value)
