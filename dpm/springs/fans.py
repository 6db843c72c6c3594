"""k-fans (Crandall, Felzenszwalb and Huttenlocher, CVPR 2005), for k of 0, 1 and 2."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from dpm.errors import DpmError
from dpm.springs.distance_transform import checked_weights
from dpm.springs.model import SpringModel, either
from dpm.springs.trees import SpringTree


class SpringFan(SpringModel):
    """P parts, of which the first k are references, tied to each other and to every other part.

    A configuration gives each part i a place x[i], and scores

        sum of scores[i][x[i]] - sum of weights[i, r] · (x[i] - x[r] - offsets[i, r])²,

    where r runs over the references that come before i. With k = 0 the parts are independent, and
    with k = 1 they form a star. With k = 2 there are loops, and time grows with the square of the
    grid's size, though `best` usually needs far less. The methods are those of `SpringTree`.

    Parameters
    ----------
    offsets : array_like, (P, k, axes)
        Where each part rests relative to each reference, in grid steps. Entries with r ≥ i are
        not used.
    weights : float, or array_like of (P, k) or (P, k, axes)
        The stiffness of the springs. It must be finite and not negative.

    Examples
    --------
    The third part rests one step after the first, and one step before the second.

    >>> import dpm
    >>> fan = dpm.pose.SpringFan([[[0], [0]], [[2], [0]], [[1], [-1]]], weights=1)
    >>> fan.best([[5, 0, 0], [0, 0, 5], [1.5, 0, 0]])
    (10.0, array([[0], [2], [1]]))
    """

    def __init__(self, offsets: ArrayLike, weights: ArrayLike) -> None:
        self.offsets = np.array(offsets, np.float64)
        shape = self.offsets.shape
        fits = len(shape) == 3 and shape[1] <= min(shape[0], 2) and shape[2] in (1, 2)
        if not (fits and shape[0] and np.isfinite(self.offsets).all()):
            raise DpmError(f"offsets must be finite, of shape (P, 0 to 2, 1 or 2), not {shape}")
        if np.ndim(weights) == 1:
            raise DpmError(f"weights of shape {np.shape(weights)} do not fit shape {shape[:2]}")
        self.weights = checked_weights(np.atleast_3d(weights), shape)
        self._parts, self._references, self._axes = shape
        # The springs of one reference form a star. Without references, they have no stiffness.
        self._stars = [self._star(reference) for reference in range(max(self._references, 1))]

    def _star(self, centre: int) -> SpringTree:
        parents = [-1 if part == centre else centre for part in range(self._parts)]
        if not self._references:
            return SpringTree(parents, np.zeros((self._parts, self._axes)), 0)
        weights = self.weights[:, centre] * (np.arange(self._parts) > centre)[:, None]
        return SpringTree(parents, self.offsets[:, centre], weights)

    def _best(self, costs: np.ndarray) -> tuple[float, np.ndarray]:
        first, last = self._stars[0], self._stars[-1]
        if first is last:
            return first._best(costs)
        # Without the second star's springs nothing costs more, which gives each place a bound.
        bounds = first._marginals(costs, soft=False)[0].ravel()
        order = np.argsort(bounds, kind="stable")
        best = np.inf, np.zeros((self._parts, self._axes), np.int64)
        for bound, held in zip(bounds[order], self._held(costs, order), strict=True):
            if bound >= best[0]:
                break
            best = min(best, last._best(held), key=lambda found: found[0])
        return best

    def _marginals(self, costs: np.ndarray, soft: bool) -> np.ndarray:
        first, last = self._stars[0], self._stars[-1]
        if first is last:
            return first._marginals(costs, soft)
        cases = self._held(costs, np.argsort(costs[0], axis=None))
        return either((last._marginals(held, soft) for held in cases), soft)

    def _held(self, costs: np.ndarray, places: np.ndarray) -> Iterator[np.ndarray]:
        """Hold the first part at each of these flat places, which opens every loop.

        Its springs then become a part of the others' costs, and only the second star remains.
        """
        grid = np.moveaxis(np.indices(costs.shape[1:]), 0, -1).reshape(-1, self._axes)
        for place in places:
            stretch = grid - grid[place] - self.offsets[:, :1]
            pull = (self.weights[:, :1] * stretch**2).sum(axis=2)
            pull[0] = np.where(np.arange(len(grid)) == place, 0, np.inf)
            yield costs + pull.reshape(costs.shape)
