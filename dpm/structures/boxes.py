"""Geometry of boxes: rows of 0-based, half-open `x1, y1, x2, y2`."""

import numpy as np


def sizes(boxes: np.ndarray) -> np.ndarray:
    """Width and height: (..., 4) to (..., 2)."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    """Centre x and y: (..., 4) to (..., 2)."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    """(..., 4) to (...)."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def clipped(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """The boxes cut to the image. One that lies outside it is left with no area."""
    return np.clip(boxes, 0, [width, height, width, height])


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Shared area, box by box. The leading axes broadcast."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, box by box. `iou(a[:, None], b)` gives every pair."""
    shared = intersection(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, np.finfo(np.float32).tiny)


def around(points: np.ndarray) -> np.ndarray:
    """The smallest boxes around points, NaN ones aside: (..., K, 2) to (..., 4)."""
    return np.concatenate([np.fmin.reduce(points, -2), np.fmax.reduce(points, -2)], axis=-1)


def upside_down(boxes: np.ndarray, height: float) -> np.ndarray:
    """Where they lie once the image's rows are reversed."""
    return boxes[..., [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, height, 0, height)


def mirrored(boxes: np.ndarray, width: float) -> np.ndarray:
    """Where they lie once its columns are."""
    return boxes[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
