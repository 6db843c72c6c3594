"""Placing an object's keypoints by the weighted votes of its best poses."""

from typing import NamedTuple

import numpy as np

from dpm.pose.inference.poses import Poses, Variants

CANDIDATES = 16
"""In a video, each keypoint keeps this many candidate positions for linking."""
# The vote of a pose that scores this much less than the best one has a weight of 1/e.
_TEMPERATURE = 0.1
# A vote supports a candidate within _AGREEING cells, and candidates lie _DISTINCT cells apart.
_AGREEING, _DISTINCT = 2.0, 1.0


class Candidates(NamedTuple):
    """The n candidate positions of each of an object's K keypoints. The best comes first."""

    points: np.ndarray
    """(K, n, 3): x and y in pixels, and the share of the votes that agree."""
    score_gap: np.ndarray
    """(K, n): the score that the object loses if the keypoint is put there."""
    cell_size: float
    """The pixels that a cell spans at the object's level."""


def vote(pose: Poses, variants: Variants, keypoints: np.ndarray, count: int) -> Candidates:
    """Give `count` candidates for each keypoint of a pose. Each is the mean of nearby votes."""
    cell = float(pose.cell_size)
    voters = variants.near(pose)
    votes = np.concatenate([pose.points[None], voters.points])[:, keypoints] @ np.array([1, 1j])
    score_gap = np.append(0, np.maximum(pose.score - voters.score, 0))
    weights = np.exp(-score_gap / _TEMPERATURE)[:, None]
    remaining = np.repeat(score_gap[:, None], len(keypoints), axis=1)
    points, gaps, each = [], [], np.arange(len(keypoints))
    for _ in range(count):
        best = remaining.argmin(axis=0)
        gaps.append(remaining[best, each])
        distance = abs(votes - votes[best, each]) / cell
        remaining[distance < _DISTINCT] = np.inf
        support = weights * (distance < _AGREEING)
        mean = (support * votes).sum(axis=0) / support.sum(axis=0)
        points.append(np.column_stack([mean.real, mean.imag, support.sum(axis=0) / weights.sum()]))
    return Candidates(np.stack(points, axis=1), np.stack(gaps, axis=1), cell)
