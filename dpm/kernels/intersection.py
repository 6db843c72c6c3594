"""The areas of upright and oriented boxes, and of their intersections, in square pixels.

An upright box is x1, y1, x2, y2. An oriented box is the (4, 2) corners of a convex quadrilateral,
as x and y, in order around it in either direction. All coordinates must be finite.
"""

import numpy as np

from dpm.kernels.jit import kernel, leaf

POLYGONS = (2, 20, 2)
"""The shape of the working memory for clipping. Rounding can make more than eight vertices."""
# Boxes that only touch may seem, after rounding, to share this fraction of their area.
_ROUNDING = 1e-9


def bounds_and_corners(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the (n, 4) upright bounds of boxes of either kind, and their corners if oriented."""
    boxes = np.require(boxes, np.float64, ["C", "W"])
    if boxes.ndim == 2:
        return boxes, None
    return np.hstack([boxes.min(axis=1), boxes.max(axis=1)]), boxes


def intersection_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n, m) areas that (n, 4, 2) oriented boxes share with (m, 4, 2) others."""
    areas = np.zeros((len(first), len(second)))
    _intersection_areas(*bounds_and_corners(np.concatenate([first, second])), areas)
    return areas


@kernel
def _intersection_areas(bounds: np.ndarray, corners: np.ndarray, out: np.ndarray) -> None:
    polygons = np.empty(POLYGONS)
    for i in range(len(out)):
        for j in range(len(out), len(bounds)):
            if upright_intersection(bounds, i, j) > 0:
                out[i, j - len(out)] = oriented_intersection(corners, i, j, polygons)


@leaf
def box_area(bounds: np.ndarray, corners: np.ndarray | None, i: int) -> float:
    """Return the area of box i, which is upright if `corners` is None."""
    if corners is None:
        return (bounds[i, 2] - bounds[i, 0]) * (bounds[i, 3] - bounds[i, 1])
    return abs(_signed_area(corners, i, 4))


@leaf
def upright_intersection(bounds: np.ndarray, i: int, j: int) -> float:
    """Return the area shared by two rows of `bounds`. The boxes inside them share no more."""
    width = min(bounds[i, 2], bounds[j, 2]) - max(bounds[i, 0], bounds[j, 0])
    height = min(bounds[i, 3], bounds[j, 3]) - max(bounds[i, 1], bounds[j, 1])
    return max(width, 0.0) * max(height, 0.0)


@leaf
def oriented_intersection(corners: np.ndarray, i: int, j: int, polygons: np.ndarray) -> float:
    """Return the area shared by two rows of `corners`.

    Box j is clipped by each side of box i in turn (Sutherland and Hodgman, 1974).
    """
    for k in range(4):
        polygons[0, k, 0], polygons[0, k, 1] = corners[j, k, 0], corners[j, k, 1]
    own_area, count = _signed_area(corners, i, 4), 4
    for side in range(4):
        x, y = corners[i, side, 0], corners[i, side, 1]
        dx, dy = corners[i, (side + 1) % 4, 0] - x, corners[i, (side + 1) % 4, 1] - y
        source, target, kept = side % 2, 1 - side % 2, 0
        for k in range(count):
            before = k - 1 if k else count - 1
            x0, y0 = polygons[source, before, 0], polygons[source, before, 1]
            x1, y1 = polygons[source, k, 0], polygons[source, k, 1]
            # A depth is positive on the inner side of the line, whichever way the corners run.
            depth0 = (dx * (y0 - y) - dy * (x0 - x)) * own_area
            depth1 = (dx * (y1 - y) - dy * (x1 - x)) * own_area
            if (depth0 >= 0) != (depth1 >= 0):
                along = depth0 / (depth0 - depth1)
                polygons[target, kept, 0] = x0 + along * (x1 - x0)
                polygons[target, kept, 1] = y0 + along * (y1 - y0)
                kept += 1
            if depth1 >= 0:
                polygons[target, kept, 0], polygons[target, kept, 1] = x1, y1
                kept += 1
        count = kept
    shared = min(abs(_signed_area(polygons, 0, count)), abs(own_area))
    return shared if shared > _ROUNDING * abs(own_area) else 0.0


@leaf
def _signed_area(polygons: np.ndarray, i: int, count: int) -> float:
    """Apply the shoelace formula to the first `count` vertices of polygon i."""
    x, y, twice = polygons[i, 0, 0], polygons[i, 0, 1], 0.0
    for k in range(2, count):
        twice += (polygons[i, k - 1, 0] - x) * (polygons[i, k, 1] - y)
        twice -= (polygons[i, k - 1, 1] - y) * (polygons[i, k, 0] - x)
    return twice / 2
