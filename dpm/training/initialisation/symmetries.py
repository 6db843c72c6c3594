"""Telling from the labelled objects whether a class's mirror image is another class."""

from collections.abc import Sequence

import numpy as np

from dpm.features.extractor import HOG
from dpm.features.geometry import CELL, Level
from dpm.features.pyramid import at_own_size
from dpm.features.warp import straightened
from dpm.kernels.scratch import borrowed_scratch
from dpm.runtime.parallel import Workers
from dpm.structures.oriented_boxes import corners_of_upright
from dpm.training.images import TrainingImage

_CELLS = 8
_OBJECTS_A_CLASS = 60
# Mirroring must make this much more of a class resemble another class than did before.
_CONFUSED = 0.35


def mirror_conflicts(
    images: Sequence[TrainingImage], workers: Workers, rng: np.random.Generator
) -> dict[str, str]:
    """Map each class whose mirror image looks like another class, as b looks like d, to that one.

    Each object's nearest neighbour is found as the object stands, and then mirrored.
    """
    names = np.unique(np.concatenate([image.sample.labels for image in images]))
    if len(names) < 2:
        return {}
    chosen, seen = [], np.zeros(len(names), int)
    for index in rng.permutation(len(images)):
        own = (images[index].sample.labels == names[:, None]).sum(axis=1)
        if (seen[own > 0] < _OBJECTS_A_CLASS).any():
            chosen.append(images[index])
            seen += own
    labels, cells = map(np.concatenate, zip(*workers.map(_described, chosen), strict=True))
    cells -= cells.mean(axis=(0, 1, 2))
    upright, mirrored = (_unit_rows(each) for each in (cells, HOG.mirrored(cells)))
    others = np.where(np.eye(len(labels)), -np.inf, 0)
    before, after = (labels[(each @ upright.T + others).argmax(1)] for each in (upright, mirrored))
    conflicts = {}
    for name in np.unique(labels).tolist():
        own = labels == name
        rise = np.mean(after[own, None] == names, axis=0) - np.mean(
            before[own, None] == names, axis=0
        )
        rise[names == name] = 0
        if rise.max() > max(_CONFUSED, 2 / own.sum()):
            conflicts[name] = str(names[rise.argmax()])
    return conflicts


def _described(image: TrainingImage) -> tuple[np.ndarray, np.ndarray]:
    """Give the classes of some of an image's objects, and their HOG, stretched to a square."""
    sample, pixels = image.labels, image.read()
    rows = np.flatnonzero(~sample.difficult)[: 2 * _OBJECTS_A_CLASS]
    cells = np.empty((len(rows), _CELLS, _CELLS, HOG.channels), np.float32)
    with borrowed_scratch() as scratch:
        for at, corners in enumerate(corners_of_upright(sample.boxes[rows])):
            patch = straightened(pixels, corners, _CELLS, _CELLS, CELL)
            cells[at] = at_own_size(patch, HOG, scratch).whole(Level(0, 0, CELL))
    return sample.labels[rows], cells


def _unit_rows(cells: np.ndarray) -> np.ndarray:
    rows = cells.reshape(len(cells), _CELLS**2 * HOG.channels)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
