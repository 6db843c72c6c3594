"""What the labelled points decide before any picture is seen: scale, tree, parts and types.

Points are (n, K, 2), with NaN where one is unlabelled.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dpm.pose.model import MAX_ANCHOR, MAX_PARTS

# A typical object's points lie this many cells from their centre, as a root mean square.
RADIUS = 10.5
# Parts are put between keypoints that would otherwise be further apart, in cells.
_SPACING = 4.6


@dataclass(frozen=True, eq=False)
class Design:
    """P parts for K keypoints."""

    parents: np.ndarray
    """(P,)."""
    ends: np.ndarray
    share: np.ndarray
    """(P, 2) and (P,): a part lies this share of the way from one keypoint to another."""

    @property
    def keypoints(self) -> np.ndarray:
        """(K,): the part of each."""
        own = np.flatnonzero(self.ends[:, 0] == self.ends[:, 1])
        return own[np.argsort(self.ends[own, 0])]

    def spread_out(self, points: np.ndarray) -> np.ndarray:
        """The parts' points, (..., P, 2), from the keypoints."""
        start, stop = points[..., self.ends[:, 0], :], points[..., self.ends[:, 1], :]
        return start + self.share[:, None] * (stop - start)

    def limbs(self, parts: np.ndarray) -> np.ndarray:
        """(..., P, 4): the steps to each part from its parent, and on to its children's middle."""
        steps = parts - parts[..., np.maximum(self.parents, 0), :]
        onward = np.zeros_like(steps)
        for part in set(self.parents[1:].tolist()):
            onward[..., part, :] = steps[..., self.parents == part, :].mean(axis=-2)
        return np.concatenate([steps, onward], axis=-1)


def known_mean(values: np.ndarray, axis: int, keepdims: bool = False) -> np.ndarray:
    """The mean of those that are not NaN, and NaN where all are."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis, keepdims=keepdims) / known.sum(axis, keepdims=keepdims)


def centred(points: np.ndarray) -> np.ndarray:
    return points - known_mean(points, -2, keepdims=True)


def cell_sizes(points: np.ndarray, edges: Sequence[tuple[int, int]] = ()) -> np.ndarray:
    """(n,): the pixels that a cell spans on each object, judged by these distances or by all.

    NaN where an object has none of them.
    """
    first, second = np.transpose(edges or list(combinations(range(points.shape[1]), 2)))
    squares = np.square(points[:, first] - points[:, second]).sum(axis=2)
    area = known_mean(squares, 1)
    for _ in range(3):  # An object with few points is compared with the same points of others.
        area = np.where(area > 0, area, np.nan)
        typical = known_mean(squares / area[:, None], 0)
        area = known_mean(squares, 1) / known_mean(squares * 0 + typical, 1)
    radii = np.sqrt(known_mean(np.square(centred(points)).sum(axis=2), 1) / area)
    complete = np.isfinite(points).sum(axis=(1, 2))
    return np.sqrt(area) * np.nanmedian(radii[complete >= np.median(complete)]) / RADIUS


def spanning_tree(
    shapes: np.ndarray, preferred: Sequence[tuple[int, int]]
) -> list[tuple[int, int]]:
    """The edges whose offsets vary least among shapes in cells, with the preferred ones first."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    count = shapes.shape[1]
    weights = np.empty((count, count))
    for point in range(count):
        offsets = shapes - shapes[:, [point]]
        mean = known_mean(offsets, 0)
        # A little of the length, so that points of a rigid thing join their neighbours.
        weights[point] = (known_mean(np.square(offsets - mean), 0) + 0.01 * mean**2).sum(axis=1)
    weights = 1 + np.nan_to_num(weights, nan=1e6)
    for a, b in preferred:
        weights[a, b] = weights[b, a] = 1 - 1 / (1 + weights[a, b])
    return list(
        zip(*(ends.tolist() for ends in minimum_spanning_tree(weights).nonzero()), strict=True)
    )


def lay_out(shapes: np.ndarray, edges: Sequence[tuple[int, int]]) -> Design:
    """Root the tree at its centre, and fill its long edges with parts."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order, shortest_path

    count = shapes.shape[1]
    graph = coo_array((np.ones(len(edges)), np.transpose(edges)), (count, count)).tocsr()
    root = int(shortest_path(graph, directed=False).max(axis=1).argmin())
    order, before = breadth_first_order(graph, root, directed=False)
    parts, part_of = [(-1, root, root, 0.0)], {root: 0}
    for point in order[1:].tolist():
        start = int(before[point])
        length = known_mean(np.linalg.norm(shapes[:, point] - shapes[:, start], axis=1), 0)
        spare = (MAX_PARTS - count) // (count - 1)
        pieces = min(max(math.ceil(np.nan_to_num(length) / _SPACING), 1), spare + 1)
        parent = part_of[start]
        for piece in range(1, pieces):
            parts.append((parent, start, point, piece / pieces))
            parent = len(parts) - 1
        part_of[point] = len(parts)
        parts.append((parent, point, point, 0.0))
    parents, starts, stops, share = map(np.array, zip(*parts, strict=True))
    return Design(parents, np.column_stack([starts, stops]), share)


def type_count(limbs: np.ndarray, objects: int) -> int:
    """More for limbs that swing further, as far as there are objects to learn them from."""
    swing = np.sqrt(np.nanmean(np.square(limbs - known_mean(limbs, 0))[..., :2]))
    return int(np.clip(round(min(6 * swing, objects / 25)), 3, 8))


def cluster_types(limbs: np.ndarray, types: int, seed: int) -> np.ndarray:
    """(P, types, 4): the typical `Design.limbs` of each type, by k-means over (n, P, 4)."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    centres = []
    for own in limbs.swapaxes(0, 1):
        own = np.where(np.isnan(own), np.nan_to_num(known_mean(own, 0)), own)[~np.isnan(own[:, 0])]
        own = np.resize(own, (max(len(own), types), 4))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            centres.append(KMeans(types, n_init=2, random_state=seed).fit(own).cluster_centers_)
    return np.clip(centres, -MAX_ANCHOR, MAX_ANCHOR)
