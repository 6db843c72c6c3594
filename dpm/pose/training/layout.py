"""Choosing the scale, the tree, the parts and their types, from the labelled points alone.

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
_TYPES_OF_A_TURN = 16


@dataclass(frozen=True, eq=False)
class TreeLayout:
    """Where the P parts of a tree lie on an object with K keypoints."""

    parents: np.ndarray
    """(P,): each part's parent, or -1 for the root."""
    ends: np.ndarray
    """(P, 2): the two keypoints between which each part lies. They are equal for a keypoint."""
    share: np.ndarray
    """(P,): how far the part lies from the first of them to the second, from 0 to 1."""
    reported: int | None = None
    """Only this many of the points are keypoints, if others merely outline the object."""

    @property
    def keypoints(self) -> np.ndarray:
        """(K,): the part that stands for each keypoint."""
        own = np.flatnonzero(self.ends[:, 0] == self.ends[:, 1])
        return own[np.argsort(self.ends[own, 0])][: self.reported]

    def part_points(self, points: np.ndarray) -> np.ndarray:
        """Interpolate the parts' (..., P, 2) points from (..., K, 2) keypoints."""
        start, stop = points[..., self.ends[:, 0], :], points[..., self.ends[:, 1], :]
        return start + self.share[:, None] * (stop - start)

    def limbs(self, parts: np.ndarray) -> np.ndarray:
        """Give (..., P, 4): each part's offset from its parent, and its children's mean from it.

        The root has no parent, so its first child stands in for one.
        """
        steps = parts - parts[..., np.abs(self.parents), :]
        onward = np.zeros_like(steps)
        for part in set(self.parents[1:].tolist()):
            onward[..., part, :] = steps[..., self.parents == part, :].mean(axis=-2)
        return np.concatenate([steps, onward], axis=-1)


def labelled_mean(values: np.ndarray, axis: int, keepdims: bool = False) -> np.ndarray:
    """Average like `np.nanmean`, but give NaN without a warning where nothing is labelled."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis, keepdims=keepdims) / known.sum(axis, keepdims=keepdims)


def centred(points: np.ndarray) -> np.ndarray:
    """Move each object so that the mean of its labelled points is the origin."""
    return points - labelled_mean(points, -2, keepdims=True)


def mean_shape(shapes: np.ndarray, rotate: bool = False) -> np.ndarray:
    """Give the (K, 2) mean of the centred objects. A point that is never labelled lies at 0."""
    return np.nan_to_num(labelled_mean(aligned(shapes)[0] if rotate else centred(shapes), 0))


def aligned(shapes: np.ndarray) -> tuple[np.ndarray, float]:
    """Centre the objects and turn them alike. Also say how alike their angles were, from 0 to 1."""
    points = centred(shapes) @ (1, 1j)
    known = np.nan_to_num(points)
    mean = known[np.isfinite(points).sum(axis=1).argmax()]
    for _ in range(3):
        turns = np.exp(1j * np.angle(known @ mean.conj()))
        mean = (known / turns[:, None]).mean(axis=0)
    points /= turns[:, None]
    return np.stack([points.real, points.imag], axis=-1), float(abs(turns.mean()))


def cell_sizes(points: np.ndarray, edges: Sequence[tuple[int, int]] = ()) -> np.ndarray:
    """Give the pixels that a cell spans on each of the n objects.

    An object's size is judged by the lengths of `edges`, or else by all distances between its
    points. It is NaN if none of those is labelled.
    """
    first, second = np.transpose(edges or list(combinations(range(points.shape[1]), 2)))
    squares = np.square(points[:, first] - points[:, second]).sum(axis=2)
    area = labelled_mean(squares, 1)
    for _ in range(3):  # An object with few points is compared with the same points of others.
        area = np.where(area > 0, area, np.nan)
        typical = labelled_mean(squares / area[:, None], 0)
        area = labelled_mean(squares, 1) / labelled_mean(squares * 0 + typical, 1)
    radii = np.sqrt(labelled_mean(np.square(centred(points)).sum(axis=2), 1) / area)
    complete = np.isfinite(points).sum(axis=(1, 2))
    return np.sqrt(area) * np.nanmedian(radii[complete >= np.median(complete)]) / RADIUS


def spanning_tree(
    shapes: np.ndarray, preferred: Sequence[tuple[int, int]]
) -> list[tuple[int, int]]:
    """Join the keypoints by the preferred edges, and then by those whose offsets vary least."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    count = shapes.shape[1]
    weights = np.empty((count, count))
    for point in range(count):
        offsets = shapes - shapes[:, [point]]
        mean = labelled_mean(offsets, 0)
        # The length counts a little too, so that a rigid object's points join their neighbours.
        weights[point] = (labelled_mean(np.square(offsets - mean), 0) + 0.01 * mean**2).sum(axis=1)
    weights = 1 + np.nan_to_num(weights, nan=1e6)
    for a, b in preferred:
        weights[a, b] = weights[b, a] = 1 - 1 / (1 + weights[a, b])
    return [(a, b) for a, b in np.transpose(minimum_spanning_tree(weights).nonzero()).tolist()]


def lay_out(shapes: np.ndarray, edges: Sequence[tuple[int, int]], reported: int) -> TreeLayout:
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
        length = labelled_mean(np.linalg.norm(shapes[:, point] - shapes[:, start], axis=1), 0)
        spare = (MAX_PARTS - count) // (count - 1)
        pieces = min(max(math.ceil(np.nan_to_num(length) / _SPACING), 1), spare + 1)
        parent = part_of[start]
        for piece in range(1, pieces):
            parts.append((parent, start, point, piece / pieces))
            parent = len(parts) - 1
        part_of[point] = len(parts)
        parts.append((parent, point, point, 0.0))
    parents, starts, stops, share = map(np.array, zip(*parts, strict=True))
    return TreeLayout(parents, np.column_stack([starts, stops]), share, reported)


def type_count(limbs: np.ndarray, objects: int, rotate: bool) -> int:
    """Choose more types for limbs that swing further, if there are enough objects for them."""
    if rotate:  # Every object shows every angle, so a few objects suffice.
        return _TYPES_OF_A_TURN
    swing = np.sqrt(np.nanmean(np.square(limbs - labelled_mean(limbs, 0))[..., :2]))
    return int(np.clip(round(min(6 * swing, objects / 25)), 3, 8))


def cluster_types(limbs: np.ndarray, types: int, seed: int) -> np.ndarray:
    """Cluster (n, P, 4) `TreeLayout.limbs` by k-means, and give the (P, types, 4) centres."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    centres = []
    for own in limbs.swapaxes(0, 1):
        own = np.where(np.isnan(own), np.nan_to_num(labelled_mean(own, 0)), own)[
            ~np.isnan(own[:, 0])
        ]
        own = np.resize(own, (max(len(own), types), 4))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            centres.append(KMeans(types, n_init=2, random_state=seed).fit(own).cluster_centers_)
    return np.clip(centres, -MAX_ANCHOR, MAX_ANCHOR)
