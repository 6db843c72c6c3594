"""A sample's objects, as pose training and evaluation see them."""

from typing import NamedTuple

import numpy as np

from dpm.io.datasets.dataset import Sample

LEAST_POINTS = 2
"""An object with fewer labelled points has no size."""


class Labelled(NamedTuple):
    """The objects of one class in one image."""

    sample: Sample
    points: np.ndarray
    """(n, K, 2): of those that have enough keypoints."""
    avoided: np.ndarray
    """(m, 4): the boxes of the others."""

    @classmethod
    def of(cls, sample: Sample, label: str, count: int) -> "Labelled":
        points = np.full((len(sample.boxes), count, 2), np.nan)
        if sample.keypoints is not None:
            points = sample.keypoints[:, :count]
        enough = np.isfinite(points[..., 0]).sum(axis=1) >= LEAST_POINTS
        usable = (sample.labels == label) & ~sample.difficult & enough
        return cls(
            sample, points[usable], sample.boxes[np.isin(sample.labels, [label, ""]) & ~usable]
        )
