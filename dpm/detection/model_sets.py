"""The steps in which the detections of several models meet: context, competition and masks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from dpm.model.star import Model
from dpm.structures.boxes import iou
from dpm.structures.detections import Detections
from dpm.structures.masks import Cutout

LEAST_RIVAL = 0.1
"""Only a detection that is more confident than this can explain away one of another class."""
MOST_FOR_A_LOSER = 0.06
"""The highest confidence that is left to a detection after a rival has beaten it."""
_SAME_PLACE = 0.5
_RIVALS_AT_ONCE = 256


def complete_sets(models: Sequence[Model]) -> list[dict[str, Model]]:
    """Find the sets that were trained together and are all here. Each maps labels to models.

    A class that two of the models share has no set, since its detections cannot be told apart.
    """
    labels = [model.label for model in models]
    sets: dict[tuple, dict[str, Model]] = {}
    for model in models:
        if model.context and labels.count(model.label) == 1:
            key = model.context.labels, model.context.set_identity
            sets.setdefault(key, {})[model.label] = model
    return [members for (wanted, _), members in sets.items() if set(wanted) == set(members)]


def rescored(found: Detections, sets: list[dict[str, Model]], pixels: np.ndarray) -> Detections:
    """Give the detections the confidences that each set's context implies, in the same order."""
    for members in sets if len(found) else ():
        contexts = {label: model.context for label, model in members.items()}
        first = next(iter(members.values()))
        assert first.context
        confidence = first.context.rescored(found, pixels, first.extractor.plain, contexts)
        found = replace(found, confidence=confidence)
    return found


def after_competition(found: Detections, models: Sequence[Model]) -> Detections:
    """Lower the confidence of each detection whose object a rival class claims more confidently.

    It falls under any default cut. The detection stays, since it is the object's second guess.
    """
    rivals = {model.label: model.rivals for model in models}
    if len(rivals) < 2 or not any(rivals.values()):
        return found
    confidence, beaten = found.confidence.copy(), np.zeros(len(found), bool)
    weaker, stronger, overlaps = overlapping_pairs(found, LEAST_RIVAL)
    order = np.argsort(-found.confidence[stronger], kind="stable")
    labels = found.label.tolist()
    for loser, winner, overlap in zip(weaker[order], stronger[order], overlaps[order], strict=True):
        excluded = overlap > rivals[labels[winner]].get(labels[loser], 1)
        ahead = (found.confidence[winner], winner) > (found.confidence[loser], loser)
        if excluded and ahead and not (beaten[winner] or beaten[loser]):
            beaten[loser] = True
            confidence[loser] *= 4 * MOST_FOR_A_LOSER * (1 - confidence[winner])
    return replace(found, confidence=confidence)


def overlapping_pairs(found: Detections, least: float) -> tuple[np.ndarray, ...]:
    """Pair each detection with those of other classes on much the same box.

    Returns the rows of the first and of the second, whose confidence is over `least`, and their
    intersection over union.
    """
    rivals = np.flatnonzero(found.confidence > least)
    rivals, pairs = rivals[np.argsort(found.xyxy[rivals, 0])], [np.empty((2, 0), int)]
    # This goes by strips of the image, so that a huge one needs no table of all pairs.
    for start in range(0, len(rivals), _RIVALS_AT_ONCE):
        some = rivals[start : start + _RIVALS_AT_ONCE]
        boxes = found.xyxy[some]
        near = np.flatnonzero(
            (found.xyxy[:, 2] > boxes[0, 0]) & (found.xyxy[:, 0] < boxes[:, 2].max())
        )
        row, column = np.nonzero(iou(found.xyxy[near, None], boxes) > _SAME_PLACE)
        pairs.append(np.array([near[row], some[column]]))
    first, second = np.hstack(pairs)
    differ = found.label[first] != found.label[second]
    first, second = first[differ], second[differ]
    return first, second, iou(found.xyxy[first], found.xyxy[second])


def with_masks(found: Detections, owners: Sequence[Model], pixels: np.ndarray) -> Detections:
    """Give each detection the mask of its model. A pixel goes to the first that wants it."""
    picture, free = Image.fromarray(pixels), np.ones(pixels.shape[:2], bool)
    cutouts = np.empty(len(found), object)
    for row, (detection, model) in enumerate(zip(found, owners, strict=True)):
        assert model.masks
        wanted = model.masks.cut_out(picture, detection)
        mask = wanted.pixels & free[wanted.slices]
        free[wanted.slices] ^= mask
        cutouts[row] = Cutout.of(mask, wanted.left, wanted.top)
    return replace(found, cutouts=cutouts)
