"""COCO's run-length masks and polygons, converted by pycocotools.

The runs go down each column in turn, and alternate between background and object. The C code of
pycocotools trusts its input, so everything that comes from a file is checked here first.
"""

import re
import reprlib
from contextlib import suppress
from typing import Any

import numpy as np
from pycocotools import mask as coco

from dpm.structures.masks import Cutout

# Each number of the compressed form has up to seven digits, and only its last is below "P".
_COMPRESSED = re.compile(r"(?:[P-o]{0,6}[0-O])++")
# These limit the outline of one object. Filling it takes some 100 bytes for each pixel of length.
_MOST_POLYGONS, _MOST_CORNERS, _LONGEST_OUTLINE = 1_000, 20_000, 1_000_000


def encode(cutout: Cutout, width: int, height: int) -> dict[str, Any]:
    """The compressed run lengths of a cutout in an image of this size."""
    # Counting the runs in the cutout alone saves making a mask of the whole image.
    rows, columns = cutout.pixels.shape
    padded = np.zeros((columns, rows + 2), bool)
    padded[:, 1:-1] = cutout.pixels.T
    column, row = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), rows + 1)
    changes = (cutout.left + column) * height + cutout.top + row
    # A run that reaches the bottom of the image may go on at the top of the next column.
    seams = np.flatnonzero(changes[1:] == changes[:-1])
    changes = np.delete(changes, [seams, seams + 1])
    runs = np.diff(changes[changes < width * height], prepend=0, append=width * height)
    compressed = _compressed(runs, width, height)["counts"]
    return {"size": [int(height), int(width)], "counts": compressed.decode()}


def decode(encoded: dict[str, Any], width: int, height: int) -> Cutout:
    """Decode run lengths, compressed or not. Raises ValueError unless they fit the image."""
    if (size := _whole_numbers(encoded, "size").tolist()) != [height, width]:
        raise ValueError(
            f'"size" is {reprlib.repr(size)}, not the image\'s height and width, {[height, width]}'
        )
    if not isinstance(counts := encoded.get("counts"), str):
        runs = _whole_numbers(encoded, "counts")
        if (runs >= 0).all() and runs.sum() == width * height:
            return Cutout.of(coco.decode(_compressed(runs, width, height)))
    elif not _COMPRESSED.fullmatch(counts):
        raise ValueError(f'"counts" is {reprlib.repr(counts)}, not compressed run lengths')
    else:
        # pycocotools refuses runs that are too long, but leaves the rest of the mask undefined
        # if they are too short. Encoding the mask again reveals that.
        with suppress(ValueError):
            pixels = coco.decode({"size": size, "counts": counts})
            if coco.encode(pixels)["counts"].decode() == counts:
                return Cutout.of(pixels)
    raise ValueError(f'the "counts" do not add up to {width} × {height} pixels')


def fill_polygons(polygons: list[np.ndarray], width: int, height: int) -> Cutout:
    """The union of polygons of (k, 2) x and y, cut to the image. Raises ValueError if absurd."""
    polygons = [each for each in polygons if len(each) > 2]
    corners = np.concatenate([np.empty((0, 2)), *polygons])
    if len(corners) > _MOST_CORNERS or len(polygons) > _MOST_POLYGONS:
        raise ValueError(
            f"its outline is past the limit of {_MOST_CORNERS:,} corners "
            f"in {_MOST_POLYGONS:,} polygons"
        )
    reach = max(width, height)
    if not ((corners >= -reach) & (corners <= (width + reach, height + reach))).all():
        raise ValueError(f"its outline reaches far outside the {width} × {height} image")
    if sum(abs(each - np.roll(each, 1, 0)).max(1).sum() for each in polygons) > _LONGEST_OUTLINE:
        raise ValueError(f"its outline is longer than the limit of {_LONGEST_OUTLINE:,} pixels")
    # Only the rectangle around the polygons is filled.
    start = np.floor(corners.min(axis=0, initial=reach)).clip(0).astype(int)
    end = np.ceil(corners.max(axis=0, initial=0)).clip(0, (width, height)).astype(int)
    columns, rows = (end - start).tolist()
    if min(columns, rows) <= 0:
        return Cutout.of(np.zeros((0, 0), bool))
    parts = coco.frPyObjects([(each - start).ravel().tolist() for each in polygons], rows, columns)
    return Cutout.of(coco.decode(coco.merge(parts)), *start.tolist())


def _compressed(runs: np.ndarray, width: int, height: int) -> dict[str, Any]:
    return coco.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)


def _whole_numbers(encoded: dict[str, Any], key: str) -> np.ndarray:
    with suppress(TypeError, ValueError, OverflowError):
        numbers = np.array(encoded.get(key), float)
        if numbers.ndim == 1 and (abs(numbers) < 2**32).all() and not (numbers % 1).any():
            return numbers.astype(np.int64)
    raise ValueError(f'"{key}" is {reprlib.repr(encoded.get(key))}, not a list of pixel counts')
