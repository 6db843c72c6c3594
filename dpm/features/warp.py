"""Turning and scaling a piece of a picture."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from dpm.features.patch_maps import PatchMaps
from dpm.kernels.warp import warp_affine
from dpm.structures.boxes import around


class Warp(NamedTuple):
    """The arguments of `warp`, which can also move a picture's `PatchMaps` along with it."""

    matrix: np.ndarray
    low: np.ndarray
    size: np.ndarray

    def of(self, pixels: np.ndarray, maps: PatchMaps | None) -> tuple[np.ndarray, PatchMaps | None]:
        return warp(pixels, *self), maps and maps.warped(self.matrix, self.low)


class Halvings:
    """A picture, and copies of it at each half of the size, which are made as they are needed."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._copies = [np.ascontiguousarray(pixels)]

    def halved(self, times: int) -> np.ndarray:
        while len(self._copies) <= times:
            self._copies.append(np.asarray(Image.fromarray(self._copies[-1]).reduce(2)))
        return self._copies[times]


def extent(points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the low and high corners of a box with a margin around (K, 2) points, ignoring NaN."""
    box = around(points)
    return box[:2] - margin, box[2:] + margin


def warp(pixels: np.ndarray, matrix: np.ndarray, low: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Make a picture of (width, height) `size`, whose point p shows `matrix @ (low + p)`.

    Where that lies outside the source, the source's edge is repeated.
    """
    affine = np.column_stack([matrix, matrix @ (low + 0.5)])
    # Interpolating alone would alias where it shrinks, so most of that is done by averaging.
    if (shrink := int(abs(np.linalg.det(matrix)) ** 0.5 + 0.3)) > 1:
        start, stop = extent((low + size * [(0, 0), (0, 1), (1, 0), (1, 1)]) @ matrix.T, shrink)
        left, top = first = np.clip(start.astype(int), 0, np.array(pixels.shape[1::-1]) - 1)
        right, bottom = np.maximum(stop.astype(int), first + 1)
        pixels = np.asarray(Image.fromarray(pixels[top:bottom, left:right]).reduce(shrink))
        affine[:, 2] -= first
        affine /= shrink
    affine[:, 2] -= 0.5
    source, out = (
        np.ascontiguousarray(pixels).view(),
        np.empty((int(size[1]), int(size[0]), 3), np.uint8),
    )
    source.flags.writeable = False  # One compiled version then serves every caller.
    warp_affine(source, affine, out)
    return out


def straightening(corners: np.ndarray, rows: int, columns: int, cell: int) -> Warp:
    """Set an oriented box upright on rows × columns cells, plus the ring that HOG drops."""
    top_left, top_right, _, bottom_left = corners
    matrix = np.column_stack([(top_right - top_left) / columns, (bottom_left - top_left) / rows])
    low = cell * (np.linalg.solve(matrix, top_left) - 1)
    return Warp(matrix / cell, low, cell * np.array([columns + 2, rows + 2]))
