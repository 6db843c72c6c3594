"""Selecting the objects of an image that pose training and evaluation can use."""

from typing import NamedTuple

import numpy as np

from dpm.features.patch_maps import PatchMaps
from dpm.io.datasets.dataset import Sample
from dpm.pose import sides
from dpm.structures.boxes import around, sizes
from dpm.structures.skeleton import Skeleton

MIN_POINTS = 2
"""An object needs this many labelled keypoints, if its class has them, or its size is unknown."""


class PoseLabels(NamedTuple):
    """The objects of one class in one image."""

    sample: Sample
    points: np.ndarray
    """(n, K, 2): the keypoints of the usable objects, in pixels. Unlabelled ones are NaN."""
    hidden: np.ndarray
    """(n, K): marks the keypoints that are labelled as hidden."""
    boxes: np.ndarray
    """(n, 4): the box around each object's keypoints, or its own box if K is 1."""
    ignored: np.ndarray
    """(m, 4): the boxes of the other objects, which are neither positives nor background."""
    maps: PatchMaps | None = None
    """What a network saw in the image, once training with learned features has run it."""

    @classmethod
    def of(cls, sample: Sample, label: str, count: int) -> "PoseLabels":
        """Select the objects of class `label`, which has `count` keypoints."""
        points = np.full((len(sample.boxes), count, 2), np.nan)
        if sample.keypoints is not None:
            points = sample.keypoints[:, :count]
        labelled = np.isfinite(points[..., 0])
        hidden = np.zeros_like(labelled) if sample.hidden is None else sample.hidden[:, :count]
        # Some tools write 1 for "visible". Nobody labels an object of which no point is seen.
        hidden = hidden & (labelled & ~hidden).any(axis=1, keepdims=True)
        enough = labelled.sum(axis=1) >= min(MIN_POINTS, count)
        usable = (sample.labels == label) & ~sample.difficult & enough
        ignored = np.isin(sample.labels, [label, ""]) & ~usable
        boxes = around(points) if count > 1 else sample.boxes
        return cls(sample, points[usable], hidden[usable], boxes[usable], sample.boxes[ignored])

    def observer_centric(self, skeleton: Skeleton) -> "PoseLabels":
        """Swap left and right on the bodies that face away from the camera."""
        both = sides.observer_centric(np.dstack([self.points, self.hidden]), skeleton)
        return self._replace(points=both[..., :2], hidden=both[..., 2] > 0)

    @property
    def spans(self) -> np.ndarray:
        """(n,): the longer side of each of `boxes`, by which errors are measured."""
        return sizes(self.boxes).max(axis=1)
