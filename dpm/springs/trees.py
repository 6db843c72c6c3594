"""Exact inference on any tree of quadratic springs, for appearance scores from anywhere."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from dpm.errors import DpmError
from dpm.springs.distance_transform import checked_weights, spread


class SpringTree:
    """P parts on one grid of one or two axes, each tied to its parent by a spring.

    A configuration gives each part i a place x[i], and scores

        sum of scores[i][x[i]] - sum of weights[i] · (x[i] - x[parents[i]] - offsets[i])².

    Places and offsets are in the order of the grid's axes: row, then column. All methods take
    `scores` of shape (P, *grid), in which higher is better and minus infinity rules a place out.

    Parameters
    ----------
    parents : (P,) int
        In any order, with -1 for the root.
    offsets : (P, axes)
        Where each part rests, from its parent. They need not be whole. The root's is not used.
    weights : a number, (P,) or (P, axes)
        The springs' stiffness: finite, and not negative.
    """

    def __init__(self, parents: Sequence[int], offsets: ArrayLike, weights: ArrayLike) -> None:
        self.parents, self.offsets = list(parents), np.array(offsets, np.float64)
        count, shape = len(self.parents), self.offsets.shape
        if shape not in ((count, 1), (count, 2)) or not np.isfinite(self.offsets).all():
            raise DpmError(f"offsets must be finite, of shape ({count}, 1 or 2), not {shape}")
        # Left to NumPy, a flat list would give one weight to each axis.
        self.weights = checked_weights(
            np.reshape(weights, (-1, 1)) if np.ndim(weights) == 1 else weights, shape
        )
        self._children = [[c for c in range(count) if self.parents[c] == p] for p in range(count)]
        self._order = [part for part in range(count) if self.parents[part] == -1][:1]
        for part in self._order:  # It grows as it goes, so that parents come first.
            self._order += self._children[part]
        if not count or len(self._order) < count:
            raise DpmError(f"the parents {self.parents} are not a tree with one root, marked -1")

    def best(self, scores: ArrayLike) -> tuple[float, np.ndarray]:
        """The highest score of any configuration, and its places, (P, axes) int."""
        totals, _, choices = self._upward(self._costs(scores), soft=False)
        root, *others = self._order
        places = np.zeros(self.offsets.shape, np.int64)
        places[root] = np.unravel_index(totals[root].argmin(), totals[root].shape)
        for part in others:
            places[part] = choices[part][:, *places[self.parents[part]]]
        return -float(totals[root].min()), places

    def max_marginals(self, scores: ArrayLike) -> np.ndarray:
        """(P, *grid): the highest score of a configuration that has that part at that place."""
        return -self._marginals(self._costs(scores), soft=False)

    def posteriors(self, scores: ArrayLike) -> np.ndarray:
        """(P, *grid): each part's chance at each place. A configuration's goes as exp(score)."""
        costs = self._marginals(self._costs(scores), soft=True)
        grid = tuple(range(1, costs.ndim))
        if np.isinf(least := costs.min(axis=grid, keepdims=True)).any():
            raise DpmError("the scores rule out every configuration")
        chances = np.exp(least - costs)
        return chances / chances.sum(axis=grid, keepdims=True)

    def _costs(self, scores: ArrayLike) -> np.ndarray:
        costs, (count, axes) = -np.asarray(scores, np.float64), self.offsets.shape
        if costs.ndim != axes + 1 or len(costs) != count or not costs.size:
            raise DpmError(f"scores must be {count} maps of {axes} axes, not shape {costs.shape}")
        if not (costs > -np.inf).all():
            raise DpmError("a score must not be NaN or plus infinity")
        return costs

    def _upward(self, costs: np.ndarray, soft: bool) -> tuple[np.ndarray, dict, dict]:
        """The cost of each part with all below it, and what it tells its parent, and from where."""
        totals, messages, choices = costs.copy(), {}, {}
        for part in self._order[:0:-1]:
            messages[part], choices[part] = spread(
                totals[part], self.weights[part], self.offsets[part], soft
            )
            totals[self.parents[part]] += messages[part]
        return totals, messages, choices

    def _marginals(self, costs: np.ndarray, soft: bool) -> np.ndarray:
        totals, messages, _ = self._upward(costs, soft)
        above = np.zeros_like(costs)
        for part in self._order:
            # Infinities cannot be subtracted, so a child's siblings are summed from both sides.
            children = self._children[part]
            before = costs[part] + above[part]
            after = list(accumulate((messages[c] for c in children[:0:-1]), initial=0.0))
            for child in children:
                above[child], _ = spread(
                    before + after.pop(), self.weights[child], -self.offsets[child], soft
                )
                before = before + messages[child]
        return totals + above
