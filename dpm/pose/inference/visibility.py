"""The evidence that a part is seen, and the score that it gives a keypoint."""

import numpy as np

from dpm.model.base import logistic
from dpm.pose.inference.poses import Poses
from dpm.pose.model import HIDDEN, Parts, PoseModel

RIGHTLY_PLACED = 0.2
"""For its score, a keypoint is rightly placed within this share of its object's size."""
# A margin of this much for being attached is fairly sure, and so is this much over all responses.
_SURE_MARGIN, _SURE_RESPONSES = 0.3, 4.0
# Keypoints that are fewer cells apart than this may have landed on the same thing.
_APART = 3.0
# What covers one part tends to cover others, within about these numbers of cells.
_SURROUNDINGS = (3.0, 7.0)
GUESSED_WEIGHTS = np.array([3, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0, 0.5, 0, 0, 0, 0, -3.5])
"""Weights of the `keypoint_features` that roughly suit any model. Training starts from them."""


class PartEvidence:
    """Gives four values from -1 to 1 for each part of a pose. They are positive if it is seen.

    They come from the least margin with which the part and its ancestors are attached, from how far
    its response exceeds that of a hidden part, and from the mean of that over the parts within two
    links, and over its descendants.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts, count = parts, len(parts.parents)
        linked = np.eye(count) + (parts.parents[:, None] == np.arange(count))
        near = np.linalg.matrix_power(linked + linked.T, 2) > 0
        self._groups = [group / group.sum(axis=0) for group in (near, parts.below.T)]

    def __call__(
        self, placements: np.ndarray, margins: np.ndarray, responses: np.ndarray
    ) -> np.ndarray:
        """Give (n, P, 4) evidence from the poses' (n, P) margins and responses."""
        if not (occlusion := self._parts.occlusion):
            return np.ones((*margins.shape, 4), np.float32)
        count = margins.shape[1]
        least = np.where(self._parts.below, margins[..., None], np.inf).min(axis=1)
        excess = responses - occlusion.scores[np.arange(count), placements[..., 2], HIDDEN]
        own = np.tanh(excess * count / _SURE_RESPONSES)
        evidence = np.tanh(least / _SURE_MARGIN), own, *(own @ group for group in self._groups)
        return np.stack(evidence, axis=-1, dtype=np.float32)


def keypoint_features(pose: Poses, points: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Describe a pose's (K, n) candidates by KEYPOINT_FEATURES values each. The last is 1.

    `points` holds their x, y and share of the votes, and `evidence` that of their parts.
    """
    places, share = points[..., :2], points[..., 2]
    attached, *responses = np.moveaxis(evidence, 2, 0)
    cells = np.linalg.norm(places[:, :, None] - places[:, 0], axis=3) / pose.cell_size
    nearest = np.where(np.eye(len(places), dtype=bool)[:, None], np.inf, cells).min(axis=2)
    of_keypoint = [share, share**4, attached, np.tanh(8 * attached), *responses]
    to_parts = np.linalg.norm(places[:, :, None] - pose.points, axis=3) / pose.cell_size
    for radius in _SURROUNDINGS:
        near = np.exp(-np.square(to_parts / radius) / 2)
        seen = near @ np.where(pose.attached, pose.evidence[:, 1], -0.5)
        of_keypoint.append(seen / (near.sum(axis=2) + 0.3))
    of_keypoint.append(np.minimum(nearest / _APART, 1))
    score = np.clip(pose.score, -2, 2)
    of_pose = [score, pose.attached.mean(), share[:, 0].mean(), pose.evidence[:, 1].mean()]
    return np.stack(np.broadcast_arrays(*of_keypoint, *of_pose, attached * score, 1), axis=-1)


def keypoint_scores(model: PoseModel, features: np.ndarray) -> np.ndarray:
    """Give the (K, n) chances that candidates with these features are visible and rightly placed.

    The models of release 0.1 know nothing of that, and give the share of the votes.
    """
    if model.keypoint_calibration:
        return logistic(np.einsum("knf,kf->kn", features, model.keypoint_calibration.weights))
    return logistic(features @ GUESSED_WEIGHTS) if model.parts.occlusion else features[..., 0]
