"""Small square pictures of an evaluation's mistakes, among the labelled objects around them."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from dpm.io.datasets.dataset import Sample
from dpm.structures.boxes import centres, clipped, intersection, sizes
from dpm.structures.oriented_boxes import corners_of

LABELLED, MISSED, FALSE = "#22c55e", "#facc15", "#ef4444"
_SIDE = 200
_SURROUNDINGS = 1.5
"""The side of the square that is shown, as a multiple of the box's longer side."""
_FAR_OUTSIDE = 100 * _SIDE


class CloseUps:
    """Draws the mistakes of one class. `oriented` says whether its detections have angles."""

    def __init__(self, label: str, oriented: bool) -> None:
        self._label, self._oriented = label, oriented
        # On a crowded image, one mistake after another needs the same pixels.
        self._read = lru_cache(maxsize=1)(lambda sample: Image.fromarray(sample.read()))

    def draw(
        self, sample: Sample, box: np.ndarray, corners: np.ndarray | None, colour: str
    ) -> Image.Image:
        """Outline `box` over the class's labels, by their corners if both sides have angles."""
        image = self._read(sample)
        side = float(np.clip(sizes(box).max() * _SURROUNDINGS, 1, max(image.size)))
        # The square stays inside the image where it fits, and is centred on it where it does not.
        slack = np.array(image.size) - side
        origin = np.where(slack < 0, slack / 2, np.clip(centres(box) - side / 2, 0, slack))
        picture = _square(image, origin, side)

        in_view = intersection(sample.boxes, np.append(origin, origin + side)) > 0
        own = in_view & np.isin(sample.labels, [self._label, ""])
        boxes = np.vstack([sample.boxes[own], box])
        outlines = corners_of(centres(boxes), sizes(boxes), 0)
        if self._oriented and sample.corners is not None and corners is not None:
            turned = np.concatenate([sample.corners[own], [corners]])
            outlines = np.where(np.isfinite(turned), turned, outlines)
        placed = np.clip((outlines - origin) * (_SIDE - 1) / side, -_FAR_OUTSIDE, _FAR_OUTSIDE)
        pen = ImageDraw.Draw(picture)
        for outline, ink in zip(placed, [*[LABELLED] * own.sum(), colour], strict=True):
            pen.line([*map(tuple, outline), tuple(outline[0])], ink, width=2, joint="curve")
        return picture


def _square(image: Image.Image, origin: np.ndarray, side: float) -> Image.Image:
    """Scale a square of the image straight to the picture's size, with black beyond the image."""
    inside = clipped(np.append(origin, origin + side), *image.size)
    place = np.round((inside - np.tile(origin, 2)) * _SIDE / side).astype(int)
    width, height = np.maximum(sizes(place), 1).tolist()
    picture = Image.new("RGB", (_SIDE, _SIDE))
    picture.paste(image.resize((width, height), box=tuple(inside), reducing_gap=3), (*place[:2],))
    return picture
