"""Data augmentation. A *view* is a rotated, zoomed, shifted and perhaps mirrored copy of a crop."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from dpm.features.patch_maps import PatchMaps
from dpm.features.warp import Warp, extent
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
    hidden: np.ndarray
    """(K,): marks the first object's keypoints that are labelled as hidden."""
    maps: PatchMaps | None = None
    """What a network saw, if the features are learned."""
    cover: tuple[float, ...] = (0, 0, 0, 0)
    """The x1, y1, x2, y2 of what augmentation has pasted over the pixels."""

    def piece(self, low: np.ndarray, high: np.ndarray, size: np.ndarray) -> "Crop":
        """Resize the part between two corners to a (width, height) in whole pixels."""
        box, factor = (*low.tolist(), *high.tolist()), size / (high - low)
        pixels = Image.fromarray(self.pixels).resize(size.tolist(), Image.Resampling.BICUBIC, box)
        points, ignored = (self.points - low) * factor, (self.ignored - low) * factor
        maps = self.maps and self.maps.warped(np.diag(1 / factor), low * factor)
        return Crop(np.asarray(pixels), points, ignored, self.hidden, maps)

    def in_sight(self, points: np.ndarray) -> np.ndarray:
        """Mark those of (..., 2) points that are labelled, inside the picture and not covered."""
        inside = (points >= 0) & (points <= self.pixels.shape[1::-1])
        covered = (points > self.cover[:2]) & (points < self.cover[2:])
        return np.logical_and(inside.all(axis=-1), ~covered.all(axis=-1))


class Symmetry(NamedTuple):
    """The transformations after which the object is still the object."""

    partners: np.ndarray | None
    """(K,): the keypoint that each becomes in a mirror image, or None if there is to be none."""
    rotate: bool = False
    """Whether the object may lie at any angle."""


class Augmentation(NamedTuple):
    """The random transformation that makes one view."""

    turn: float
    """The rotation, in radians."""
    zoom: float
    mirrored: bool
    shift: tuple[float, float]
    """The x and y in pixels, which are less than a cell."""

    @classmethod
    def random(cls, symmetry: Symmetry, rng: np.random.Generator) -> "Augmentation":
        turn = (
            rng.uniform(-np.pi, np.pi) if symmetry.rotate else rng.triangular(-1, 0, 1) * _MOST_TURN
        )
        zoom, (x, y) = _MOST_ZOOM ** rng.uniform(-1, 1), rng.uniform(0, POSE_CELL, 2)
        return cls(turn, zoom, symmetry.partners is not None and rng.random() < 0.5, (x, y))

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
        pixels, maps = Warp(np.linalg.inv(self.matrix), low, size).of(crop.pixels, crop.maps)
        hidden = crop.hidden[partners] if self.mirrored else crop.hidden
        return Crop(pixels, points - low, crop.ignored @ self.matrix.T - low, hidden, maps)


def random_view(crop: Crop, symmetry: Symmetry, rng: np.random.Generator) -> Crop:
    """Make a random view of an object, or of a piece of a background."""
    if len(crop.points):
        return Augmentation.random(symmetry, rng).render(crop, symmetry.partners)
    height, width, _ = crop.pixels.shape
    size = np.minimum(_BACKGROUND_SIDE * 2 ** rng.uniform(-0.7, 0.7), (width, height))
    corner = rng.uniform(0, (width, height) - size)
    target = np.maximum(size * _BACKGROUND_SIDE / size.max(), 16).astype(int)
    return crop.piece(corner, corner + size, target)


def cut_out(whole: Crop, cell_size: float) -> Crop:
    """Crop all that the first object's views will show, resized to cells of POSE_CELL pixels."""
    height, width, _ = whole.pixels.shape
    middle, most = labelled_mean(whole.points[0], 0), _LONGEST_SIDE * cell_size / POSE_CELL / 2
    low, high = extent(whole.points[0], 2 * _SURROUND * cell_size)
    low = np.clip(np.maximum(low, middle - most), 0, (width - 1, height - 1))
    high = np.clip(np.minimum(high, middle + most), low + 1, (width, height))
    return whole.piece(low, high, np.ceil((high - low) * POSE_CELL / cell_size).astype(int))
