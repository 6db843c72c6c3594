"""Training objects, cut out at the model's own scale, and seen turned, mirrored and shifted."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from dpm.features.warp import extent, warp
from dpm.pose.model import POSE_CELL
from dpm.pose.training.design import RADIUS, known_mean

_MOST_TURN = np.radians(25)
_MOST_ZOOM = 1.07
# Around an object's points, a view shows this many cells.
_SURROUND = 9
_LONGEST_SIDE = int(12 * RADIUS * POSE_CELL)


class Picture(NamedTuple):
    """Pixels, and the keypoints of the objects in them. The first is the one that it is about."""

    pixels: np.ndarray
    points: np.ndarray
    """(objects, K, 2)."""
    avoided: np.ndarray
    """(m, 4, 2): the corners of objects that have no keypoints."""


class View(NamedTuple):
    """One way of seeing a picture."""

    turn: float
    zoom: float
    mirrored: bool
    shift: tuple[float, float]
    """Within a cell."""

    @classmethod
    def random(cls, mirror: bool, rng: np.random.Generator) -> "View":
        turn, zoom = rng.triangular(-1, 0, 1) * _MOST_TURN, _MOST_ZOOM ** rng.uniform(-1, 1)
        x, y = rng.uniform(0, POSE_CELL, 2)
        return cls(turn, zoom, mirror and rng.random() < 0.5, (x, y))

    @property
    def matrix(self) -> np.ndarray:
        """From the picture's x and y to the view's, origins aside."""
        cos, sin = self.zoom * np.cos(self.turn), self.zoom * np.sin(self.turn)
        return np.array([[cos, -sin], [sin, cos]]) * (-1 if self.mirrored else 1, 1)

    def of_points(self, points: np.ndarray, partners: np.ndarray | None) -> np.ndarray:
        return (points[..., partners, :] if self.mirrored else points) @ self.matrix.T

    def render(self, picture: Picture, partners: np.ndarray | None) -> Picture:
        """The object with its surroundings, as far as the picture goes."""
        height, width, _ = picture.pixels.shape
        points = self.of_points(picture.points, partners)
        frame = np.array([(0, 0), (width, 0), (0, height), (width, height)]) @ self.matrix.T
        low, high = extent(points[0], _SURROUND * POSE_CELL)
        low, high = (
            np.maximum(low, frame.min(axis=0)) - self.shift,
            np.minimum(high, frame.max(axis=0)),
        )
        size = np.maximum(high - low, 4 * POSE_CELL)
        pixels = warp(picture.pixels, np.linalg.inv(self.matrix), low, size)
        return Picture(pixels, points - low, picture.avoided @ self.matrix.T - low)


def cut_out(whole: Picture, cell_size: float) -> Picture:
    """The first object and all that its views show, resized to cells of POSE_CELL pixels."""
    height, width, _ = whole.pixels.shape
    middle, most = known_mean(whole.points[0], 0), _LONGEST_SIDE * cell_size / POSE_CELL / 2
    low, high = extent(whole.points[0], 2 * _SURROUND * cell_size)
    low = np.clip(np.maximum(low, middle - most), 0, (width - 1, height - 1))
    high = np.clip(np.minimum(high, middle + most), low + 1, (width, height))
    size = np.ceil((high - low) * POSE_CELL / cell_size).astype(int)
    resized = Image.fromarray(whole.pixels).resize(
        size.tolist(), Image.Resampling.BICUBIC, (*low.tolist(), *high.tolist())
    )
    factor = size / (high - low)
    return Picture(
        np.asarray(resized), (whole.points - low) * factor, (whole.avoided - low) * factor
    )
