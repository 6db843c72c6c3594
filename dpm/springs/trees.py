"""Exact inference on any tree of quadratic springs, for appearance scores from anywhere."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from dpm.errors import DpmError
from dpm.springs.distance_transform import checked_weights, spread
from dpm.springs.model import SpringModel


class SpringTree(SpringModel):
    """A tree of P parts on a grid of one or two axes, each tied to its parent by a spring.

    A configuration gives each part i a place x[i], and scores

        sum of scores[i][x[i]] - sum of weights[i] · (x[i] - x[parents[i]] - offsets[i])².

    Places and offsets are in the order of the grid's axes: row, then column. All methods take
    `scores` of shape (P, *grid), in which higher is better and minus infinity rules a place out.

    Parameters
    ----------
    parents : sequence of int, (P,)
        The index of each part's parent, or -1 for the root. The parts may be in any order.
    offsets : array_like, (P, axes)
        Where each part rests relative to its parent, in grid steps, which need not be whole. The
        root's offset is not used.
    weights : float, or array_like of (P,) or (P, axes)
        The stiffness of the springs. It must be finite and not negative.

    Examples
    --------
    The second part rests two steps after the first, so it passes over its higher score.

    >>> import dpm
    >>> tree = dpm.pose.SpringTree([-1, 0], offsets=[[0], [2]], weights=1)
    >>> tree.best([[5, 0, 0], [3, 0, 2]])[1].tolist()
    [[0], [2]]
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
        self._parts, self._axes = shape
        self._children = [[c for c in range(count) if self.parents[c] == p] for p in range(count)]
        self._order = [part for part in range(count) if self.parents[part] == -1][:1]
        for part in self._order:  # It grows as it goes, so that parents come first.
            self._order += self._children[part]
        if not count or len(self._order) < count:
            raise DpmError(f"the parents {self.parents} are not a tree with one root, marked -1")

    def _best(self, costs: np.ndarray) -> tuple[float, np.ndarray]:
        totals, _, choices = self._upward(costs, soft=False)
        root, *others = self._order
        places = np.zeros(self.offsets.shape, np.int64)
        places[root] = np.unravel_index(totals[root].argmin(), totals[root].shape)
        for part in others:
            places[part] = choices[part][:, *places[self.parents[part]]]
        return float(totals[root].min()), places

    def _upward(self, costs: np.ndarray, soft: bool) -> tuple[np.ndarray, dict, dict]:
        """Pass messages to the root. Give each subtree's cost, its message and its best places."""
        totals, messages, choices = costs.copy(), {}, {}
        for part in self._order[:0:-1]:
            messages[part], choices[part] = spread(
                totals[part], self.weights[part], self.offsets[part], soft
            )
            totals[self.parents[part]] += messages[part]
        return totals, messages, choices

    def _marginals(self, costs: np.ndarray, soft: bool) -> np.ndarray:
        """Pass messages up and then down, and give each part's marginal costs."""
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
