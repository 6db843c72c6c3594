"""Following a box model: poses are sought in its boxes, and gain confidence from them.

A box model has seen far more kinds of people and of clutter than there are labelled poses. It also
saves time, since only the coarse levels need to be searched whole. Those find the large objects
that it misses, such as a gymnast who is upside down.
"""

from typing import NamedTuple

import numpy as np

from dpm.detection.detector import Detector
from dpm.detection.scales import SizeRange
from dpm.features.geometry import STEP_RATIO, Geometry, Level
from dpm.kernels.rect import Rect
from dpm.model.base import log_odds, logistic
from dpm.model.loading import bundled_folder
from dpm.model.star import MAX_UPSAMPLE
from dpm.pose.inference.matcher import placements_in, to_placements
from dpm.pose.inference.poses import PEAK_RADIUS, Poses, Variants
from dpm.pose.inference.search import PoseSearch, Region, levels_between
from dpm.pose.inference.voting import Candidates
from dpm.pose.model import FULL_RECALL_THRESHOLD, POSE_CELL, Gate, PoseModel
from dpm.structures.boxes import areas, around, iou, sizes
from dpm.structures.skeleton import SHOWN

# A box is searched if its confidence reaches this.
_LEAST_CONFIDENCE = 0.15
# A level is searched whole if an object there is at least this share of the image's size.
_LARGE = 0.36
# These many poses are kept from each whole level, and from each level of a box.
_OF_A_LEVEL, _OF_A_BOX = 2, 1
# A box's shorter and longer side lie in these ranges, relative to the size of a whole object.
_SHORTER, _LONGER = (0.35, 1.3), (0.55, 2.2)
# A pose belongs to a box from this intersection over union on, and gains this much score times it.
_LEAST_FIT, _FIT_BONUS = 0.25, 1.0
# An object reaches this many cells beyond its parts' points.
_FLESH = 1.5
# A pose is sure from this confidence on.
_SURE = 0.8
# A pose that the box model does not confirm loses this much of its log-odds.
_WITHOUT_A_BOX = 3.5
# A keypoint this many cells above the bottom of its box is surely not cut off by it.
_CLEAR = 5.0


class Proposals(NamedTuple):
    """The best pose for each box, and then the best poses that have none. They may overlap."""

    poses: Poses
    boxes: np.ndarray
    """(m, 4): the boxes of the first m poses."""
    confidence: np.ndarray
    """(m,): the confidence of those boxes."""


