"""Telling whether only some of the objects are labelled.

The sign is many hard negatives that look as much like the labelled objects as those look like
each other, and are about as large as those beside them. The less alike a class's objects are, the
more such negatives chance alone gives.
"""

from collections.abc import Sequence

import numpy as np

from dpm.kernels.suppression import suppress
from dpm.training.calibration.unlabelled import plausible_size
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner
from dpm.training.svm.cache import LATENT

# At these cosine similarities of the objects to each other, this many look-alikes for each
# labelled object are suspicious.
# They were chosen on 25 wholly labelled sets and 8 thinned ones.
_SIMILARITIES, _LOOK_ALIKES = (0.3, 0.47, 0.53, 0.6), (4.0, 1.8, 0.35, 0.25)
# Sets with half of their labels removed have over 0.3 look-alikes for each labelled object.
_FAINTEST = 0.1
_NEIGHBOURS = 3
_FEWEST = 3


def labels_seem_missing(learner: Learner, images: Sequence[TrainingImage], declared: bool) -> bool:
    """Judge by the cached examples of a model that has roots alone.

    If the user has `declared` that labels are missing, the faintest sign is enough.
    """
    cache, channels = learner.cache, learner.model.extractor.channels
    positives = np.flatnonzero(np.isin(cache.kind, LATENT))
    negatives = learner.clear_negatives(images)
    negatives = negatives[np.isin(cache.image[negatives], cache.image[positives])]
    groups = np.array([image.group for image in images])[cache.image[positives]]
    _, first, owner = np.unique(
        np.column_stack([cache.image[positives], cache.box[positives]]),
        axis=0,
        return_index=True,
        return_inverse=True,
    )
    if not len(negatives) or len(first) <= _NEIGHBOURS:
        return declared and len(negatives) > 0
    centre = cache.cells[negatives].reshape(-1, channels).mean(axis=0, dtype=np.float32)
    objects, others = (_unit_vectors(cache.cells[rows], centre) for rows in (positives, negatives))
    # An object is not compared with itself, nor with its copies in near-duplicate images.
    image, owner = cache.image[positives], owner.ravel()
    same = (owner[first, None] == owner) | (
        (groups[first, None] == groups) & (image[first, None] != image)
    )
    alike = _nearness(np.where(same, 0, objects[first] @ objects.T))
    nearness = _nearness(others @ objects.T)
    suspects = negatives[np.argsort(-nearness)][: np.sum(nearness > np.quantile(alike, 0.75))]
    for index in np.unique(cache.image[suspects]):
        sized = plausible_size(cache.box[suspects], images[index].positives(learner.label))
        suspects = suspects[sized | (cache.image[suspects] != index)]
    count = sum(
        len(suppress(cache.box[suspects[cache.image[suspects] == index]], 0.3))
        for index in np.unique(cache.image[suspects])
    )
    if declared:
        return count >= _FAINTEST * len(first)
    needed = len(first) * np.interp(np.median(alike), _SIMILARITIES, _LOOK_ALIKES)
    return count >= max(needed, _FEWEST)


def _unit_vectors(cells: np.ndarray, centre: np.ndarray) -> np.ndarray:
    vectors = cells - np.tile(centre, cells.shape[1] // len(centre))
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)


def _nearness(similarities: np.ndarray) -> np.ndarray:
    """Average the highest few values of each row."""
    return np.partition(similarities, -_NEIGHBOURS)[:, -_NEIGHBOURS:].mean(axis=1)
