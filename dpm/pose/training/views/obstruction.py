"""Cutting off or covering a part of an object, so that the model learns what is not seen."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from dpm.features.patch_maps import PatchMaps
from dpm.pose.training.views.augmentation import Crop
from dpm.structures.boxes import around

# These are the chances that the left, top, right and bottom of an object are lost.
_SIDES = (0.14, 0.04, 0.14, 0.68)
# This is the range of the share of the object's width or height that is lost.
_LOST = (0.15, 0.8)
# A cut also takes up to this share from each flank, as the frame of a portrait does.
_FLANK = 0.25
# These shares of the covers are of one colour, and are a band in place of a whole side.
_PLAIN, _BAND = 0.3, 0.25
_LEAST_SIDE = 16
_LEAST_SEEN = 0.15


def covers_among(crops: Sequence[Crop]) -> Sequence[Crop]:
    """Choose the pictures from which covers are taken: the backgrounds, if there are any."""
    return [crop for crop in crops if not len(crop.points)] or crops


def obstructed(view: Crop, other: Crop, rng: np.random.Generator) -> Crop:
    """Cut off one side of the first object, or cover it with a piece of `other`.

    The view comes back unchanged if too little of the object would be left.
    """
    size, box = np.array(view.pixels.shape[1::-1]), around(view.points[0])
    side, lost = rng.choice(4, p=_SIDES), rng.uniform(*_LOST)
    opposite = (side + 2) % 4
    edge = box[side] + lost * (box[opposite] - box[side])
    region = np.array([0.0, 0, *size])
    if rng.random() < 0.5:
        region[side] = edge
        for flank in ((side + 1) % 4, (side + 3) % 4):
            if (share := rng.uniform(-3 * _FLANK, _FLANK)) > 0:
                region[flank] = box[flank] + share * (box[(flank + 2) % 4] - box[flank])
        low, high = np.reshape(_whole_pixels(region, size), (2, 2))
        if min(high - low) < _LEAST_SIDE:
            return view
        changed = view.piece(low, high, high - low)
    else:
        region[opposite] = edge
        if rng.random() < _BAND:
            region[side] = rng.uniform(*sorted([edge, box[side]]))
        changed = covered(view, _whole_pixels(region, size), other, rng)
    seen = changed.in_sight(changed.points[0]).mean()
    return changed if seen >= _LEAST_SEEN else view


def covered(view: Crop, box: list[int], other: Crop, rng: np.random.Generator) -> Crop:
    """Paste one colour of `other` over the box, or an enlarged piece of it, upside down."""
    (x1, y1, x2, y2), extent = box, np.array(other.pixels.shape[1::-1])
    if x1 >= x2 or y1 >= y2:
        return view
    size = np.minimum(np.array([x2 - x1, y2 - y1]) * rng.uniform(0.3, 1), extent)
    corner = rng.uniform(0, extent - size)
    target = (1, 1) if rng.random() < _PLAIN else (x2 - x1, y2 - y1)
    piece = Image.fromarray(other.pixels).resize(target, box=(*corner, *corner + size))
    pixels = view.pixels.copy()
    pixels[y1:y2, x1:x2] = np.asarray(piece)[::-1]
    if view.maps and other.maps:
        patches = np.concatenate(other.maps.channels[0])
        view = view._replace(maps=_covered_maps(view.maps, box, rng.choice(patches)))
    return view._replace(pixels=pixels, cover=(x1 - 0.5, y1 - 0.5, x2 + 0.5, y2 + 0.5))


def _covered_maps(maps: PatchMaps, box: list[int], patch: np.ndarray) -> PatchMaps:
    """Repeat one patch's channels over the box. Running the network again would be far slower."""
    to_picture, channels = np.linalg.inv(maps.to_image)[:2], []
    for level in maps.channels:
        rows, columns, _ = level.shape
        y, x = np.indices((rows, columns)) + 0.5
        centres = np.dstack([x / columns, y / rows, np.ones_like(x)]) @ to_picture.T
        inside = ((centres > box[:2]) & (centres < box[2:])).all(axis=2, keepdims=True)
        channels.append(np.where(inside, patch, level))
    return maps._replace(channels=tuple(channels))


def _whole_pixels(box: np.ndarray, size: np.ndarray) -> list[int]:
    return box.round().clip(0, np.tile(size, 2)).astype(int).tolist()
