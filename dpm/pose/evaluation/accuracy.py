"""How close found keypoints are to labelled ones: PCK and strict PCP.

Points are (n, K, 2). An error is NaN where there is no label, and infinite where nothing was found.
"""

from dataclasses import dataclass

import numpy as np

from dpm.evaluation.matching import Overlaps, pair_by_overlap
from dpm.structures.boxes import around, iou
from dpm.structures.skeleton import Skeleton

PCK_TOLERANCE = 0.1
"""A keypoint is right within this share of the longer side of the box around the labelled ones."""
PCP_TOLERANCE = 0.5
"""A limb is right if both of its ends are within this share of its true length."""
# A pose and an object can be paired if they have this intersection over union. It is low, so that
# a pose with wrong limbs is still scored, and is not replaced by a luckier one.
_SAME_OBJECT = 0.1
_PAIRED_LIMBS = {
    "upper arm": ("shoulder", "elbow"),
    "lower arm": ("elbow", "wrist"),
    "upper leg": ("hip", "knee"),
    "lower leg": ("knee", "ankle"),
}

Limb = tuple[list[int], list[int]]
"""The two ends of a limb. Each is the mean of the keypoints that it lists."""


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of n objects, by keypoint or by limb."""

    names: tuple[str, ...]
    values: np.ndarray
    """(n, len(names)): the errors, in the unit of `tolerance`."""
    tolerance: float

    def share(self, tolerance: float | None = None, name: str | None = None) -> float | None:
        """Give the share that is right, of all or of one name, or None if none is labelled."""
        values = self.values[:, [name in (None, each) for each in self.names]]
        labelled = values[~np.isnan(values)]
        right = labelled <= (self.tolerance if tolerance is None else tolerance)
        return float(right.mean()) if len(labelled) else None

    def by_name(self) -> dict[str, float | None]:
        """Give the share that is right for each name."""
        return {name: self.share(name=name) for name in self.names}


def pair_up(
    points: np.ndarray, truth: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each labelled object's row among the poses and (K, 2) points, or else -1 and infinity.

    The poses come most confident first, and `spans` holds the objects' sizes. Boxes are compared
    around only those keypoints that the object has labels for.
    """
    boxes, labelled = around(truth), np.isfinite(truth[..., :1])
    share = np.where(labelled.sum(axis=1) > 1, 0.05, 0.5)  # A lone point has no box of its own.
    margin = share * spans[:, None] * (-1, -1, 1, 1)
    overlaps = [iou(around(np.where(labelled, p, np.nan)) + margin, boxes + margin) for p in points]
    pairs = Overlaps.of_matrix(np.reshape(overlaps, (len(points), len(truth))), _SAME_OBJECT)
    rows = pair_by_overlap(pairs, len(truth))
    return rows, np.concatenate([points, np.full((1, *points.shape[1:]), np.inf)])[rows]


def keypoint_errors(guesses: np.ndarray, truth: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Give (n, K) distances, as shares of each object's size."""
    return np.linalg.norm(guesses - truth, axis=2) / np.where(spans > 0, spans, np.nan)[:, None]


def limb_errors(guesses: np.ndarray, truth: np.ndarray, limbs: list[Limb]) -> np.ndarray:
    """Give (n, limbs) distances of the worse end, as shares of each limb's true length."""
    errors = np.empty((len(truth), len(limbs)))
    for column, ends in zip(errors.T, limbs, strict=True):
        ours, theirs = (
            np.array([points[:, end].mean(axis=1) for end in ends]) for points in (guesses, truth)
        )
        length = np.linalg.norm(theirs[0] - theirs[1], axis=1)
        column[:] = np.linalg.norm(ours - theirs, axis=2).max(axis=0) / np.maximum(length, 1e-9)
    return errors


def limbs_of(skeleton: Skeleton) -> list[tuple[str, Limb]]:
    """List those of a body's ten limbs that the skeleton has, or else the skeleton's edges."""
    neck, hips = [skeleton.find("", "neck")], [skeleton.find(side, "hip") for side in "lr"]
    body = [("head", [skeleton.find("", "headtop")], neck), ("torso", neck, hips)]
    body += [
        (name, [skeleton.find(side, start)], [skeleton.find(side, stop)])
        for name, (start, stop) in _PAIRED_LIMBS.items()
        for side in "lr"
    ]
    limbs: list = [(name, (a, b)) for name, a, b in body if None not in a + b]
    names = skeleton.names
    return limbs or [(f"{names[a]} to {names[b]}", ([a], [b])) for a, b in skeleton.edges]
