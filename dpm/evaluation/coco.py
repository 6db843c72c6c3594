"""COCO's average precision over overlaps of 0.5 to 0.95, as pycocotools computes it."""

import numpy as np

from dpm.evaluation.curve import Curve
from dpm.evaluation.matching import Objects, Outcome
from dpm.structures.boxes import areas, intersection

# pycocotools' very floats, rounding errors included, since they decide ties.
_OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_PER_IMAGE = 100


def coco_ap(objects: Objects, image: np.ndarray, boxes: np.ndarray, score: np.ndarray) -> float:
    """The AP of one class's detections, given best first. Difficult objects are COCO's crowds."""
    by_image = np.argsort(image, kind="stable")
    counts = np.bincount(image)
    place = np.arange(len(image)) - np.repeat(counts.cumsum() - counts, counts)
    kept, place = by_image[place < _MOST_PER_IMAGE], place[place < _MOST_PER_IMAGE]
    image, boxes, score = image[kept], boxes.take(kept, axis=0), score[kept]

    crowds = objects.chosen(objects.difficult)
    covered = np.zeros(len(image))
    detection, _, share = crowds.overlapping(image, boxes, _OVERLAPS[0], _share_covered)
    np.maximum.at(covered, detection, share)
    outcomes = np.where(covered >= _OVERLAPS[:, None], np.int8(Outcome.IGNORED), Outcome.FALSE)
    outcomes[_claims(objects.chosen(~objects.difficult), image, boxes, place)] = Outcome.TRUE

    ranking = np.argsort(-score, kind="stable")
    score = score[ranking]
    curves = (Curve.of(outcome[ranking], score, objects.to_find) for outcome in outcomes)
    return float(np.mean([curve.precision_at(_RECALLS) for curve in curves]))


def _share_covered(boxes: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    return intersection(boxes, crowds) / np.maximum(areas(boxes), np.finfo(np.float32).tiny)


def _claims(
    objects: Objects, image: np.ndarray, boxes: np.ndarray, place: np.ndarray
) -> np.ndarray:
    """(overlaps, n) bool: whether each detection wins an object, given its place in its image.

    Unlike VOC, COCO lets a detection take the best object that is still free. Images do not
    compete, so all their first detections choose at once, then all their second ones.
    """
    detection, target, overlap = objects.overlapping(image, boxes, _OVERLAPS[0])
    preference = np.lexsort((-target, -overlap))
    turn = place[detection[preference]]
    won = np.zeros((len(_OVERLAPS), len(image)), bool)
    taken = np.zeros((len(_OVERLAPS), len(objects.image)), bool)
    for now in np.unique(turn):
        pairs = preference[turn == now]
        level, at = np.nonzero((overlap[pairs] >= _OVERLAPS[:, None]) & ~taken[:, target[pairs]])
        _, favourite = np.unique(level * len(image) + detection[pairs[at]], return_index=True)
        level, chosen = level[favourite], pairs[at[favourite]]
        won[level, detection[chosen]] = taken[level, target[chosen]] = True
    return won
