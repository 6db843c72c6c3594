"""Masks as a data set stores them, which are decoded only on request."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm.io.decoding.limits import MAX_PIXELS
from dpm.io.images import read_frame
from dpm.io.orientation import Turn
from dpm.structures.masks import Cutout, Segmentation

MaskReader = Callable[[int, int], Segmentation]
"""Decodes an annotation's masks, given the width and height of the pixels that were labelled.

It raises DpmError, and can be pickled.
"""


class StoredMasks(NamedTuple):
    """An annotation's masks, and the changes to its boxes that the masks must follow."""

    reader: MaskReader
    rows: list[int]
    """Which of the annotation's objects the sample has kept."""
    size: tuple[int, int] | None
    """The upright width and height, which are merely declared if the image is unreadable."""
    turn: Turn | None

    def read(self, image: Path) -> Segmentation:
        size, turn = self.size, self.turn
        if size is None or min(size) <= 0 or size[0] * size[1] > MAX_PIXELS:
            size = read_frame(image).size
        everything, void = self.reader(*(turn.size(size) if turn else size))
        objects = [everything[row] for row in self.rows]
        if turn is None:
            return Segmentation(objects, void)
        objects = [each and _turned(each, turn, size) for each in objects]
        return Segmentation(objects, None if void is None else turn.mask(void))


def _turned(cutout: Cutout, turn: Turn, size: tuple[int, int]) -> Cutout:
    if not cutout.pixels.size:
        return cutout
    left, top, _, _ = turn.boxes(np.array([cutout.box]), size)[0].tolist()
    return Cutout(left, top, turn.mask(cutout.pixels))
