"""Placing a model on segmented objects, to see which pixels its filters cover."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dpm.detection.exact.search import ExactSearch
from dpm.detection.matches import Matches
from dpm.detection.postprocessing import predict_boxes
from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.model.star import Model
from dpm.segmentation.model import with_margin
from dpm.structures.boxes import clipped, iou, mirrored
from dpm.structures.masks import Cutout
from dpm.training.images import prepare_image

GRID = 20
"""A lesson samples this many pixels each way."""
_LEAST_SCORE = -1.4
_LEAST_OVERLAP = 0.55
# Each object teaches through its best few windows, of whichever components.
_WINDOWS = 4


class Lesson(NamedTuple):
    """One window on a segmented object."""

    component: int
    box: np.ndarray
    parts: np.ndarray
    x: np.ndarray
    y: np.ndarray
    on_object: np.ndarray
    """(len(y), len(x)) bool."""
    known: np.ndarray
    """Likewise."""


def lessons_in(model: Model, search: ExactSearch, sample: Sample) -> list[Lesson] | DpmError:
    """From an image, and from its mirror image unless the model was trained without those."""
    try:
        image, (cutouts, void) = prepare_image([model.label], sample), sample.read_masks()
    except DpmError as error:
        return error
    pixels, lessons = image.read(), []
    height, width, _ = pixels.shape
    outlined = {at: c for at, c in enumerate(cutouts) if c and c.area}
    rows = [at for at in outlined if sample.labels[at] == model.label]
    boxes, steps = sample.boxes[rows] / image.shrink, (np.arange(GRID) + 0.5) / GRID
    sides = [(pixels, boxes, False), (pixels[:, ::-1], mirrored(boxes, width), True)]
    mirror = model.training.get("settings", {}).get("mirror", True)
    for seen, own, flipped in sides if mirror else sides[:1]:
        (matches,) = search.find(np.ascontiguousarray(seen), [_LEAST_SCORE], 1)
        for at, component, box, parts in _best_on(own, model, matches, (width, height)):
            x1, y1, x2, y2 = clipped(with_margin(box), width, height)
            x, y = x1 + steps * (x2 - x1), y1 + steps * (y2 - y1)
            place = y * image.shrink, (width - x if flipped else x) * image.shrink
            known = (
                np.ones((GRID, GRID), bool) if void is None else ~_at(Cutout(0, 0, void), *place)
            )
            lessons.append(
                Lesson(component, box, parts, x, y, _at(outlined[rows[at]], *place), known)
            )
    return lessons


def _best_on(
    objects: np.ndarray, model: Model, matches: Matches, size: tuple[int, int]
) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """The best windows on each object, one to a component and scale.

    Yields the object's index, and the window's component, predicted box and parts.
    """
    windows = clipped(matches.windows(model), *size)
    for at, labelled in enumerate(objects):
        rows = np.flatnonzero(iou(windows, labelled) >= _LEAST_OVERLAP)
        kinds = np.column_stack([matches.component[rows], matches.cell_size[rows]])
        rows = rows[np.sort(np.unique(kinds, axis=0, return_index=True)[1])[:_WINDOWS]]
        best = matches.take(rows)
        boxes = clipped(predict_boxes(model, best, windows[rows]), *size)
        for component, box, parts in zip(best.component, boxes, best.part_boxes(), strict=True):
            if iou(box, labelled) > 0:
                yield at, int(component), box, parts


def _at(cutout: Cutout, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(len(y), len(x)): whether a mask has these points."""
    rows, columns = y.astype(int) - cutout.top, x.astype(int) - cutout.left
    height, width = cutout.pixels.shape
    inside = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))
    return inside & cutout.pixels[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))]
