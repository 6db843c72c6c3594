"""Outlines as masks."""

import math

import numpy as np
from PIL import Image, ImageDraw

from dpm.structures.masks import Cutout

MOST_CORNERS = 20_000
"""Of all the polygons of one object."""

# Pillow fills every pixel that an edge touches. Drawing larger and keeping the middle of each
# block comes close to filling the pixels whose centres are inside.
_MOST_ENLARGEMENT = 5
_CANVAS_PIXELS = 16_000_000


def fill_polygons(polygons: list[np.ndarray], width: int, height: int) -> Cutout:
    """The union of polygons of (k, 2) x and y, cut to the image. Raises ValueError if absurd."""
    polygons = [each for each in polygons if len(each) > 2]
    corners = np.concatenate([np.empty((0, 2)), *polygons])
    if len(corners) > MOST_CORNERS:
        raise ValueError(f"its outline has more than the limit of {MOST_CORNERS:,} corners")
    reach = max(width, height)
    if not ((corners >= -reach) & (corners <= (width + reach, height + reach))).all():
        raise ValueError(f"its outline reaches far outside the {width} × {height} image")
    start = np.floor(corners.min(axis=0, initial=reach)).clip(0).astype(int)
    end = np.ceil(corners.max(axis=0, initial=0)).clip(0, (width, height)).astype(int)
    columns, rows = (end - start).tolist()
    if min(columns, rows) <= 0:
        return Cutout.of(np.zeros((0, 0), bool))
    scale = min(_MOST_ENLARGEMENT, math.isqrt(_CANVAS_PIXELS // (columns * rows)) or 1)
    canvas = Image.new("1", (scale * columns, scale * rows))
    for polygon in polygons:
        ImageDraw.Draw(canvas).polygon(((polygon - start) * scale).ravel().tolist(), fill=1)
    centres = canvas.resize((columns, rows), Image.Resampling.NEAREST)
    return Cutout.of(np.asarray(centres), *start.tolist())
