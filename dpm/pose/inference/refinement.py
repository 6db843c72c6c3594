"""The finer second pass: regressions from the cells around each keypoint to where it really is.

Each stage sees the object upright and at one size. Points are complex numbers here, x + iy, so
that turning and scaling are one product.
"""

from typing import NamedTuple

import numpy as np

from dpm.features.extractor import Extractor
from dpm.features.geometry import Level
from dpm.features.pyramid import at_own_size
from dpm.features.warp import extent, warp
from dpm.kernels.scratch import borrowed_scratch
from dpm.kernels.svm import CELL_SCALE, cut_patches
from dpm.pose.model import PATCH_CELLS, POSE_CELL, Refiner

_SURROUND = (PATCH_CELLS // 2 + 3) * POSE_CELL
# A pose that is nothing like the mean shape is enlarged no further than this, in pixels.
_LONGEST_SIDE = 1000


class Look(NamedTuple):
    """What one stage sees of one object. Places are in cells, from the points' centre."""

    patches: np.ndarray
    """(K, patch length) int8."""
    centres: np.ndarray
    """(K, 2): of the patches."""
    points: np.ndarray
    """(K, 2): the keypoints so far."""
    origin: complex
    unit: complex
    """A place p is the image's point origin + unit · p."""

    def to_image(self, places: np.ndarray) -> np.ndarray:
        return _real(self.origin + self.unit * _complex(places))

    def from_image(self, points: np.ndarray) -> np.ndarray:
        return _real((_complex(points) - self.origin) / self.unit)


def refined(
    refiner: Refiner, extractor: Extractor, pixels: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """One object's (K, 2) keypoints, after all stages."""
    for zoom, local, joint in zip(refiner.zoom, refiner.local, refiner.joint, strict=True):
        seen = look(pixels, points, refiner.shape * zoom, extractor)
        points = seen.to_image(seen.points + (clues(seen, local) @ joint).reshape(-1, 2))
    return points


def look(pixels: np.ndarray, points: np.ndarray, shape: np.ndarray, extractor: Extractor) -> Look:
    """Cut out the patches, with the picture turned and scaled so that `points` best fit `shape`."""
    origin, ideal = _complex(points).mean(), _complex(shape)
    offsets = _complex(points) - origin
    turn = np.exp(1j * np.angle((offsets * ideal.conj()).sum()))
    scale = np.sqrt(np.square(abs(offsets)).sum() / np.square(abs(ideal)).sum())
    step = turn * max(scale, 2 * abs(offsets).max() / _LONGEST_SIDE, 0.01)
    upright = _real(offsets / step)
    low, high = extent(upright, _SURROUND)
    matrix = np.array([[step.real, -step.imag], [step.imag, step.real]])
    picture = warp(pixels, matrix, low + _real(origin / step), high - low)
    to_centre = PATCH_CELLS / 2 + 1
    corners = np.rint((upright - low) / POSE_CELL - to_centre).astype(np.int64)
    with borrowed_scratch() as scratch:
        values, rect = at_own_size(picture, extractor, scratch).cells(Level(0, 0, POSE_CELL))
        patches = cut_patches(
            values,
            rect,
            corners[:, None],
            PATCH_CELLS,
            extractor.typical_cell,
            np.ones(extractor.channels, np.float32),
        )
    centres = corners + to_centre + low / POSE_CELL
    return Look(patches, centres, upright / POSE_CELL, origin, step * POSE_CELL)


def clues(seen: Look, local: np.ndarray) -> np.ndarray:
    """(4K + 1,): the move that each patch suggests, the points themselves, and a 1."""
    offsets = np.einsum("kd,kdc->kc", seen.patches.astype(np.float32), local[:, :-1]) / CELL_SCALE
    moves = seen.centres + offsets + local[:, -1] - seen.points
    return np.concatenate([moves.ravel(), seen.points.ravel(), [1]])


def _complex(points: np.ndarray) -> np.ndarray:
    return points @ np.array([1, 1j])


def _real(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)
