"""The `PoseDetector`, which finds objects and their keypoints in images and videos."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from dpm.detection.base import BaseDetector, Request
from dpm.detection.scales import SizeRange
from dpm.io.images import ImageLike, as_rgb
from dpm.model.star import PART_SIZE
from dpm.pose.inference.gate import GatedSearch
from dpm.pose.inference.linking import linked
from dpm.pose.inference.poses import Poses, Variants
from dpm.pose.inference.refinement import second_pass
from dpm.pose.inference.search import PoseSearch
from dpm.pose.inference.visibility import keypoint_scores
from dpm.pose.inference.voting import CANDIDATES, Candidates, vote
from dpm.pose.model import FULL_RECALL_THRESHOLD, PoseSource, load_model
from dpm.runtime.keywords import forgiving
from dpm.structures.boxes import around, clipped
from dpm.structures.detections import Detections

# An object's box holds the keypoints whose score reaches this.
_IN_THE_BOX = 0.2


class PoseDetector(BaseDetector):
    """Finds objects and their keypoints.

    It has the methods `detect`, `detect_each`, `detect_frames` and `detect_alone` of
    `dpm.Detector`. Their results also hold `keypoints`, of shape (objects, K, 3): x and y in
    pixels, and the chance that the keypoint is visible and rightly placed.

    Parameters
    ----------
    model : PoseModel, str or path
        The name "body" for the bundled model, or a `.npz` file that `dpm pose train` wrote.
    jobs : int, optional
        The number of threads. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, on whose workers `detect_each` then runs.
    overlap : float, optional
        A pose is dropped when a better one covers more than this share of it.
    min_size, max_size : float, optional
        The sizes of object to search for, as the square root of the box's area in pixels.

    Examples
    --------
    >>> import dpm, skimage.data
    >>> detector = dpm.pose.PoseDetector("body", min_size=150)
    >>> found = detector.detect(skimage.data.camera(), min_confidence=0.01)
    >>> found.keypoints.shape[1:], found.skeleton.names[-1]
    ((14, 3), 'head_top')
    """

    full_recall_threshold = FULL_RECALL_THRESHOLD

    @forgiving
    def __init__(
        self,
        model: PoseSource = "body",
        jobs: int | None = None,
        *,
        scheduler: str | None = None,
        overlap: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> None:
        super().__init__(jobs, scheduler, overlap)
        self.model = load_model(model)
        self.models = (self.model,)
        self.model.extractor.check_available()
        sizes, gate = SizeRange(min_size, max_size), self.model.gate
        self._search = PoseSearch(self.model, sizes)
        self._gated = gate and GatedSearch(self.model, gate, self._search, sizes, jobs)

    def _detect_frames(
        self, frames: Iterable[ImageLike], request: Request
    ) -> Generator[Detections, None, None]:
        """Search a video's frames, and link each object's poses from one to the next."""
        search = partial(self._search_frame, request)
        with closing(self._map_frames(search, frames, request)) as searched:
            for found, keypoints in linked(searched, may_wait=not request.is_live):
                yield self._with_keypoints(found, keypoints)

    def _search_frame(self, request: Request, frame: ImageLike) -> tuple[Detections, list]:
        return self._objects(as_rgb(frame), 1, request, CANDIDATES)

    def _detect(self, pixels: np.ndarray, threads: int, request: Request) -> Detections:
        found, objects = self._objects(pixels, threads, request, 1)
        return self._with_keypoints(found, [each.points[:, 0] for each in objects])

    def _objects(
        self, pixels: np.ndarray, threads: int, request: Request, count: int
    ) -> tuple[Detections, list[Candidates]]:
        """Give the detections, still without keypoints, and `count` candidates for each point."""
        model, size = self.model, (pixels.shape[1], pixels.shape[0])
        overlap = model.overlap if self._overlap is None else self._overlap
        least = request.least_confidence(model)
        if self._gated:
            proposals, variants = self._gated.find(pixels, threads)
            # Voting takes time, and cannot raise the confidence of a pose that has no box.
            hopeful = self._gated.own_confidence(proposals.poses.score) >= least
            hopeful[: len(proposals.boxes)] = True
            poses = proposals.poses.take(np.flatnonzero(hopeful))
            objects = self._vote(poses, variants, count, size)
            confidence = self._gated.judge(proposals._replace(poses=poses), objects)
            rows = poses.unsuppressed(size, overlap, confidence)
            threshold = -np.inf if request.threshold is None else request.threshold
            rows = rows[(confidence[rows] >= least) & (poses.score[rows] > threshold)]
            objects = [objects[row] for row in rows]
        else:
            poses, variants = self._search.find(pixels, self._least_score(model, request), threads)
            confidence = model.confidence(poses.score.astype(np.float64))
            rows = poses.unsuppressed(size, overlap)
            rows = rows[confidence[rows] >= least]
            objects = self._vote(poses.take(rows), variants, count, size)
        for points in (each.points[:, 0, :2] for each in objects):
            points[:] = second_pass(model, pixels, points)
        return self._detections(poses.take(rows), confidence[rows], size), objects

    def _vote(
        self, poses: Poses, variants: Variants, count: int, size: tuple[int, int]
    ) -> list[Candidates]:
        """Place and score the keypoints of each pose."""
        model, objects = self.model, []
        for pose in map(poses.take, range(len(poses.score))):
            objects.append(own := vote(pose, variants, model.parts.keypoints, count))
            places = own.points[..., :2]
            inside = (abs(places - places.clip(0, size)) <= own.cell_size).all(axis=2)
            own.points[..., 2] = inside * keypoint_scores(model, own.features)
        return objects

    def _detections(
        self, poses: Poses, confidence: np.ndarray, size: tuple[int, int]
    ) -> Detections:
        reach = poses.cell_size[:, None, None] * PART_SIZE / 2
        parts = np.concatenate([poses.points - reach, poses.points + reach], axis=2)
        score, label = poses.score.astype(np.float64), np.full(len(confidence), self.model.label)
        boxes, component = clipped(poses.boxes(), *size), np.zeros(len(score), int)
        return Detections(boxes, score, confidence, label, component, parts, size)

    def _with_keypoints(self, found: Detections, each: list[np.ndarray]) -> Detections:
        """Add each object's (K, 3) keypoints, and draw its box around those that may be seen.

        An object with only one of those keeps the box around its parts.
        """
        model = self.model
        keypoints = np.reshape(each, (len(found), len(model.skeleton.names), 3))
        seen = keypoints[..., 2:] >= (_IN_THE_BOX if model.parts.occlusion else 0)
        boxes = clipped(around(np.where(seen, keypoints[..., :2], np.nan)), *found.image_size)
        boxes = np.where(seen.sum(axis=1) > 1, boxes, found.xyxy)
        return replace(found, xyxy=boxes, keypoints=keypoints, skeleton=model.skeleton)
