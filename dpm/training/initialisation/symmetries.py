"""Telling from the labelled objects what mirroring and turning make of a class."""

from collections.abc import Sequence

import numpy as np

from dpm.features.extractor import HOG
from dpm.features.geometry import CELL, Level
from dpm.features.pyramid import at_own_size
from dpm.features.warp import straightening, warp
from dpm.kernels.scratch import borrowed_scratch
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import sizes
from dpm.structures.oriented_boxes import corners_of_upright
from dpm.training.images import TrainingImage
from dpm.training.initialisation.design import ELONGATED

_CELLS = 8
_OBJECTS_A_CLASS = 60
# Mirroring must make this much more of a class resemble another class than did before.
_CONFUSED = 0.35
_FOR_TURNS, _FEWEST_TURNED = 30, 3
# Turning must raise the cosine similarity this much. Upright classes of VOC2007 gain under 0.07,
# and cards, bananas and things seen from above gain 0.1 to 0.4.
_TURNED = 0.09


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


def lies_any_way(
    images: Sequence[TrainingImage], label: str, workers: Workers, rng: np.random.Generator
) -> bool:
    """Say whether a class's wide objects are its tall ones on their side, as with playing cards.

    A lying dog is no turned standing one. So each object of the rarer shape is compared with those
    of the other shape, as they stand and turned by a right angle.
    """
    pools: tuple[list, list] = [], []
    for index in rng.permutation(len(images)):
        for box in images[index].positives(label):
            width, height = sizes(box)
            if max(width / height, height / width) > ELONGATED:
                pools[int(width > height)].append((images[index], box))
    rare, common = (pool[:_FOR_TURNS] for pool in sorted(pools, key=len))
    if len(rare) < _FEWEST_TURNED:
        return False
    cells = np.array(list(workers.map(_at_right_angles, rare + common)))
    cells -= cells.mean(axis=(0, 1, 2, 3))
    others = np.concatenate([cells[len(rare) :], HOG.mirrored(cells[len(rare) :])])
    own = _unit_rows(cells[: len(rare), 0])
    best = np.array([(own @ _unit_rows(others[:, turn]).T).max(axis=1) for turn in range(4)])
    return bool(np.mean(best[1::2].max(axis=0) - best[0]) > _TURNED)


def _at_right_angles(item: tuple[TrainingImage, np.ndarray]) -> np.ndarray:
    image, box = item
    [corners] = corners_of_upright(box[None])
    return _squared(image.read(), np.array([np.roll(corners, turn, 0) for turn in range(4)]))


def _described(image: TrainingImage) -> tuple[np.ndarray, np.ndarray]:
    """Give the classes of some of an image's objects, and their HOG."""
    sample = image.labels
    rows = np.flatnonzero(~sample.difficult)[: 2 * _OBJECTS_A_CLASS]
    return sample.labels[rows], _squared(image.read(), corners_of_upright(sample.boxes[rows]))


def _squared(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Give the HOG of (n, 4, 2) oriented boxes, each stretched to a square."""
    cells = np.empty((len(boxes), _CELLS, _CELLS, HOG.channels), np.float32)
    with borrowed_scratch() as scratch:
        for at, corners in enumerate(boxes):
            patch = warp(pixels, *straightening(corners, _CELLS, _CELLS, CELL))
            cells[at] = at_own_size(patch, HOG, scratch).whole(Level(0, 0, CELL))
    return cells


def _unit_rows(cells: np.ndarray) -> np.ndarray:
    rows = cells.reshape(len(cells), _CELLS**2 * HOG.channels)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
