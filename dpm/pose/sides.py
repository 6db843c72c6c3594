"""Which keypoints swap left and right in a mirror image, and on a person who faces away."""

import numpy as np

from dpm.structures.skeleton import Skeleton

_OTHER = {"l": "r", "r": "l"}
# A mean shape is symmetric if its mirror image is off by this share of its radius, or less.
_ASYMMETRY = 0.1


def partners_by_name(skeleton: Skeleton) -> np.ndarray | None:
    """Give each keypoint's mirror partner, or None if the names do not pair left with right."""
    keys = skeleton.keys
    wanted = [(_OTHER.get(side, ""), kind) for side, kind in keys]
    if wanted == keys or len(set(keys)) < len(keys) or set(wanted) != set(keys):
        return None
    return np.array([keys.index(key) for key in wanted])


def partners_by_shape(shape: np.ndarray) -> np.ndarray | None:
    """Give the partners from a centred (K, 2) mean shape, or None if it is not symmetric."""
    from scipy.optimize import linear_sum_assignment

    misses = np.square(shape[:, None] * (-1, 1) - shape).sum(axis=2)
    own, partners = linear_sum_assignment(misses)
    close = misses[own, partners].sum() <= _ASYMMETRY**2 * np.square(shape).sum()
    return partners if close and (partners[partners] == own).all() else None


def torso(skeleton: Skeleton) -> list[int] | None:
    """Give the indices of the left and right shoulder and hip, or None if any is missing."""
    found = [skeleton.find(side, kind) for kind in ("shoulder", "hip") for side in "lr"]
    corners = [each for each in found if each is not None]
    return corners if len(corners) == 4 and partners_by_name(skeleton) is not None else None


def observer_centric(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Swap left and right on the (n, K, 2 or more) bodies that face away from the camera."""
    left_shoulder, right_shoulder, left_hip, right_hip = points[:, torso(skeleton)].swapaxes(0, 1)
    down = left_hip + right_hip - left_shoulder - right_shoulder
    leftwards = left_shoulder + left_hip - right_shoulder - right_hip
    away = leftwards[:, 0] * down[:, 1] < leftwards[:, 1] * down[:, 0]
    return np.where(away[:, None, None], points[:, partners_by_name(skeleton)], points)
