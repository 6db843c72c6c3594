"""Selecting the objects of an image that pose training and evaluation can use."""

from typing import NamedTuple

import numpy as np

from dpm.io.datasets.dataset import Sample

MIN_POINTS = 2
"""An object needs this many labelled keypoints, or its size is unknown."""


class PoseLabels(NamedTuple):
    """The objects of one class in one image."""

    sample: Sample
    points: np.ndarray
    """(n, K, 2): the keypoints of the usable objects, in pixels. Unlabelled ones are NaN."""
    ignored: np.ndarray
    """(m, 4): the boxes of the other objects, which are neither positives nor background."""

    @classmethod
    def of(cls, sample: Sample, label: str, count: int) -> "PoseLabels":
        """Select the objects of class `label`, which has `count` keypoints."""
        points = np.full((len(sample.boxes), count, 2), np.nan)
        if sample.keypoints is not None:
            points = sample.keypoints[:, :count]
        enough = np.isfinite(points[..., 0]).sum(axis=1) >= MIN_POINTS
        usable = (sample.labels == label) & ~sample.difficult & enough
        ignored = np.isin(sample.labels, [label, ""]) & ~usable
        return cls(sample, points[usable], sample.boxes[ignored])
