"""Mining one view: its latent positive, and its hardest negatives.

All come from the same search, to which a bonus is added that depends on each part's distance from
its label. A bonus of minus infinity constrains the search, and a loss makes it loss-augmented.
"""

from typing import NamedTuple

import numpy as np

from dpm.features.pyramid import Features, at_own_size
from dpm.kernels.scratch import borrowed_scratch
from dpm.pose.inference.matcher import OWN_SIZE, TreeMatcher, placements_in, to_placements
from dpm.pose.training.augmentation import Crop
from dpm.pose.training.encoding import PoseEncoding, PoseVector
from dpm.pose.training.layout import TreeLayout
from dpm.structures.boxes import around
from dpm.training.svm.cache import Examples

# A positive's parts are within _NEAR cells of their labels, and a negative's are beyond _FAR.
_NEAR, _FAR = 0.75, 2.5
# A part's loss rises as its error goes from one cell to three. A wholly wrong pose has this loss.
_FULL_LOSS = 2.0


class Miner(NamedTuple):
    """Finds the examples in a view, with the current weights."""

    matcher: TreeMatcher
    encoding: PoseEncoding
    layout: TreeLayout
    types: np.ndarray
    """(P, T, 4): the centres that `cluster_types` gave."""

    def mine(self, view: Crop, key: np.ndarray) -> tuple[Examples | None, list[Examples]]:
        """Give the positive, or None if no object can be matched, and the negatives."""
        with borrowed_scratch() as scratch:
            search = _Search(self, at_own_size(view.pixels, self.matcher.extractor, scratch))
            objects = search.to_cells(self.layout.part_points(view.points))
            distances = search.distances(objects)

            # A hard negative has no part near its place on any object.
            banned = (distances < _FAR).any(axis=0) | search.inside(view.ignored)
            negatives = []
            if (hardest := search.best(_barring(banned))) and hardest.score > -1:
                negatives.append(self.encoding.example(hardest.vector, key))
            if not len(objects):
                return None, negatives

            right = search.best(_barring(distances[0] > _NEAR), self._other_types(objects[0]))
            if not right:
                return None, negatives
            # A part has no loss if it is unlabelled, or lies rightly on another object.
            errors = np.nan_to_num(np.fmin.reduce(distances - 1).clip(0, 2) + 0 * distances[0])
            loss = errors * np.float32(_FULL_LOSS / 2 / len(objects[0]))
            wrong = search.best(loss)
            if wrong and wrong.score > right.score and (margin := wrong.bonus) > 0:
                negatives.append(self.encoding.contrast(wrong.vector, right.vector, margin, key))
            return self.encoding.example(right.vector, key), negatives

    def _other_types(self, parts: np.ndarray) -> np.ndarray:
        """Mark, as (P, T), every type but the one that fits an object's labelled limbs best."""
        misses = np.nansum(np.square(self.layout.limbs(parts)[:, None] - self.types), axis=2)
        return misses > misses.min(axis=1, keepdims=True)


class _Found(NamedTuple):
    score: float
    """The score of the pose, including `bonus`."""
    bonus: float
    vector: PoseVector


class _Search:
    """Keeps one view's filter responses for several searches. Maps are (rows, P, columns)."""

    def __init__(self, miner: Miner, features: Features) -> None:
        self._matcher, self._encoding, self._features = miner.matcher, miner.encoding, features
        self._rect = placements_in(features.geometry, OWN_SIZE)
        self._appearance = miner.matcher.appearance(features, OWN_SIZE, self._rect)
        rows, _, columns = self._appearance.shape
        self._y = np.arange(rows, dtype=np.float32)[:, None, None]
        self._x = np.arange(columns, dtype=np.float32)

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        """Convert pixels to positions in the maps. Points well outside become unlabelled."""
        cells = to_placements(points) - (self._rect.left, self._rect.top)
        inside = np.clip(cells, 0, np.subtract(self._rect.shape[::-1], 1))
        near = (abs(cells - inside) < _FAR).all(axis=-1, keepdims=True)
        return np.where(near, inside, np.nan).astype(np.float32)

    def distances(self, objects: np.ndarray) -> np.ndarray:
        """Map the distance from each part's label, or NaN, for each of (n, P, 2) objects."""
        x, y = np.moveaxis(objects, 2, 0)[:, :, None, :, None]
        return np.sqrt(np.square(self._x - x) + np.square(self._y - y))

    def inside(self, outlines: np.ndarray) -> np.ndarray:
        """Mark, as (rows, 1, columns), the boxes around (m, corners, 2) outlines in pixels."""
        cells = to_placements(outlines) - (self._rect.left, self._rect.top)
        x1, y1, x2, y2 = around(cells).T[:, :, None, None, None]
        return ((x1 <= self._x) & (self._x <= x2) & (y1 <= self._y) & (self._y <= y2)).any(axis=0)

    def best(self, bonus: np.ndarray, barred_types: np.ndarray | None = None) -> _Found | None:
        """Find the best pose with this map added to the responses, or None if all are barred."""
        matcher = self._matcher
        scores = self._features.scratch.array("steered", self._appearance.shape)
        np.add(matcher.by_part(self._appearance), bonus[:, :, None], out=matcher.by_part(scores))
        if barred_types is not None:
            matcher.by_part(scores)[:, barred_types] = -np.inf
        score, placement = matcher.best(scores)
        if score == -np.inf:
            return None
        earned = bonus[placement[:, 1], np.arange(len(placement)), placement[:, 0]].sum()
        placement[:, :2] += self._rect.left, self._rect.top
        vector = self._encoding.vector(self._features.cells(OWN_SIZE), placement)
        return _Found(score, earned, vector)


def _barring(places: np.ndarray) -> np.ndarray:
    """Make the bonus that rules out the marked places."""
    return np.where(places, np.float32(-np.inf), np.float32(0))
