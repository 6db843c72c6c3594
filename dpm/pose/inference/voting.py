"""Placing an object's keypoints by the weighted votes of its best poses."""

from typing import NamedTuple

import numpy as np

from dpm.pose.inference.poses import Poses, Variants
from dpm.pose.inference.visibility import keypoint_features

CANDIDATES = 16
"""In a video, each keypoint keeps this many candidate positions for linking."""
# The vote of a pose that scores this much less than the best one has a weight of 1/e.
_TEMPERATURE = 0.25
# A vote agrees with a place by a Gaussian of their distance, which has this width in cells.
_AGREEING = 3.0
# A candidate is the mean of the votes within _AVERAGED cells, and others lie _DISTINCT cells away.
_AVERAGED, _DISTINCT = 5.0, 1.0
# Only the best poses vote, and only this many propose a place for each candidate.
_VOTERS, _PROPOSERS = 200, 40


class Candidates(NamedTuple):
    """The n candidate positions of each of an object's K keypoints. The best comes first."""

    points: np.ndarray
    """(K, n, 3): x and y in pixels, and a score, at first the share of the votes."""
    score_gap: np.ndarray
    """(K, n): the score that the object loses with the keypoint there, judging by the votes."""
    cell_size: float
    """The pixels that a cell spans at the object's level."""
    features: np.ndarray
    """(K, n, KEYPOINT_FEATURES): the values from which the scores are predicted."""


def vote(pose: Poses, variants: Variants, keypoints: np.ndarray, count: int) -> Candidates:
    """Give `count` candidates for each keypoint of a pose. Each is the mean of nearby votes."""
    cell, near = float(pose.cell_size), variants.near(pose)
    voters = near.take(np.argsort(-near.score, kind="stable")[:_VOTERS])
    votes = np.concatenate([pose.points[None], voters.points])[:, keypoints] @ np.array([1, 1j])
    evidence = np.concatenate([pose.evidence[None], voters.evidence])[:, keypoints]
    weights = np.exp(np.append(0, np.minimum(voters.score - pose.score, 0)) / _TEMPERATURE)
    weights /= weights.sum()
    # These are (proposers, voters, K) and (proposers, K).
    cells, proposers = (votes / cell).astype(np.complex64), _PROPOSERS * count
    distance = abs(cells[:proposers, None] - cells)
    agreement = weights.astype(np.float32) @ np.exp(-np.square(distance / _AGREEING) / 2)

    each, remaining, chosen = np.arange(len(keypoints)), agreement.copy(), []
    for _ in range(count):
        chosen.append(best := np.where(remaining.any(axis=0), remaining, agreement).argmax(axis=0))
        remaining[distance[best, :proposers, each].T < _DISTINCT] = 0
    proposer, keypoint = np.transpose(chosen), each[:, None]
    support = weights * (distance[proposer, :, keypoint] < _AVERAGED)
    support /= support.sum(axis=2, keepdims=True)
    places, share = np.einsum("knv,vk->kn", support, votes), agreement[proposer, keypoint]
    points = np.stack([places.real, places.imag, share], axis=2)
    features = keypoint_features(pose, points, np.einsum("knv,vke->kne", support, evidence))
    return Candidates(points, _TEMPERATURE * np.log(share[:, :1] / share), cell, features)
