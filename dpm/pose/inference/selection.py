"""From the poses of one object to the places of its keypoints, by their votes."""

from typing import NamedTuple

import numpy as np

from dpm.pose.inference.poses import Poses, Variants

CHOICES = 16
# A voter that scores this much less than the leader counts for 1/e as much.
_TEMPERATURE = 0.1
# In cells: how near a vote must be to count for a point, and how far apart choices lie.
_AGREEING, _DISTINCT = 2.0, 1.0


class Choices(NamedTuple):
    """The places that the best poses of one object offer for each of K keypoints."""

    points: np.ndarray
    """(K, CHOICES, 3): x, y and the share of the votes that agree. The first is the leader's."""
    regret: np.ndarray
    """(K, CHOICES): how much less than the leader the best pose with a point there scores."""
    cell_size: float


def choices(leader: Poses, variants: Variants, keypoints: np.ndarray, count: int) -> Choices:
    """The first `count` places for one pose's keypoints. Each is the mean of the votes near it."""
    cell = float(leader.cell_size)
    voters = variants.near(leader)
    votes = np.concatenate([leader.points[None], voters.points])[:, keypoints] @ np.array([1, 1j])
    regret = np.append(0, np.maximum(leader.score - voters.score, 0))
    weights = np.exp(-regret / _TEMPERATURE)[:, None]
    left = np.repeat(regret[:, None], len(keypoints), axis=1)
    points, regrets, each = [], [], np.arange(len(keypoints))
    for _ in range(count):
        best = left.argmin(axis=0)
        regrets.append(left[best, each])
        distance = abs(votes - votes[best, each]) / cell
        left[distance < _DISTINCT] = np.inf
        backing = weights * (distance < _AGREEING)
        mean = (backing * votes).sum(axis=0) / backing.sum(axis=0)
        points.append(np.column_stack([mean.real, mean.imag, backing.sum(axis=0) / weights.sum()]))
    return Choices(np.stack(points, axis=1), np.stack(regrets, axis=1), cell)
