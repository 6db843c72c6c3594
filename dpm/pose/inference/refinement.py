"""Refinement, the second pass: regressions from the cells around each keypoint to its position.

Each stage sees the object upright and at one size. Points are complex numbers here, x + iy, so
that turning and scaling are one product.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dpm.features.extractor import Extractor
from dpm.features.pyramid import at_own_size
from dpm.features.warp import extent, warp
from dpm.kernels.scratch import borrowed_scratch
from dpm.kernels.svm import CELL_SCALE, cut_patches
from dpm.pose.inference.matcher import OWN_SIZE
from dpm.pose.model import PATCH_CELLS, POSE_CELL, PoseModel, Refiner

_SURROUND = (PATCH_CELLS // 2 + 3) * POSE_CELL
# A pose that is nothing like the mean shape is enlarged no further than this, in pixels.
_LONGEST_SIDE = 1000


class Patches(NamedTuple):
    """The input of one stage for one object. Positions are in cells from the keypoints' mean."""

    cells: np.ndarray
    """(K, patch length) int8: the features around each keypoint."""
    centres: np.ndarray
    """(K, 2): the centre of each patch."""
    points: np.ndarray
    """(K, 2): the current estimates of the keypoints."""
    origin: complex
    unit: complex
    """A position p is the image's point origin + unit · p."""

    def to_image(self, places: np.ndarray) -> np.ndarray:
        return _real(self.origin + self.unit * _complex(places))

    def from_image(self, points: np.ndarray) -> np.ndarray:
        return _real((_complex(points) - self.origin) / self.unit)


def second_pass(model: PoseModel, pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Refine one object's (K, 2) keypoints, if the model can.

    The result is a mean over two grids of cells, and over the mirror image, whose errors differ.
    """
    if not model.refiner:
        return points
    refine, shifts = partial(refined, model.refiner, model.extractor.plain), (0, POSE_CELL / 2)

    def mirror(points: np.ndarray) -> np.ndarray:
        return points[list(model.partners)] * (-1, 1) + (pixels.shape[1], 0)

    found = [refine(pixels, points, shift) for shift in shifts]
    if model.partners:
        found += [mirror(refine(pixels[:, ::-1], mirror(points), shift)) for shift in shifts]
    return np.mean(found, axis=0)


def refined(
    refiner: Refiner, extractor: Extractor, pixels: np.ndarray, points: np.ndarray, shift: float = 0
) -> np.ndarray:
    """Move (K, 2) keypoints through all the stages, with the cells moved by `shift` pixels."""
    for zoom, local, joint in zip(refiner.zoom, refiner.local, refiner.joint, strict=True):
        patches = patches_at(pixels, points, refiner.shape * zoom, extractor, shift)
        moves = joint_features(patches, local) @ joint
        points = patches.to_image(patches.points + moves.reshape(-1, 2))
    return points


def patches_at(
    pixels: np.ndarray,
    points: np.ndarray,
    shape: np.ndarray,
    extractor: Extractor,
    shift: float = 0,
) -> Patches:
    """Cut out the patches, with the image rotated and scaled so that `points` best fit `shape`."""
    origin, ideal = _complex(points).mean(), _complex(shape)
    offsets = _complex(points) - origin
    turn = np.exp(1j * np.angle((offsets * ideal.conj()).sum()))
    scale = np.sqrt(np.square(abs(offsets)).sum() / np.square(abs(ideal)).sum())
    step = turn * max(scale, 2 * abs(offsets).max() / _LONGEST_SIDE, 0.01)
    upright = _real(offsets / step)
    low, high = extent(upright, _SURROUND + shift)
    matrix = np.array([[step.real, -step.imag], [step.imag, step.real]])
    picture = warp(pixels, matrix, low + _real(origin / step), high - low)
    to_centre = PATCH_CELLS / 2 + 1
    corners = np.rint((upright - low) / POSE_CELL - to_centre).astype(np.int64)
    scaling = extractor.typical_cell, np.ones(extractor.channels, np.float32)
    with borrowed_scratch() as scratch:
        level = at_own_size(picture, extractor, scratch).cells(OWN_SIZE)
        cells = cut_patches(*level, corners[:, None], PATCH_CELLS, *scaling)
    centres = corners + to_centre + low / POSE_CELL
    return Patches(cells, centres, upright / POSE_CELL, origin, step * POSE_CELL)


def joint_features(patches: Patches, local: np.ndarray) -> np.ndarray:
    """Give 4K + 1 values: the move that each patch predicts, the points themselves, and a 1."""
    offsets = np.einsum("kd,kdc->kc", patches.cells.astype(np.float32), local[:, :-1]) / CELL_SCALE
    moves = patches.centres + offsets + local[:, -1] - patches.points
    return np.concatenate([moves.ravel(), patches.points.ravel(), [1]])


def _complex(points: np.ndarray) -> np.ndarray:
    return points @ np.array([1, 1j])


def _real(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)
