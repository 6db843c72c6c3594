"""Blurring the objects in a picture."""

import numpy as np
from PIL import Image

from dpm.structures.boxes import clipped, sizes

_MARGIN = 0.1  # A box is seldom exact, so it grows by this share of its size on each side.
# A region keeps only the mean colours of a coarse grid. No filter can bring back the rest.
_CELLS_ACROSS, _SMALLEST_CELL = 4, 4


def blurred(pixels: np.ndarray, boxes: np.ndarray) -> Image.Image:
    """Blur (n, 4) boxes in a copy of the (height, width, 3) uint8 picture."""
    picture = Image.fromarray(pixels)
    margins = _MARGIN * sizes(boxes)
    grown = clipped(boxes + np.hstack([np.floor(-margins), np.ceil(margins)]), *picture.size)
    # The largest come last, so that a small box cannot leave finer detail within a large one.
    for box in sorted(grown.round().astype(int), key=lambda box: sizes(box).min()):
        if (size := sizes(box)).min() > 0:
            cell = max(size.min() / _CELLS_ACROSS, _SMALLEST_CELL)
            grid = np.ceil(size / cell).astype(int).tolist()
            region = tuple(box.tolist())
            coarse = picture.crop(region).resize(grid, Image.Resampling.BOX)
            picture.paste(coarse.resize(size.tolist(), Image.Resampling.BICUBIC), region)
    return picture
