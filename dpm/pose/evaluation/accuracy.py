"""How close found keypoints are to labelled ones: PCK and strict PCP.

Points are (n, K, 2). An error is NaN where there is no label, and infinite where nothing was found.
"""

from dataclasses import dataclass

import numpy as np

from dpm.structures.boxes import around, iou, sizes
from dpm.structures.detections import Detections
from dpm.structures.skeleton import Skeleton

PCK_TOLERANCE = 0.1
"""Of the longer side of the box around an object's labelled keypoints."""
PCP_TOLERANCE = 0.5
"""Of a limb's true length, at both of its ends."""
# So little that a pose with its limbs all wrong is still judged, and not replaced by a luckier one.
_SAME_OBJECT = 0.1
_PAIRED_LIMBS = {
    "upper arm": ("shoulder", "elbow"),
    "lower arm": ("elbow", "wrist"),
    "upper leg": ("hip", "knee"),
    "lower leg": ("knee", "ankle"),
}

Limb = tuple[list[int], list[int]]
"""Each end is the middle of these keypoints."""


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of n objects, by keypoint or by limb."""

    names: tuple[str, ...]
    values: np.ndarray
    """(n, len(names))."""
    tolerance: float

    def share(self, tolerance: float | None = None, name: str | None = None) -> float | None:
        """How many of those labelled are right, of all or of one name. None if there are none."""
        values = self.values[:, [name in (None, each) for each in self.names]]
        labelled = values[~np.isnan(values)]
        right = labelled <= (self.tolerance if tolerance is None else tolerance)
        return float(right.mean()) if len(labelled) else None

    def by_name(self) -> dict[str, float | None]:
        return {name: self.share(name=name) for name in self.names}


def pair_up(found: Detections, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each labelled object the row of its detection, or -1, and that one's points, or infinity.

    The most confident first, each detection takes the free object that it overlaps most.
    """
    assert found.keypoints is not None
    labelled = np.isfinite(truth[..., :1])
    rows, guesses = (
        np.full(len(truth), -1),
        np.full((len(truth), *found.keypoints.shape[1:2], 2), np.inf),
    )
    boxes = around(truth)
    margin = 0.05 * sizes(boxes).max(axis=1, keepdims=True) * (-1, -1, 1, 1)
    for row, points in enumerate(found.keypoints[..., :2]):
        own = around(np.where(labelled, points, np.nan))
        overlaps = iou(own + margin, boxes + margin) * (rows < 0)
        if overlaps.max(initial=0) > _SAME_OBJECT:
            rows[overlaps.argmax()], guesses[overlaps.argmax()] = row, points
    return rows, guesses


def keypoint_errors(guesses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(n, K), in PCK's unit."""
    unit = sizes(around(truth)).max(axis=1, keepdims=True)
    return np.linalg.norm(guesses - truth, axis=2) / np.where(unit > 0, unit, np.nan)


def limb_errors(guesses: np.ndarray, truth: np.ndarray, limbs: list[Limb]) -> np.ndarray:
    """(n, limbs), in PCP's unit."""
    errors = np.empty((len(truth), len(limbs)))
    for column, ends in zip(errors.T, limbs, strict=True):
        ours, theirs = (
            np.array([points[:, end].mean(axis=1) for end in ends]) for points in (guesses, truth)
        )
        length = np.linalg.norm(theirs[0] - theirs[1], axis=1)
        column[:] = np.linalg.norm(ours - theirs, axis=2).max(axis=0) / np.maximum(length, 1e-9)
    return errors


def limbs_of(skeleton: Skeleton) -> list[tuple[str, Limb]]:
    """Those of a body's ten limbs that it has. For other things, the skeleton's edges."""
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
