"""Distance transforms with unbounded quadratic springs, along the rows of a float64 array.

For each position q of a row, the kernels combine the terms cost[p] + weight · (q + shift - p)² of
all positions p. The weight must be finite and not negative, and no cost may be NaN or minus
infinity. All arrays are (rows, length).
"""

import numpy as np

from dpm.kernels.jit import kernel

# A term that exceeds the least one by this much changes no float64 sum.
_NEGLIGIBLE = 45.0


@kernel
def lower_envelope(
    costs: np.ndarray, weight: float, shift: float, values: np.ndarray, where: np.ndarray
) -> None:
    """Write the least term to `values`, and its p to `where`.

    This is the linear-time method of Felzenszwalb and Huttenlocher (2012). In a row with no finite
    cost, p is q.
    """
    length = costs.shape[1]
    lowest, starts = np.empty(length, np.int64), np.empty(length)
    for row in range(len(costs)):
        # List, from left to right, the parabolas that are lowest somewhere, and where that starts.
        count = 0
        for p in range(length):
            if costs[row, p] == np.inf:
                continue
            start = -np.inf
            while count:
                other = lowest[count - 1]
                rise = costs[row, p] - costs[row, other]
                start = (p + other) / 2 + (rise / (2 * weight * (p - other)) if rise else 0.0)
                if start > starts[count - 1]:
                    break
                count, start = count - 1, -np.inf
            lowest[count], starts[count] = p, start
            count += 1
        at = 0
        for q in range(length):
            while at + 1 < count and starts[at + 1] < q + shift:
                at += 1
            where[row, q] = p = lowest[at] if count else q
            values[row, q] = costs[row, p] + weight * (q + shift - p) ** 2


@kernel
def soften(costs: np.ndarray, weight: float, shift: float, values: np.ndarray) -> None:
    """Turn the minima in `values` into soft minima, -log(sum over p of exp(-term))."""
    length = costs.shape[1]
    for row in range(len(costs)):
        cheapest = costs[row].min()
        for q in range(length):
            least = values[row, q]
            if least == np.inf:
                continue
            reach = np.sqrt((least - cheapest + _NEGLIGIBLE) / weight) + 1
            total = 0.0
            for p in range(int(max(q + shift - reach, 0)), int(min(q + shift + reach + 1, length))):
                excess = costs[row, p] + weight * (q + shift - p) ** 2 - least
                total += np.exp(-excess) if excess < _NEGLIGIBLE else 0.0
            values[row, q] = least - np.log(total)
