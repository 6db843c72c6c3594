"""Turning and scaling a piece of a picture."""

import numpy as np
from PIL import Image

from dpm.structures.boxes import around


def extent(points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the low and high corners of a box with a margin around (K, 2) points, ignoring NaN."""
    box = around(points)
    return box[:2] - margin, box[2:] + margin


def warp(pixels: np.ndarray, matrix: np.ndarray, low: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Make a picture of (width, height) `size`, whose point p shows `matrix @ (low + p)`.

    Where that lies outside the source, the source's edge is repeated.
    """
    corners = (low + size * [(0, 0), (0, 1), (1, 0), (1, 1)]) @ matrix.T
    start, stop = (corner.astype(int) for corner in extent(corners, 3))
    first = np.clip(start, 0, np.array(pixels.shape[1::-1]) - 1)
    inside = pixels[first[1] : max(stop[1], first[1] + 1), first[0] : max(stop[0], first[0] + 1)]
    # Interpolating alone would alias where it shrinks, so most of that is done by averaging.
    shrink = max(int(abs(np.linalg.det(matrix)) ** 0.5 + 0.3), 1)
    if shrink > 1:
        inside = np.asarray(Image.fromarray(inside).reduce(shrink))
    before = np.maximum(first - start, 0) // shrink + 1
    after = np.maximum((stop - first) // shrink + 1 - inside.shape[1::-1], 0)
    source = np.pad(inside, [(before[1], after[1]), (before[0], after[0]), (0, 0)], "edge")
    affine = np.column_stack([matrix / shrink, (matrix @ low - first) / shrink + before])
    warped = Image.fromarray(source).transform(
        tuple(size.astype(int).tolist()),
        Image.Transform.AFFINE,
        affine.ravel().tolist(),
        Image.Resampling.BILINEAR,
    )
    return np.asarray(warped)


def straightened(
    pixels: np.ndarray, corners: np.ndarray, rows: int, columns: int, cell: int
) -> np.ndarray:
    """Warp an oriented box upright onto rows × columns cells, plus the ring that HOG drops."""
    top_left, top_right, _, bottom_left = corners
    matrix = np.column_stack([(top_right - top_left) / columns, (bottom_left - top_left) / rows])
    low = cell * (np.linalg.solve(matrix, top_left) - 1)
    return warp(pixels, matrix / cell, low, cell * np.array([columns + 2, rows + 2]))
