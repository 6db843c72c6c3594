"""A linear SVM by dual coordinate descent (Hsieh et al., ICML 2008), with lower bounds.

It minimises ½|w|² + Σ cost · max(0, margin - sign · w·x), starting from the last solution.
"""

import numpy as np

from dpm.kernels.scratch import aligned_zeros
from dpm.kernels.svm import Problem, combine, descend

_MOST_SWEEPS = 40
# Between two sweeps of all examples, this many go over only those near the margin.
_SHORT_SWEEPS = 4
_NEAR = 0.1


def solve(
    problem: Problem,
    rows: np.ndarray,
    lower_bound: np.ndarray,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Give the weights and their objective, which is within `tolerance` of the least possible."""
    *_, cost, alpha, negative_slack = problem
    sums = aligned_zeros(lower_bound.shape)
    combine(problem, rows[alpha[rows] > 0], sums)

    def sweep(chosen: np.ndarray) -> None:
        descend(problem, rng.permutation(chosen), lower_bound, sums)

    for _ in range(_MOST_SWEEPS):
        before = alpha[rows]
        sweep(rows)
        # The duality gap, from margins that are each at most one sweep old.
        shortfall = -negative_slack[rows]
        loss = np.sum(cost[rows] * np.maximum(shortfall, 0))
        objective = np.square(np.maximum(sums, lower_bound), dtype=np.float64).sum() / 2 + loss
        if loss - np.sum(before * shortfall) <= tolerance * objective:
            break
        near = rows
        for _ in range(_SHORT_SWEEPS):
            settled_low = (alpha[near] == 0) & (negative_slack[near] > _NEAR)
            settled_high = (alpha[near] == cost[near]) & (negative_slack[near] < -_NEAR)
            near = near[~(settled_low | settled_high)]
            sweep(near)
    return np.maximum(sums, lower_bound), float(objective)
