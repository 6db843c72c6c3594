"""Encoding poses as the SVM's sparse feature vectors, and decoding its weights as parts.

The weights are all the filters, all the springs, all the pairs, the scores of unseen parts, and a
constant. A pose touches at most one of each for each part. An example has room for two poses,
since some are the difference between a wrong pose and the right one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpm.features.pyramid import CellMap
from dpm.kernels.svm import cut_patches
from dpm.model.star import PART_SIZE
from dpm.pose.model import COVERED, HIDDEN, Occlusion, Parts
from dpm.training.svm import springs
from dpm.training.svm.cache import Examples, Widths

# A chain of loose springs has so many wrong poses that mining never catches up with them.
_LEAST_STIFFNESS = 0.01
_EXTRAS = 6
# The feature of an unseen part. It is above 1, since one weight may stand in for many filters.
_UNSEEN_FEATURE = 2.0
SEEN, ABSENT = -1, 3
"""A part's state is one of these, or HIDDEN, COVERED or OUTSIDE. A detached part's descendants
are ABSENT."""


class PoseVector(NamedTuple):
    """The non-zero features of one pose of P parts, and their indices among the weights."""

    patches: np.ndarray
    """(P, a filter's length) int8: the cells under each part."""
    starts: np.ndarray
    """(P,): the index at which each part's filter starts, or -1 to leave the patch out."""
    extras: np.ndarray
    """(P, _EXTRAS): four for the spring, a 1 for the pair of types, and one for the state."""
    slots: np.ndarray
    """(P, _EXTRAS): the index of each of those."""


class PoseEncoding:
    """The layout of the feature vectors for a tree with these parts, types and anchors."""

    def __init__(self, parts: Parts) -> None:
        self._parents, self._anchors = np.maximum(parts.parents, 0), parts.anchors
        count, self._types = parts.filters.shape[:2]
        self._centre, self._gain = parts.extractor.typical_cell, parts.extractor.tree_gains
        self._block = parts.filters[0, 0].size
        self._ends = np.cumsum(
            [parts.filters.size, parts.springs.size, parts.pairs.size, 3 * count]
        )
        extras = 2 * count * _EXTRAS + 1
        self.widths = Widths(2 * count * self._block, extras, 2 * count + extras)
        self.lower_bound = np.full(self._ends[-1] + 1, -np.inf, np.float32)
        """The least value of each weight."""
        bounds = springs.lower_bounds(count * self._types, _LEAST_STIFFNESS)
        self.lower_bound[self._ends[0] : self._ends[1]] = bounds

    def vector(self, cells: CellMap, placement: np.ndarray, states: np.ndarray) -> PoseVector:
        """Extract the features of a (P, 3) placement, with (P,) states, from a level's cells."""
        corners, kind, parts = placement[:, :2], placement[:, 2], np.arange(len(placement))
        patches = cut_patches(*cells, corners[:, None], PART_SIZE, self._centre, self._gain)
        index, has_parent = parts * self._types + kind, parts > 0
        anchors = corners[self._parents] + self._anchors[parts, kind]
        shifts = (anchors - corners) * (has_parent & (states < COVERED))[:, None]
        pair = self._ends[1] + index * self._types + kind[self._parents] * has_parent
        state = self._ends[2] + 3 * parts + states.clip(HIDDEN, ABSENT - 1)
        slots = np.column_stack([self._ends[0] + 4 * index[:, None] + np.arange(4), pair, state])
        unseen = _UNSEEN_FEATURE * (states != SEEN)
        extras = np.column_stack([springs.features(shifts), np.ones(len(parts)), unseen])
        starts = np.where(states == SEEN, index * self._block, -1)
        return PoseVector(patches, starts, extras * (states != ABSENT)[:, None], slots)

    def example(self, pose: PoseVector, key: np.ndarray, margin: float = 1.0) -> Examples:
        """Make an example of one pose. The four numbers of `key` name it in the cache."""
        nothing = PoseVector(0 * pose.patches, 0 * pose.starts - 1, 0 * pose.extras, pose.slots)
        return self._row(pose, nothing, springs.BIAS_FEATURE, margin, key)

    def contrast(
        self, wrong: PoseVector, right: PoseVector, margin: float, key: np.ndarray
    ) -> Examples:
        """Make a ranking constraint: the wrong pose must score `margin` less than the right one."""
        same = (wrong.starts == right.starts) & (wrong.patches == right.patches).all(axis=1)
        shared = right.extras * (wrong.slots == right.slots)
        starts = np.where(same, -1, [wrong.starts, right.starts])
        plus = PoseVector(wrong.patches, starts[0], wrong.extras - shared, wrong.slots)
        minus = PoseVector(-right.patches, starts[1], shared - right.extras, right.slots)
        return self._row(plus, minus, 0.0, margin, -key)

    def _row(
        self, first: PoseVector, second: PoseVector, constant: float, margin: float, key: np.ndarray
    ) -> Examples:
        patches, starts, extras, slots = map(np.ravel, zip(first, second, strict=True))
        places = np.concatenate([starts, slots, self._ends[-1:]])
        columns = patches, np.append(extras, constant), places, margin, 0, key
        return Examples(*(np.array([column]) for column in columns))

    def decode(self, parts: Parts, weights: np.ndarray) -> Parts:
        """Give the parts whose score for any pose is the product of `weights` and its example."""
        filters, costs, pairs, unseen, constant = np.split(weights, self._ends)
        filters = filters.reshape(parts.filters.shape) * self._gain
        typical_response = filters.sum(axis=(2, 3)) @ self._centre
        pairs = pairs.reshape(parts.pairs.shape) - typical_response[..., None]
        pairs[0] += constant * springs.BIAS_FEATURE
        costs = springs.coefficients(costs).reshape(parts.springs.shape)
        # An unseen part has no response from which the typical one could be taken.
        unseen = _UNSEEN_FEATURE * unseen.reshape(-1, 1, 3) + typical_response[..., None]
        occlusion = Occlusion(unseen)
        return replace(parts, filters=filters, springs=costs, pairs=pairs, occlusion=occlusion)
