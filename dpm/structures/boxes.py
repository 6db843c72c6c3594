"""Geometry of upright boxes, held as (..., 4) arrays of 0-based, half-open `x1, y1, x2, y2`."""

import numpy as np


def sizes(boxes: np.ndarray) -> np.ndarray:
    """Return the width and height of each box, as (..., 2)."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    """Return the x and y of each box's centre, as (..., 2)."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    """Return the area of each box."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def has_area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 0] < boxes[..., 2]) & (boxes[..., 1] < boxes[..., 3])


def clipped(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """Cut the boxes to the image. One that lies outside it is left with no area."""
    return np.clip(boxes, 0, [width, height, width, height])


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the area that each pair of boxes shares. The leading axes broadcast."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union of each pair. `iou(a[:, None], b)` gives all pairs."""
    shared = intersection(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, np.finfo(np.float32).tiny)


def around(points: np.ndarray) -> np.ndarray:
    """Return the smallest box around each set of (..., K, 2) points, ignoring NaN."""
    return np.concatenate([np.fmin.reduce(points, -2), np.fmax.reduce(points, -2)], axis=-1)


def upside_down(boxes: np.ndarray, height: float) -> np.ndarray:
    """Return where the boxes lie once the image is flipped from top to bottom."""
    return boxes[..., [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, height, 0, height)


def mirrored(boxes: np.ndarray, width: float) -> np.ndarray:
    """Return where the boxes lie once the image is flipped from left to right."""
    return boxes[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
