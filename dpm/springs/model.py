"""The questions that every model of springs answers exactly."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from dpm.errors import DpmError


class SpringModel(ABC):
    """Parts on a grid of one or two axes, tied by springs. Inside, scores become costs."""

    _parts: int
    _axes: int

    def best(self, scores: ArrayLike) -> tuple[float, np.ndarray]:
        """Find the configuration with the highest score.

        Parameters
        ----------
        scores : array_like, (P, *grid)
            Each part's score at each position.

        Returns
        -------
        score : float
        places : ndarray of int, (P, axes)
            The position of each part.

        Examples
        --------
        >>> import dpm
        >>> tree = dpm.pose.SpringTree([-1, 0], offsets=[[0], [2]], weights=1)
        >>> tree.best([[5, 0, 0], [3, 0, 2]])
        (7.0, array([[0], [2]]))
        """
        cost, places = self._best(self._costs(scores))
        return -float(cost), places

    def max_marginals(self, scores: ArrayLike) -> np.ndarray:
        """Find the best score that can be reached with each part held at each position.

        Parameters
        ----------
        scores : array_like, (P, *grid)
            Each part's score at each position.

        Returns
        -------
        ndarray, (P, *grid)

        Examples
        --------
        >>> import dpm
        >>> tree = dpm.pose.SpringTree([-1, 0], offsets=[[0], [2]], weights=1)
        >>> tree.max_marginals([[5, 0, 0], [3, 0, 2]])[1].tolist()
        [4.0, 4.0, 7.0]
        """
        return -self._marginals(self._costs(scores), soft=False)

    def posteriors(self, scores: ArrayLike) -> np.ndarray:
        """Give the probability of each part at each position, by the sum-product algorithm.

        A configuration's probability is proportional to exp(score).

        Parameters
        ----------
        scores : array_like, (P, *grid)
            Each part's score at each position.

        Returns
        -------
        ndarray, (P, *grid)
            Each part's map adds up to 1.

        Examples
        --------
        >>> import dpm
        >>> tree = dpm.pose.SpringTree([-1, 0], offsets=[[0], [2]], weights=1)
        >>> tree.posteriors([[5, 0, 0], [3, 0, 2]])[1].round(2).tolist()
        [0.05, 0.05, 0.91]
        """
        costs = self._marginals(self._costs(scores), soft=True)
        grid = tuple(range(1, costs.ndim))
        if np.isinf(least := costs.min(axis=grid, keepdims=True)).any():
            raise DpmError("the scores rule out every configuration")
        chances = np.exp(least - costs)
        return chances / chances.sum(axis=grid, keepdims=True)

    def _costs(self, scores: ArrayLike) -> np.ndarray:
        costs, count, axes = -np.asarray(scores, np.float64), self._parts, self._axes
        if costs.ndim != axes + 1 or len(costs) != count or not costs.size:
            raise DpmError(f"scores must be {count} maps of {axes} axes, not shape {costs.shape}")
        if not (costs > -np.inf).all():
            raise DpmError("a score must not be NaN or plus infinity")
        return costs

    @abstractmethod
    def _best(self, costs: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the least cost of a configuration, and its places."""

    @abstractmethod
    def _marginals(self, costs: np.ndarray, soft: bool) -> np.ndarray:
        """Give the least cost with each part at each place, or with `soft` -log Σ exp(-cost)."""


def either(cases: Iterable[np.ndarray], soft: bool) -> np.ndarray:
    """Join the marginal costs of cases that exclude each other."""
    return -reduce(np.logaddexp if soft else np.maximum, map(np.negative, cases))
