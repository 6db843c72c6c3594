"""Rescoring a set's detections by the whole image, by each other, and by place and size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpm.context.model import Context
from dpm.context.scene import describe_scene
from dpm.model.star import Model, log_odds, logistic
from dpm.runtime.blas import one_blas_thread
from dpm.structures.boxes import centres, iou, sizes
from dpm.structures.detections import Detections

# Only a detection as confident as this can explain another class's away.
_LEAST_RIVAL = 0.1
_RIVAL_OVERLAP = 0.5
_RIVALS_AT_ONCE = 256


def complete_sets(models: Sequence[Model]) -> list[dict[str, Context]]:
    """Each class's context, for every set whose models are all here, with no namesakes."""
    labels = [model.label for model in models]
    sets: dict[bytes, dict[str, Context]] = {}
    for model in models:
        if model.context and labels.count(model.label) == 1:
            sets.setdefault(model.context.codebook.words.tobytes(), {})[model.label] = model.context
    return [
        found for found in sets.values() if all(set(c.labels) == set(found) for c in found.values())
    ]


def with_context(
    found: Detections, sets: list[dict[str, Context]], image: np.ndarray
) -> Detections:
    """The detections in the same order, with new confidences for the sets' classes."""
    confidence = found.confidence.copy()
    for contexts in sets:
        scene = describe_scene(image, next(iter(contexts.values())).codebook)
        for label, vectors in clues(found, contexts, scene).items():
            confidence[found.label == label] = logistic(vectors @ contexts[label].weights)
    return replace(found, confidence=confidence)


@one_blas_thread()
def clues(
    found: Detections, contexts: dict[str, Context], scene: np.ndarray
) -> dict[str, np.ndarray]:
    """For each class, a (detections, CLUES) array. The first clue is the model's own log-odds."""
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
        shared = [4 * context.scene @ scene, 4 * context.company @ best, top, 1]
        result[label] = np.hstack([local[rows], np.broadcast_to(shared, (rows.sum(), len(shared)))])
    return result


def _best_rivals(found: Detections, eligible: np.ndarray) -> np.ndarray:
    """For each detection, the highest confidence of another class on much the same box."""
    best = np.zeros(len(found))
    rivals = np.flatnonzero(eligible & (found.confidence > _LEAST_RIVAL))
    rivals = rivals[np.argsort(found.xyxy[rivals, 0])]
    # By strips of the image, so that a huge one needs no table of all pairs.
    for start in range(0, len(rivals), _RIVALS_AT_ONCE):
        some = rivals[start : start + _RIVALS_AT_ONCE]
        boxes = found.xyxy[some]
        near = np.flatnonzero(
            (found.xyxy[:, 2] > boxes[0, 0]) & (found.xyxy[:, 0] < boxes[:, 2].max())
        )
        row, column = np.nonzero(iou(found.xyxy[near, None], boxes) > _RIVAL_OVERLAP)
        row, column = near[row], some[column]
        np.maximum.at(
            best, row, found.confidence[column] * (found.label[row] != found.label[column])
        )
    return best
