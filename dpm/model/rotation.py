"""Turning a component, so that one set of learned weights finds its object at any angle.

A rotating model holds its component at each of `ANGLES` angles. They are ordinary components, so
they all share one feature pyramid and the ordinary search. Each step of the angle moves the HOG
orientations on by exactly one bin, and the cells are interpolated.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.features.extractor import Extractor
from dpm.structures.oriented_boxes import centres_sizes_angles

ANGLES = 18
"""Component k is turned clockwise on the screen by k times `STEP` degrees."""
STEP = 360 / ANGLES


class Outline(NamedTuple):
    """The shape of an unturned object, around the centre of its root filter."""

    width: float
    height: float
    """Both are in cells."""
    roundness: float
    """0 for a rectangle and 1 for an ellipse. A turned ellipse needs a smaller upright box."""


def upright_boxes(corners: np.ndarray, roundness: float) -> np.ndarray:
    """Give the (..., 4) upright boxes around objects with these (..., 4, 2) oriented boxes."""
    centres, sizes, angles = centres_sizes_angles(corners)
    half = upright_sizes(sizes, angles, roundness) / 2
    return np.concatenate([centres - half, centres + half], axis=-1)


def upright_sizes(sizes: np.ndarray, angles: np.ndarray, roundness: float) -> np.ndarray:
    """Give the (..., 2) widths and heights that objects of these sizes have when turned."""
    along = abs(np.stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))], axis=-1))
    first, second = sizes[..., :1] * along, sizes[..., 1:] * along[..., ::-1]
    return (1 - roundness) * (first + second) + roundness * np.hypot(first, second)


def turned_filters(filters: np.ndarray, turn: int, extractor: Extractor, grow: bool) -> np.ndarray:
    """Turn (..., rows, columns, channels) weights by `turn` steps.

    With `grow`, the result is as large as it takes to hold them. Otherwise it keeps their size.
    """
    *leading, rows, columns, channels = filters.shape
    matrix, shape = _interpolation(rows, columns, turn, grow)
    turned = matrix.T @ filters.reshape(*leading, rows * columns, channels)
    return turned.reshape(*leading, *shape, channels).take(extractor.turn_order(turn), axis=-1)


def turned_back(
    cells: np.ndarray, shape: tuple[int, int], turn: int, extractor: Extractor, grow: bool
) -> np.ndarray:
    """Bring the (..., cells, channels) features under a turned filter to the unturned `shape`.

    This is the transpose of `turned_filters`, so the filter's score is the same on either side.
    """
    matrix, _ = _interpolation(*shape, turn, grow)
    return (matrix @ cells).take(extractor.turn_order(-turn), axis=-1)


def turned_points(points: np.ndarray, degrees: float) -> np.ndarray:
    """Turn (..., 2) x and y about the origin, clockwise on the screen."""
    turned = points @ (1, 1j) * np.exp(1j * np.radians(degrees))
    return np.stack([turned.real, turned.imag], axis=-1)


@cache
def _interpolation(
    rows: int, columns: int, turn: int, grow: bool
) -> tuple[np.ndarray, tuple[int, int]]:
    """Give the (unturned cells, turned cells) weights of cubic interpolation, and the new shape."""
    size = np.array([columns, rows])
    grid = np.indices((rows, columns)).reshape(2, -1)[::-1].T - (size - 1) / 2
    points = turned_points(grid, turn * STEP)
    extent = np.rint(2 * points.max(axis=0) + 1).astype(int) if grow else size
    points = np.clip(points + (extent - 1) / 2, 0, extent - 1)
    across, down = (_cubic(points[:, axis, None] - np.arange(extent[axis])) for axis in (0, 1))
    matrix = (down[:, :, None] * across[:, None, :]).reshape(len(grid), -1)
    matrix /= matrix.sum(axis=1, keepdims=True)
    if not grow:  # A square's corners would turn out of it, so they take no part at any angle.
        matrix[np.hypot(*grid.T) > rows / 2] = 0
    return matrix.astype(np.float32), (int(extent[1]), int(extent[0]))


def _cubic(offsets: np.ndarray) -> np.ndarray:
    """Keys's interpolation kernel, in the sharp form whose parameter is −0.75."""
    x = abs(offsets)
    return np.where(x < 1, (1.25 * x - 2.25) * x * x + 1, -0.75 * (x - 1) * (x - 2) ** 2 * (x < 2))
