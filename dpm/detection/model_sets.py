"""The steps in which the detections of several models meet: rescoring, and sharing out pixels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from dpm.model.star import Model
from dpm.structures.detections import Detections
from dpm.structures.masks import Cutout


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
    """The detections in the same order, with the confidences that each set's context gives."""
    for members in sets if len(found) else ():
        contexts = {label: model.context for label, model in members.items()}
        first = next(iter(members.values()))
        assert first.context
        confidence = first.context.rescored(found, pixels, first.extractor, contexts)
        found = replace(found, confidence=confidence)
    return found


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
