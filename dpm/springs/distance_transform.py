"""The generalised distance transform, for any costs."""

import numpy as np
from numpy.typing import ArrayLike

from dpm.errors import DpmError
from dpm.kernels.envelope import lower_envelope, soften


def distance_transform(cost: ArrayLike, weight: ArrayLike = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Find, for each position q, the minimum over all p of cost[p] + weight · |q - p|².

    It takes time linear in the size of `cost` (Felzenszwalb and Huttenlocher, 2012).

    Parameters
    ----------
    cost : array_like, (N,) or (M, N)
        The cost of each position. Infinity rules a position out, and NaN is refused.
    weight : float, or one for each axis
        The cost of a squared distance of one grid step. It must be finite and not negative.

    Returns
    -------
    values : ndarray of float64, shaped like `cost`
        The minimum at each q.
    where : ndarray of int64, (N,) or (2, M, N)
        The best p for each q. With two axes it holds the rows and then the columns, so that
        `cost[tuple(where)]` picks the chosen costs. Where no cost is finite, p is q.

    Examples
    --------
    >>> import dpm
    >>> dpm.distance_transform([5, 0, float("inf"), 9], 1)
    (array([1., 0., 1., 4.]), array([1, 1, 1, 1]))
    """
    costs = np.asarray(cost, np.float64)
    if costs.ndim not in (1, 2):
        raise DpmError(f"the cost must have one or two axes, not shape {costs.shape}")
    if np.isnan(costs).any():
        raise DpmError("the cost must not be NaN; infinity rules a place out")
    weights = checked_weights(weight, (costs.ndim,))
    if (unbeatable := costs == -np.inf).any():
        _, where = distance_transform(np.where(unbeatable, 0, np.inf), weights)
        return np.full(costs.shape, -np.inf), where
    values, where = spread(costs, weights, np.zeros(costs.ndim))
    return values, where[0] if costs.ndim == 1 else where


def checked_weights(weight: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Broadcast the weights to `shape`, and raise unless they are finite and not negative."""
    try:
        weights = np.broadcast_to(np.asarray(weight, np.float64), shape)
    except ValueError:
        raise DpmError(f"weights of shape {np.shape(weight)} do not fit shape {shape}") from None
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DpmError("a weight must be finite, and not negative")
    return weights + 0.0  # Minus zero would turn the parabolas' crossings round.


def spread(
    costs: np.ndarray, weights: np.ndarray, shifts: np.ndarray, soft: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the transform without checks. The springs are at rest where p - q is `shifts`.

    With `soft`, the values are those of sum-product: a log-sum-exp in place of the minimum.
    """
    where = np.indices(costs.shape)
    for axis in range(costs.ndim if costs.size else 0):
        turned = np.moveaxis(costs, axis, -1)
        rows = np.array(turned, order="C").reshape(-1, turned.shape[-1])
        values, chosen = np.empty(rows.shape), np.empty(rows.shape, np.int64)
        lower_envelope(rows, weights[axis], shifts[axis], values, chosen)
        if soft:
            soften(rows, weights[axis], shifts[axis], values)
        costs = np.moveaxis(values.reshape(turned.shape), -1, axis)
        picks = np.moveaxis(chosen.reshape(turned.shape), -1, axis)
        where = np.take_along_axis(where, picks[None], axis + 1)
    return costs, where
