"""Geometry of oriented boxes, which are rectangles at any angle.

An oriented box is held as four corners, (4, 2) x and y in pixels. They run clockwise on the
screen from the object's own top-left corner. Its width is the length of its own top edge. Its
angle is in degrees, clockwise on the screen, and is 0 for an upright box.
"""

import numpy as np

_UNIT_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


def corners_of(centres: np.ndarray, sizes: np.ndarray, angles: np.ndarray | float) -> np.ndarray:
    """Give the (..., 4, 2) corners of boxes with (..., 2) centres and sizes, and (...) angles."""
    upright = sizes[..., :1] * _UNIT_SQUARE.real + 1j * sizes[..., 1:] * _UNIT_SQUARE.imag
    turned = upright * np.exp(1j * np.radians(angles))[..., None]
    return centres[..., None, :] + np.stack([turned.real, turned.imag], axis=-1)


def centres_sizes_angles(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Invert `corners_of`, with angles from -180 to 180.

    People who click four corners seldom make an exact rectangle, so opposite edges are averaged.
    The longer pair has the greater say in the angle.
    """
    top_left, top_right, bottom_right, bottom_left = np.moveaxis(corners @ (1, 1j), -1, 0)
    across = (top_right - top_left + bottom_right - bottom_left) / 2
    down = (bottom_left - top_left + bottom_right - top_right) / 2
    angles = np.angle(across - 1j * down, deg=True)
    return corners.mean(axis=-2), np.stack([abs(across), abs(down)], axis=-1), angles


def clockwise(corners: np.ndarray) -> np.ndarray:
    """Reorder (..., 4, 2) corners to run clockwise from the same first corner."""
    points = corners @ (1, 1j)
    first, second = points[..., 2] - points[..., 0], points[..., 3] - points[..., 1]
    backwards = (first.conj() * second).imag < 0
    return np.where(backwards[..., None, None], corners[..., [0, 3, 2, 1], :], corners)


def corners_of_upright(boxes: np.ndarray) -> np.ndarray:
    """Give the (..., 4, 2) corners of (..., 4) upright boxes."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]
