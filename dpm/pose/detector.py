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
from dpm.pose.inference.linking import linked
from dpm.pose.inference.refinement import refined
from dpm.pose.inference.search import PoseSearch
from dpm.pose.inference.voting import CANDIDATES, Candidates, vote
from dpm.pose.model import FULL_RECALL_THRESHOLD, PoseSource, load_model
from dpm.runtime.keywords import forgiving
from dpm.structures.boxes import around, clipped
from dpm.structures.detections import Detections


class PoseDetector(BaseDetector):
    """Finds objects and their keypoints.

    It has the methods `detect`, `detect_each`, `detect_frames` and `detect_alone` of
    `dpm.Detector`. Their results also hold `keypoints`, of shape (objects, K, 3): x and y in
    pixels, and a score from 0 to 1.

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
        self._search = PoseSearch(self.model, SizeRange(min_size, max_size))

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
        poses, variants = self._search.find(pixels, self._least_score(model, request), threads)
        rows = poses.unsuppressed(size, model.overlap if self._overlap is None else self._overlap)
        shown = model.confidence(poses.score[rows]) >= request.least_confidence(model)
        best = poses.take(rows[shown])
        objects = [
            vote(best.take(at), variants, model.parts.keypoints, count)
            for at in range(len(best.score))
        ]
        if model.refiner:
            for points in (each.points[:, 0, :2] for each in objects):
                points[:] = refined(model.refiner, model.extractor, pixels, points)
        reach = best.cell_size[:, None, None] * PART_SIZE / 2
        parts = np.concatenate([best.points - reach, best.points + reach], axis=2)
        score, label = best.score.astype(np.float64), np.full(len(objects), model.label)
        boxes, component = around(best.points), np.zeros(len(objects), int)
        found = Detections(boxes, score, model.confidence(score), label, component, parts, size)
        return found, objects

    def _with_keypoints(self, found: Detections, each: list[np.ndarray]) -> Detections:
        """Add each object's (K, 3) keypoints, and make its box the smallest around them."""
        skeleton = self.model.skeleton
        keypoints = np.reshape(each, (len(found), len(skeleton.names), 3))
        boxes = clipped(around(keypoints[..., :2]), *found.image_size)
        return replace(found, xyxy=boxes, keypoints=keypoints, skeleton=skeleton)
