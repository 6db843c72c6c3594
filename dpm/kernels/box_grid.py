"""A spatial index for suppression and voting, which keeps their time linear in an image's size.

The plane is divided into squares about as large as the boxes. A box is filed under every square
that it touches, so two boxes that overlap always share a square.
"""

from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import leaf, subroutine


class BoxGrid(NamedTuple):
    """The boxes filed under square (row, column) are members[starts[...]:stops[...]], in order."""

    left: float
    top: float
    """The corner of square (0, 0), in pixels."""
    scale: float
    """The number of squares per pixel, along each axis."""
    starts: np.ndarray
    stops: np.ndarray
    members: np.ndarray


@subroutine
def empty_grid(bounds: np.ndarray, fineness: float) -> BoxGrid:
    """Make a grid with room to file each of one or more upright (n, 4) boxes once.

    About `fineness` squares fit along a typical box. More make filing slower, and leave fewer
    unrelated boxes in each square.
    """
    left = top = np.inf
    right = bottom = -np.inf
    squared_sides = 0.0
    for i in range(len(bounds)):
        x1, y1, x2, y2 = bounds[i, 0], bounds[i, 1], bounds[i, 2], bounds[i, 3]
        if not abs(x1 + y1 + x2 + y2) < np.inf:
            raise ValueError("a box's coordinates must be finite")
        left, right = min(left, x1, x2), max(right, x1, x2)
        top, bottom = min(top, y1, y2), max(bottom, y1, y2)
        squared_sides += max(x2 - x1, y2 - y1) ** 2
    # With this side, the numbers of squares and of entries are a few times that of the boxes.
    width, height, count = right - left, bottom - top, len(bounds)
    side = max(np.sqrt(max(squared_sides, width * height) / count), (width + height) / count, 1.0)
    scale = fineness / side
    shape = int(height * scale) + 1, int(width * scale) + 1
    starts, stops = np.empty(shape, np.int64), np.empty(shape, np.int64)
    grid = BoxGrid(left, top, scale, starts, stops, np.empty(0, np.int32))
    stops.fill(0)
    for i in range(count):
        first_column, first_row, last_column, last_row = squares_of(grid, bounds, i)
        for row in range(first_row, last_row + 1):
            for column in range(first_column, last_column + 1):
                stops[row, column] += 1
    entries = 0
    for row in range(shape[0]):
        for column in range(shape[1]):
            starts[row, column] = entries
            entries += stops[row, column]
            stops[row, column] = starts[row, column]
    return BoxGrid(left, top, scale, starts, stops, np.empty(entries, np.int32))


@leaf
def square_at(grid: BoxGrid, x: float, y: float) -> tuple[int, int]:
    """Return the column and row of the square that holds a point."""
    return int((x - grid.left) * grid.scale), int((y - grid.top) * grid.scale)


@leaf
def squares_of(grid: BoxGrid, bounds: np.ndarray, i: int) -> tuple[int, int, int, int]:
    """Return the first column and row that box i touches, and then the last ones."""
    return square_at(grid, bounds[i, 0], bounds[i, 1]) + square_at(grid, bounds[i, 2], bounds[i, 3])


@leaf
def file_box(grid: BoxGrid, bounds: np.ndarray, i: int) -> None:
    """Append box i to every square that it touches."""
    first_column, first_row, last_column, last_row = squares_of(grid, bounds, i)
    for row in range(first_row, last_row + 1):
        for column in range(first_column, last_column + 1):
            grid.members[grid.stops[row, column]] = i
            grid.stops[row, column] += 1


@leaf
def is_first_shared(
    grid: BoxGrid, bounds: np.ndarray, i: int, j: int, column: int, row: int
) -> bool:
    """Say whether this is the top-left one of the squares that boxes i and j share."""
    x, y = max(bounds[i, 0], bounds[j, 0]), max(bounds[i, 1], bounds[j, 1])
    first_column, first_row = square_at(grid, x, y)
    return first_column == column and first_row == row
