"""Making the masks' training examples, by placing a model on segmented objects."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dpm.detection.exact.search import ExactSearch
from dpm.detection.matches import Matches
from dpm.detection.postprocessing import predict_boxes
from dpm.features.learned.sight import Sight
from dpm.io.datasets.dataset import Sample
from dpm.model.star import Model
from dpm.segmentation.model import with_margin
from dpm.structures.boxes import clipped, iou, mirrored
from dpm.structures.masks import Cutout
from dpm.training.images import prepare_image

GRID = 20
"""An example samples a grid of this many points on each side."""
_LEAST_SCORE = -1.4
_LEAST_OVERLAP = 0.55
# Each object gives an example for each of its best few windows.
_WINDOWS = 4


class MaskExample(NamedTuple):
    """One detection on a segmented object, and which points of a grid over it are the object."""

    component: int
    box: np.ndarray
    parts: np.ndarray
    """(P, 4): the parts' boxes, in pixels like `box`."""
    x: np.ndarray
    y: np.ndarray
    """(GRID,) each: the grid's coordinates, in pixels."""
    on_object: np.ndarray
    """(GRID, GRID) bool: whether each point is on the object."""
    known: np.ndarray
    """(GRID, GRID) bool: whether each point is labelled at all."""


def mask_examples(
    model: Model, label: str, search: ExactSearch, sample: Sample
) -> list[MaskExample]:
    """Give the examples in an image, and in its mirror image if the model was trained on those."""
    image, (cutouts, void) = prepare_image([label], sample), sample.read_masks()
    pixels, examples = image.read(), []
    height, width, _ = pixels.shape
    outlined = {at: c for at, c in enumerate(cutouts) if c and c.area}
    rows = [at for at in outlined if sample.labels[at] == label]
    boxes, steps = sample.boxes[rows] / image.shrink, (np.arange(GRID) + 0.5) / GRID
    sides = [(pixels, boxes, False), (pixels[:, ::-1], mirrored(boxes, width), True)]
    mirror = model.training.get("mirror", model.training.get("settings", {}).get("mirror", True))
    maps = model.extractor.patch_maps(Sight(pixels))
    for seen, own, flipped in sides if mirror else sides[:1]:
        if maps and flipped:
            maps = maps.warped(np.diag([-1, 1]), np.array([-width, 0]))
        (matches,) = search.find(np.ascontiguousarray(seen), [_LEAST_SCORE], 1, maps)
        for at, component, box, parts in _best_on(own, model, matches, (width, height)):
            x1, y1, x2, y2 = clipped(with_margin(box), width, height)
            x, y = x1 + steps * (x2 - x1), y1 + steps * (y2 - y1)
            place = y * image.shrink, (width - x if flipped else x) * image.shrink
            on_object = _at(outlined[rows[at]], *place)
            known = np.ones_like(on_object) if void is None else ~_at(Cutout(0, 0, void), *place)
            examples.append(MaskExample(component, box, parts, x, y, on_object, known))
    return examples


def _best_on(
    objects: np.ndarray, model: Model, matches: Matches, size: tuple[int, int]
) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """Yield the best windows on each object, at most one for each component and scale.

    Each is the object's index, and the window's component, predicted box and parts.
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
    """Say for each point of a grid, as (len(y), len(x)), whether it is on the mask."""
    rows, columns = y.astype(int) - cutout.top, x.astype(int) - cutout.left
    height, width = cutout.pixels.shape
    inside = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))
    return inside & cutout.pixels[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))]
