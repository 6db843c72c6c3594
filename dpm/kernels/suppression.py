"""Greedy non-maximum suppression of upright or oriented boxes."""

import numpy as np

from dpm.kernels.box_grid import BoxGrid, empty_grid, file_box, is_first_shared, squares_of
from dpm.kernels.intersection import (
    POLYGONS,
    bounds_and_corners,
    box_area,
    oriented_intersection,
    upright_intersection,
)
from dpm.kernels.jit import kernel, leaf


def suppress(boxes: np.ndarray, overlap: float, of_union: bool = False) -> np.ndarray:
    """Return the indices of the boxes that survive, in increasing order.

    `boxes` is sorted best first, and is (n, 4) if upright or (n, 4, 2) if oriented. A box is
    dropped when a kept one covers more than `overlap` of *its own* area. That is voc-release5's
    rule. With `of_union`, the measure is intersection over union instead.
    """
    kept = np.ones(len(boxes), np.bool_)
    if len(boxes) and overlap < 1:
        _suppress(*bounds_and_corners(boxes), float(overlap), of_union, kept)
    return np.flatnonzero(kept)


@kernel
def _suppress(
    bounds: np.ndarray, corners: np.ndarray | None, overlap: float, of_union: bool, kept: np.ndarray
) -> None:
    grid, polygons = empty_grid(bounds, 1.0), np.empty(POLYGONS)
    for i in range(len(bounds)):
        kept[i] = not _is_covered(grid, bounds, corners, i, overlap, of_union, polygons)
        if kept[i]:
            file_box(grid, bounds, i)


@leaf
def _is_covered(
    grid: BoxGrid,
    bounds: np.ndarray,
    corners: np.ndarray | None,
    i: int,
    overlap: float,
    of_union: bool,
    polygons: np.ndarray,
) -> bool:
    """Say whether any box in the grid covers more than `overlap` of box i."""
    area = box_area(bounds, corners, i)
    first_column, first_row, last_column, last_row = squares_of(grid, bounds, i)
    for row in range(first_row, last_row + 1):
        for column in range(first_column, last_column + 1):
            # The boxes kept last are the closest in score, and so the likeliest to be alike.
            for entry in range(grid.stops[row, column] - 1, grid.starts[row, column] - 1, -1):
                j = grid.members[entry]
                shared = upright_intersection(bounds, i, j)
                if not shared / area > overlap:
                    continue
                if corners is not None:
                    if not is_first_shared(grid, bounds, i, j, column, row):
                        continue
                    shared = oriented_intersection(corners, i, j, polygons)
                whole = area + box_area(bounds, corners, j) - shared if of_union else area
                if shared / whole > overlap:
                    return True
    return False