class GatedSearch:
    """Searches the boxes that a model's gate finds, and the coarse levels."""

    def __init__(
        self, model: PoseModel, gate: Gate, search: PoseSearch, sizes: SizeRange, jobs: int | None
    ) -> None:
        self._model, self._gate, self._search = model, gate, search
        file = bundled_folder() / f"{gate.model}.npz"
        self._detector = Detector(
            file, jobs, fast=True, min_size=sizes.smallest, max_size=sizes.largest
        )

    def find(self, image: np.ndarray, threads: int) -> tuple[Proposals, Variants]:
        """Propose poses. They do not depend on the cut, which follows from their confidence."""
        detect = self._detector.detect_alone if threads == 1 else self._detector.detect
        found = detect(image, min_confidence=_LEAST_CONFIDENCE)
        geometry, search, model = Geometry(*image.shape[:2]), self._search, self._model
        least = _LARGE * np.sqrt(np.prod(geometry)) / model.size
        coarse = [level for level in search.levels(geometry) if geometry.cell_size(level) >= least]
        regions = [block._replace(most=_OF_A_LEVEL) for block in search.blocks(geometry, coarse)]
        free, variants = search.find(image, FULL_RECALL_THRESHOLD, threads, regions)
        rows = free.unsuppressed((geometry.width, geometry.height), model.overlap)

        # A box that holds a sure pose already needs no search, which would only clip its limbs.
        sure = free.take(rows[model.confidence(free.score[rows]) > _SURE])
        overlaps = iou(found.xyxy[:, None], sure.boxes(_FLESH))
        unexplained = found.xyxy[(overlaps < _LEAST_FIT).all(axis=1)]
        regions = [region for box in unexplained for region in self._regions(geometry, box)]
        # Such a pose gets more votes instead, from the levels that lie between the searched ones.
        for box, cell_size in zip(sure.boxes(PEAK_RADIUS), sure.cell_size, strict=True):
            levels = levels_between(geometry, cell_size / STEP_RATIO, cell_size * STEP_RATIO, 1)
            regions += _within(geometry, box, levels[::2])
        in_boxes, more = search.find(image, FULL_RECALL_THRESHOLD, threads, regions)

        poses = Poses.joined(len(model.parts.parents), [free, in_boxes])
        fits = iou(found.xyxy[:, None], poses.boxes(_FLESH))
        worth = np.where(fits >= _LEAST_FIT, poses.score + _FIT_BONUS * fits, -np.inf)
        boxed = np.flatnonzero(np.isfinite(worth).any(axis=1))
        chosen = poses.take(np.array([*(worth[box].argmax() for box in boxed), *rows], int))
        return Proposals(chosen, found.xyxy[boxed], found.confidence[boxed]), variants | more

    def own_confidence(self, score: np.ndarray) -> np.ndarray:
        """Give the confidence of poses that have no box."""
        slope, intercept = self._model.calibration
        return logistic(slope * score.astype(np.float64) + intercept - _WITHOUT_A_BOX)

    def judge(self, proposals: Proposals, objects: list[Candidates]) -> np.ndarray:
        """Correct the keypoints' scores by their boxes, and give each proposal's confidence."""
        boxed, keypoints = len(proposals.boxes), []
        for row, (points, *_) in enumerate(objects[:boxed]):
            # A sure pose is like those on which the scores were calibrated, and keeps them.
            if self._model.confidence(proposals.poses.score[row]) <= _SURE:
                features = in_box_features(proposals, row, points)
                odds = np.einsum("knf,kf->kn", features, self._gate.keypoint_weights)
                points[..., 2] = logistic(odds) * (points[..., 2] > 0)
            keypoints.append(points[:, 0])
        shape = boxed, len(self._gate.keypoint_weights), 3
        odds = gate_features(proposals, np.reshape(keypoints, shape)) @ self._gate.weights
        return np.append(logistic(odds), self.own_confidence(proposals.poses.score[boxed:]))

    def _regions(self, geometry: Geometry, box: np.ndarray) -> list[Region]:
        """List the box at every level at which it may hold all of an object, or only its top."""
        sides = np.sort(sizes(box))[:, None] / self._model.size / (_SHORTER, _LONGER)
        finest = max(sides[:, 1].max(), POSE_CELL / MAX_UPSAMPLE)
        return _within(
            geometry, box, levels_between(geometry, finest, max(sides[:, 0].min(), finest))
        )


def _within(geometry: Geometry, box: np.ndarray, levels: list[Level]) -> list[Region]:
    """Give the regions that hold a box at these levels."""
    regions = []
    for level in levels:
        left, top, right, bottom = map(round, to_placements(box, geometry.cell_size(level)))
        rect = Rect(top, bottom + 1, left, right + 1) & placements_in(geometry, level)
        if rect.area:
            regions.append(Region(level, rect, rect, _OF_A_BOX))
    return regions


def in_box_features(proposals: Proposals, row: int, points: np.ndarray) -> np.ndarray:
    """Describe one pose's (K, n, 3) keypoints by IN_BOX_FEATURES values each. The last is 1."""
    box, places = proposals.boxes[row], points[..., :2]
    inside = ((places >= box[:2]) & (places <= box[2:])).all(axis=2)
    clear = (box[3] - places[..., 1]) / proposals.poses.cell_size[row] / _CLEAR
    columns = log_odds(points[..., 2]).clip(-6, 6), inside, clear.clip(-1, 1)
    return np.stack(np.broadcast_arrays(*columns, log_odds(proposals.confidence[row]), 1), axis=-1)


def gate_features(proposals: Proposals, keypoints: np.ndarray) -> np.ndarray:
    """Describe each pose that has a box by GATE_FEATURES values. The last is 1."""
    poses, boxes, confidence = proposals
    score, own = poses.score[: len(boxes)], keypoints[: len(boxes)]
    shown = np.nan_to_num(around(np.where(own[..., 2:] >= SHOWN, own[..., :2], np.nan)))
    span = sizes(shown).max(axis=1) / sizes(boxes).max(axis=1)
    filled = np.sqrt(areas(shown) / areas(boxes))
    columns = score, log_odds(confidence), np.minimum(span, 0.7), np.minimum(filled, 0.7)
    return np.column_stack([*columns, iou(shown, boxes), np.ones(len(boxes))])
