"""The examples that one picture gives: its object's own pose, and the best wrong ones.

Each comes from the same search, steered by a bonus that depends on how far a part is from where
it belongs.
"""

from typing import NamedTuple

import numpy as np

from dpm.features.geometry import Level
from dpm.features.pyramid import Features, at_own_size
from dpm.kernels.scratch import borrowed_scratch
from dpm.pose.inference.matcher import CENTRE, TreeMatcher, placements_in
from dpm.pose.model import POSE_CELL
from dpm.pose.training.design import Design
from dpm.pose.training.examples import PoseEncoding, PoseVector
from dpm.pose.training.views import Picture
from dpm.structures.boxes import around
from dpm.training.svm.cache import Examples

LEVEL = Level(0, 0, POSE_CELL)
# In cells from its place: a right part is within the first, and a stray one beyond the second.
_NEAR, _FAR = 0.75, 2.5
# A part's error counts from one cell on, and in full from three. All in full cost this much.
_FULL_LOSS = 2.0


class Miner(NamedTuple):
    matcher: TreeMatcher
    encoding: PoseEncoding
    design: Design
    types: np.ndarray
    """From `cluster_types`."""

    def mine(self, picture: Picture, key: np.ndarray) -> tuple[Examples | None, list[Examples]]:
        """The positive, if the picture has an object that can be matched, and the negatives."""
        with borrowed_scratch() as scratch:
            search = _Search(self, at_own_size(picture.pixels, self.matcher.extractor, scratch))
            objects = search.to_cells(self.design.spread_out(picture.points))
            distances = search.distances(objects)

            # No part of a stray pose is where it belongs on any object.
            banned = (distances < _FAR).any(axis=0) | search.inside(picture.avoided)
            stray = search.best(_barring(banned))
            negatives = (
                [self.encoding.example(stray.vector, key)] if stray and stray.score > -1 else []
            )
            if not len(objects):
                return None, negatives

            right = search.best(_barring(distances[0] > _NEAR), self._other_types(objects[0]))
            if not right:
                return None, negatives
            # Parts without a label are neither right nor wrong, and nor are those of others.
            errors = np.nan_to_num(np.fmin.reduce(distances - 1).clip(0, 2) + 0 * distances[0])
            loss = errors * np.float32(_FULL_LOSS / 2 / len(objects[0]))
            wrong = search.best(loss)
            if wrong and wrong.score > right.score and (gap := wrong.bonus) > 0:
                negatives.append(self.encoding.contrast(wrong.vector, right.vector, gap, key))
            return self.encoding.example(right.vector, key), negatives

    def _other_types(self, parts: np.ndarray) -> np.ndarray:
        """(P, T): the types that are not the nearest to what is labelled of an object."""
        misses = np.nansum(np.square(self.design.limbs(parts)[:, None] - self.types), axis=2)
        return misses > misses.min(axis=1, keepdims=True)


class _Found(NamedTuple):
    score: float
    """With its bonus."""
    bonus: float
    vector: PoseVector


class _Search:
    """One picture's appearance scores, for several searches. Maps are (rows, P, columns)."""

    def __init__(self, miner: Miner, features: Features) -> None:
        self._matcher, self._encoding, self._features = miner.matcher, miner.encoding, features
        self._rect = placements_in(features.geometry, LEVEL)
        self._appearance = miner.matcher.appearance(features, LEVEL, self._rect)
        rows, _, columns = self._appearance.shape
        self._y = np.arange(rows, dtype=np.float32)[:, None, None]
        self._x = np.arange(columns, dtype=np.float32)

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        """Pixels as places in the maps. Those well outside the picture count as unlabelled."""
        cells = points / POSE_CELL - CENTRE - (self._rect.left, self._rect.top)
        inside = np.clip(cells, 0, np.subtract(self._rect.shape[::-1], 1))
        near = (abs(cells - inside) < _FAR).all(axis=-1, keepdims=True)
        return np.where(near, inside, np.nan).astype(np.float32)

    def distances(self, objects: np.ndarray) -> np.ndarray:
        """For each of (n, P, 2) objects, a map of how far each part is from its place, or NaN."""
        x, y = np.moveaxis(objects, 2, 0)[:, :, None, :, None]
        return np.sqrt(np.square(self._x - x) + np.square(self._y - y))

    def inside(self, outlines: np.ndarray) -> np.ndarray:
        """A map, with one part for all, of the boxes around (m, corners, 2) outlines in pixels."""
        cells = outlines / POSE_CELL - CENTRE - (self._rect.left, self._rect.top)
        x1, y1, x2, y2 = around(cells).T[:, :, None, None, None]
        return ((x1 <= self._x) & (self._x <= x2) & (y1 <= self._y) & (self._y <= y2)).any(axis=0)

    def best(self, bonus: np.ndarray, barred_types: np.ndarray | None = None) -> _Found | None:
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
        vector = self._encoding.vector(self._features.cells(LEVEL), placement)
        return _Found(score, earned, vector)


def _barring(places: np.ndarray) -> np.ndarray:
    return np.where(places, np.float32(-np.inf), np.float32(0))
