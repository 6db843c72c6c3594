"""A linear SVM by dual coordinate descent (Hsieh et al., ICML 2008), with lower bounds.

It minimises ½|w|² + Σ cost · max(0, 1 - sign · w·x), starting from the last solution.
"""

from typing import NamedTuple

import numpy as np

from dpm.kernels.scratch import aligned_zeros
from dpm.kernels.svm import combine, descend

_MOST_SWEEPS = 40
# Between two sweeps of all examples, this many go over only those near the margin.
_SHORT_SWEEPS = 4
_NEAR = 0.1


class Problem(NamedTuple):
    """Examples in rows, as `dpm.kernels.svm` describes them. The solver updates the last two."""

    cells: np.ndarray
    extras: np.ndarray
    sign: np.ndarray
    cost: np.ndarray
    alpha: np.ndarray
    margin: np.ndarray


def solve(
    problem: Problem,
    rows: np.ndarray,
    floor: np.ndarray,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The weights for the examples in `rows`, and the objective, to within `tolerance` of it."""
    cells, extras, sign, cost, alpha, margin = problem
    sums = aligned_zeros((cells.shape[1] + len(floor),))
    combine(cells, extras, rows[alpha[rows] > 0], alpha * sign, sums)
    lowest = np.concatenate([np.full(cells.shape[1], -np.inf, np.float32), floor])

    def sweep(chosen: np.ndarray) -> None:
        descend(cells, extras, rng.permutation(chosen), sign, cost, floor, alpha, margin, sums)

    for _ in range(_MOST_SWEEPS):
        before = alpha[rows]
        sweep(rows)
        # The duality gap, from margins that are each at most one sweep old.
        shortfall = 1 - margin[rows]
        loss = np.sum(cost[rows] * np.maximum(shortfall, 0))
        objective = np.square(np.maximum(sums, lowest), dtype=np.float64).sum() / 2 + loss
        if loss - np.sum(before * shortfall) <= tolerance * objective:
            break
        near = rows
        for _ in range(_SHORT_SWEEPS):
            settled_low = (alpha[near] == 0) & (margin[near] > 1 + _NEAR)
            settled_high = (alpha[near] == cost[near]) & (margin[near] < 1 - _NEAR)
            near = near[~(settled_low | settled_high)]
            sweep(near)
    return np.maximum(sums, lowest), float(objective)
