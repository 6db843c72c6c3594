"""Box voting (Gidaris and Komodakis, ICCV 2015): a detection is the mean of those around it."""

import numpy as np

from dpm.kernels.box_grid import empty_grid, file_box, is_first_shared, square_at, squares_of
from dpm.kernels.intersection import (
    POLYGONS,
    bounds_and_corners,
    box_area,
    oriented_intersection,
    upright_intersection,
)
from dpm.kernels.jit import kernel, leaf

# A voter must overlap its leader by this intersection over union. It cannot be under a half.
_OVERLAP = 0.5
# A voter that scores this much less than the leader counts for 1/e as much.
_TEMPERATURE = 0.3
# The allowance lets in a voter at exactly 30 degrees, however its corners were rounded.
_LEAST_COSINE = np.cos(np.radians(30 + 1e-3))
_STRIP_PIXELS = 64


def vote(
    boxes: np.ndarray, scores: np.ndarray, leaders: np.ndarray, voters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each leader's weighted mean box, and the total weight, which includes its own 1.

    `boxes` is (n, 4) if upright or (n, 4, 2) if oriented, and `scores` is (n,). `leaders` and
    `voters` index them. A voter counts for each leader that it overlaps by an intersection over
    union of a half or more, and never weighs more than the leader does.

    The angle of an oriented box is the direction from its first corner to its second. A voter
    counts only if its angle is within 30 degrees of the leader's, or of the opposite direction.
    In the latter case its corners are taken from the third on, so that they match the leader's.
    """
    bounds, corners = bounds_and_corners(boxes)
    boxes = bounds if corners is None else corners.reshape(-1, 8)
    sums, weights = boxes[leaders], np.ones(len(leaders))
    if len(leaders):
        # Votes are added from left to right, which fixes how their sums are rounded.
        voters = voters[np.argsort(bounds[voters, 0], kind="stable")]
        # Leaders are visited strip by strip, so that neighbours find their voters in the cache.
        order = np.lexsort((bounds[leaders, 0], bounds[leaders, 1] // _STRIP_PIXELS))
        _vote(boxes, bounds, corners, scores, leaders, order, voters, sums, weights)
    means = sums / weights[:, None]
    return means if corners is None else means.reshape(-1, 4, 2), weights


@kernel
def _vote(
    coordinates: np.ndarray,
    bounds: np.ndarray,
    corners: np.ndarray | None,
    scores: np.ndarray,
    leaders: np.ndarray,
    order: np.ndarray,
    voters: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
) -> None:
    # A finer grid pays when there are many leaders that each read only one square.
    fineness = 0.5 + 4.5 * len(leaders) / len(bounds) if corners is None else 1.0
    grid, polygons = empty_grid(bounds, fineness), np.empty(POLYGONS)
    length = 4 if corners is None else 8
    for j in voters:
        file_box(grid, bounds, j)
    for at in order:
        i = leaders[at]
        if corners is None:
            # A box that covers half of an upright one covers its centre, so one square is enough.
            x, y = (bounds[i, 0] + bounds[i, 2]) / 2, (bounds[i, 1] + bounds[i, 3]) / 2
            first_column, first_row = last_column, last_row = square_at(grid, x, y)
        else:
            first_column, first_row, last_column, last_row = squares_of(grid, bounds, i)
        area = box_area(bounds, corners, i)
        for row in range(first_row, last_row + 1):
            for column in range(first_column, last_column + 1):
                for entry in range(grid.starts[row, column], grid.stops[row, column]):
                    j, shift = grid.members[entry], 0
                    both = area + box_area(bounds, corners, j)
                    if j == i or not _is_enough(upright_intersection(bounds, i, j), both):
                        continue
                    if corners is not None:
                        cosine = _cosine(corners, i, j)
                        shift = 4 if cosine < 0 else 0
                        if not (
                            abs(cosine) >= _LEAST_COSINE
                            and is_first_shared(grid, bounds, i, j, column, row)
                            and _is_enough(oriented_intersection(corners, i, j, polygons), both)
                        ):
                            continue
                    weight = np.exp(min(scores[j] - scores[i], 0.0) / _TEMPERATURE)
                    weights[at] += weight
                    for k in range(length):
                        sums[at, k] += weight * coordinates[j, (k + shift) % length]


@leaf
def _is_enough(shared: float, both_areas: float) -> bool:
    return shared >= _OVERLAP * (both_areas - shared)


@leaf
def _cosine(corners: np.ndarray, i: int, j: int) -> float:
    """Return the cosine of the angle between the first sides of two oriented boxes."""
    ax, ay = corners[i, 1, 0] - corners[i, 0, 0], corners[i, 1, 1] - corners[i, 0, 1]
    bx, by = corners[j, 1, 0] - corners[j, 0, 0], corners[j, 1, 1] - corners[j, 0, 1]
    return (ax * bx + ay * by) / np.sqrt((ax * ax + ay * ay) * (bx * bx + by * by))
