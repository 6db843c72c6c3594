"""Data augmentation. A *view* is a rotated, zoomed, shifted and perhaps mirrored copy of a crop."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from dpm.features.warp import extent, warp
from dpm.pose.model import POSE_CELL
from dpm.pose.training.layout import RADIUS, labelled_mean

_MOST_TURN = np.radians(25)
_MOST_ZOOM = 1.07
# Around an object's points, a view shows this many cells.
_SURROUND = 9
_LONGEST_SIDE = int(12 * RADIUS * POSE_CELL)
# A view of a background is a random piece of it, resized to this many pixels.
_BACKGROUND_SIDE = 300


class Crop(NamedTuple):
    """A region of an image around one object, or a background image without any."""

    pixels: np.ndarray
    points: np.ndarray
    """(objects, K, 2): the keypoints in pixels. The object that it was cut for comes first."""
    ignored: np.ndarray
    """(m, 4, 2): the corners of objects that have no keypoints."""


class Augmentation(NamedTuple):
    """The random transformation that makes one view."""

    turn: float
    """The rotation, in radians."""
    zoom: float
    mirrored: bool
    shift: tuple[float, float]
    """The x and y in pixels, which are less than a cell."""

    @classmethod
    def random(cls, mirror: bool, rng: np.random.Generator) -> "Augmentation":
        turn, zoom = rng.triangular(-1, 0, 1) * _MOST_TURN, _MOST_ZOOM ** rng.uniform(-1, 1)
        x, y = rng.uniform(0, POSE_CELL, 2)
        return cls(turn, zoom, mirror and rng.random() < 0.5, (x, y))

    @property
    def matrix(self) -> np.ndarray:
        """The linear map from the crop's x and y to the view's."""
        cos, sin = self.zoom * np.cos(self.turn), self.zoom * np.sin(self.turn)
        return np.array([[cos, -sin], [sin, cos]]) * (-1 if self.mirrored else 1, 1)

    def of_points(self, points: np.ndarray, partners: np.ndarray | None) -> np.ndarray:
        """Transform (..., K, 2) keypoints. Mirroring also swaps each with its partner."""
        return (points[..., partners, :] if self.mirrored else points) @ self.matrix.T

    def render(self, crop: Crop, partners: np.ndarray | None) -> Crop:
        """Make the view of the object and its surroundings, as far as the crop reaches."""
        height, width, _ = crop.pixels.shape
        points = self.of_points(crop.points, partners)
        frame = np.array([(0, 0), (width, 0), (0, height), (width, height)]) @ self.matrix.T
        low, high = extent(points[0], _SURROUND * POSE_CELL)
        low = np.maximum(low, frame.min(axis=0)) - self.shift
        size = np.maximum(np.minimum(high, frame.max(axis=0)) - low, 4 * POSE_CELL)
        pixels = warp(crop.pixels, np.linalg.inv(self.matrix), low, size)
        return Crop(pixels, points - low, crop.ignored @ self.matrix.T - low)


def random_view(crop: Crop, partners: np.ndarray | None, rng: np.random.Generator) -> Crop:
    """Make a random view of a crop. Without `partners`, an object is never mirrored."""
    if len(crop.points):
        return Augmentation.random(partners is not None, rng).render(crop, partners)
    height, width, _ = crop.pixels.shape
    size = np.minimum(_BACKGROUND_SIDE * 2 ** rng.uniform(-0.7, 0.7), (width, height))
    corner = rng.uniform(0, (width, height) - size)
    target = np.maximum(size * _BACKGROUND_SIDE / size.max(), 16).astype(int).tolist()
    piece = Image.fromarray(crop.pixels).resize(target, box=(*corner, *corner + size))
    return crop._replace(pixels=np.asarray(piece))


def cut_out(whole: Crop, cell_size: float) -> Crop:
    """Crop all that the first object's views will show, resized to cells of POSE_CELL pixels."""
    height, width, _ = whole.pixels.shape
    middle, most = labelled_mean(whole.points[0], 0), _LONGEST_SIDE * cell_size / POSE_CELL / 2
    low, high = extent(whole.points[0], 2 * _SURROUND * cell_size)
    low = np.clip(np.maximum(low, middle - most), 0, (width - 1, height - 1))
    high = np.clip(np.minimum(high, middle + most), low + 1, (width, height))
    size = np.ceil((high - low) * POSE_CELL / cell_size).astype(int)
    resized = Image.fromarray(whole.pixels).resize(
        size.tolist(), Image.Resampling.BICUBIC, (*low.tolist(), *high.tolist())
    )
    factor = size / (high - low)
    return Crop(np.asarray(resized), (whole.points - low) * factor, (whole.ignored - low) * factor)
