"""The `PoseDetector`: images in, objects and their keypoints out."""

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
from dpm.pose.inference.selection import CHOICES, Choices, choices
from dpm.pose.model import FULL_RECALL_THRESHOLD, PoseSource, load_model
from dpm.structures.boxes import around, clipped
from dpm.structures.detections import Detections


class PoseDetector(BaseDetector):
    """Finds objects and their `keypoints`.

    `model` is a `PoseModel`, a bundled one's name or a file. The other parameters are those of
    `dpm.Detector`.
    """

    full_recall_threshold = FULL_RECALL_THRESHOLD

    def __init__(
        self,
        model: PoseSource = "body",
        threads: int | None = None,
        *,
        scheduler: str | None = None,
        overlap: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> None:
        super().__init__(threads, scheduler, overlap)
        self.model = load_model(model)
        self.models = (self.model,)
        self._search = PoseSearch(self.model, SizeRange(min_size, max_size))

    def _detect_frames(
        self, frames: Iterable[ImageLike], request: Request
    ) -> Generator[Detections, None, None]:
        """Search a video's frames, and link each object's poses from one to the next."""
        search = partial(self._search_frame, request)
        with closing(self.workers.map(search, frames)) as searched:
            for found, keypoints in linked(searched):
                yield self._with_keypoints(found, keypoints)

    def _search_frame(self, request: Request, frame: ImageLike) -> tuple[Detections, list[Choices]]:
        return self._objects(as_rgb(frame), 1, request, CHOICES)

    def _detect(self, pixels: np.ndarray, threads: int, request: Request) -> Detections:
        found, objects = self._objects(pixels, threads, request, 1)
        return self._with_keypoints(found, [each.points[:, 0] for each in objects])

    def _objects(
        self, pixels: np.ndarray, threads: int, request: Request, count: int
    ) -> tuple[Detections, list[Choices]]:
        """The detections, still without keypoints, and `count` choices for each of those."""
        model, size = self.model, (pixels.shape[1], pixels.shape[0])
        threshold = self._least_score(model, request)
        poses, variants = self._search.find(pixels, threshold, threads)
        rows = poses.leaders(size, model.overlap if self._overlap is None else self._overlap)
        best = poses.take(
            rows[model.confidence(poses.score[rows]) >= request.least_confidence(model)]
        )
        objects = [
            choices(best.take(at), variants, model.parts.keypoints, count)
            for at in range(len(best.score))
        ]
        if model.refiner:
            for each in objects:
                each.points[:, 0, :2] = refined(
                    model.refiner, model.extractor, pixels, each.points[:, 0, :2]
                )
        reach = best.cell_size[:, None, None] * PART_SIZE / 2
        parts = np.concatenate([best.points - reach, best.points + reach], axis=2)
        score, label = best.score.astype(np.float64), np.full(len(objects), model.label)
        boxes, component = around(best.points), np.zeros(len(objects), int)
        return Detections(
            boxes, score, model.confidence(score), label, component, parts, size
        ), objects

    def _with_keypoints(self, found: Detections, each: list[np.ndarray]) -> Detections:
        skeleton = self.model.skeleton
        keypoints = np.reshape(each, (len(found), len(skeleton.names), 3))
        boxes = clipped(around(keypoints[..., :2]), *found.image_size)
        return replace(found, xyxy=boxes, keypoints=keypoints, skeleton=skeleton)
