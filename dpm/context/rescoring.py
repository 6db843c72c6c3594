"""Rescoring a set's detections by the whole image, by each other, and by their place and size."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dpm.detection.model_sets import LEAST_RIVAL, overlapping_pairs
from dpm.model.base import log_odds, logistic
from dpm.runtime.blas import one_blas_thread
from dpm.structures.boxes import centres, sizes
from dpm.structures.detections import Detections

FEATURE_COUNT = 12
"""The number of context features that `context_features` gives a detection."""
_SURE = 0.8


def rescore(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the confidences of one class's detections, from their (n, FEATURE_COUNT) features.

    Context was learned on ordinary photos, and errs on crowded or oddly framed ones. So it can
    lower a confidence only to its square, unless that is short of sure and a more confident class
    claims the same box.
    """
    own, rival = logistic(features[:, 0]), features[:, 1]
    return np.maximum(logistic(features @ weights), own**2 * (own >= np.minimum(rival, _SURE)))


@one_blas_thread()
def context_features(
    found: Detections, contexts: Mapping[str, Any], scene: np.ndarray
) -> dict[str, np.ndarray]:
    """Give a (detections, FEATURE_COUNT) array for each class, given each class's `Context`.

    The columns are the detection's own log-odds, its best rival's confidence, six terms of its
    place and size, the scene's vote, the other classes' vote, its class's best confidence, and 1.
    """
    labels = next(iter(contexts.values())).labels
    members = [found.label == label for label in labels]
    best = np.array([found.confidence[own].max(initial=0) for own in members])

    place = 2 * centres(found.xyxy) / found.image_size - 1
    size = np.log(sizes(found.xyxy).prod(axis=1) / np.prod(found.image_size)) / 4 + 0.5
    rival = _best_rivals(found, np.any(members, axis=0))
    x, y = place.T
    local = np.column_stack(
        [log_odds(found.confidence), rival, x * x, y, y * y, size, size**2, y * size]
    )
    result = {}
    for label, rows, top in zip(labels, members, best, strict=True):
        context = contexts[label]
        shared = [4 * context.scene @ scene, 4 * context.cooccurrence @ best, top, 1]
        result[label] = np.hstack([local[rows], np.broadcast_to(shared, (rows.sum(), len(shared)))])
    return result


def _best_rivals(found: Detections, eligible: np.ndarray) -> np.ndarray:
    """For each detection, give the highest confidence of another class on much the same box."""
    best = np.zeros(len(found))
    rows, rivals, _ = overlapping_pairs(found, LEAST_RIVAL)
    np.maximum.at(best, rows, found.confidence[rivals] * eligible[rivals])
    return best
