"""PASCAL VOC's SegmentationObject images, whose pixels are the numbers of the objects."""

from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.annotations import Box
from dpm.io.images import opened_image
from dpm.structures.boxes import iou
from dpm.structures.masks import Cutout, Segmentation

_BACKGROUND, _VOID = 0, 255
# These apply to the IoU between the box around a mask and a labelled box.
_BONUS_IN_ORDER = 0.1
_LEAST_OUT_OF_ORDER = 0.3


def read_masks(path: Path, boxes: list[Box], width: int, height: int) -> Segmentation:
    with opened_image(path) as image:
        if image.size != (width, height):
            raise DpmError(
                f"the mask is {image.width} × {image.height}, but its image is {width} × {height}"
            )
        if image.mode not in ("P", "L"):
            raise DpmError(
                f"the mask's pixels are {image.mode}, not the objects' numbers; "
                "save it with a palette or as 8-bit grey"
            )
        pixels = np.asarray(image)
    numbers = np.setdiff1d(np.flatnonzero(np.bincount(pixels.ravel())), [_BACKGROUND, _VOID])
    instances = [Cutout.of(pixels == number) for number in numbers.tolist()]
    return Segmentation(_by_box(instances, numbers, boxes), pixels == _VOID)


def _by_box(instances: list[Cutout], numbers: np.ndarray, boxes: list[Box]) -> list[Cutout | None]:
    """Give mask k to the k-th box, unless the overlaps show that the XML has been edited."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    extents = np.array([each.box for each in instances], float).reshape(-1, 4)
    overlaps = iou(np.array(boxes, float)[:, None], extents)
    in_order = np.arange(1, len(boxes) + 1)[:, None] == numbers
    plausible = overlaps > np.where(in_order, 0, _LEAST_OUT_OF_ORDER)
    merits = plausible * (overlaps + _BONUS_IN_ORDER * in_order)
    paired: list[Cutout | None] = [None] * len(boxes)
    for row, column in zip(*linear_sum_assignment(merits, maximize=True), strict=True):
        if plausible[row, column]:
            paired[row] = instances[column]
    return paired
