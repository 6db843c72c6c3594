"""The inner loops of training: cutting examples out of a level, and dual coordinate descent.

An example is a row of int8 `cells`, to be divided by CELL_SCALE, followed by a row of float32
`extras`. A row of cells is a multiple of 16 long.
"""

import numpy as np

from dpm.kernels.jit import kernel, subroutine
from dpm.kernels.vector import LANES, load, multiply_add, peek, splat, store, sum_of_lanes

CELL_SCALE = 127
_STRIDE = 2 * LANES


@kernel
def cut_out(
    level: np.ndarray,
    corners: np.ndarray,
    shapes: np.ndarray,
    mirrored: np.ndarray,
    mirror_order: np.ndarray,
    centre: np.ndarray,
    gain: np.ndarray,
    out: np.ndarray,
    start: int,
) -> None:
    """Write k patches of `level` for each of n examples to out[n, start:], one after another.

    `corners` is (n, k, 2): x and y. `shapes` is (n, 2): rows and columns. Cells beyond the
    level repeat its edge. A value becomes (value - centre) · gain · CELL_SCALE, rounded.
    """
    height, width, channels = level.shape
    for n in range(len(corners)):
        rows, columns, at = shapes[n, 0], shapes[n, 1], start
        for k in range(corners.shape[1]):
            for i in range(rows):
                y = min(max(corners[n, k, 1] + i, 0), height - 1)
                for j in range(columns):
                    x = corners[n, k, 0] + (columns - 1 - j if mirrored[n] else j)
                    x = min(max(x, 0), width - 1)
                    for c in range(channels):
                        value = peek(level, (y, x, peek(mirror_order, (c,)) if mirrored[n] else c))
                        value = (value - peek(centre, (c,))) * peek(gain, (c,))
                        out[n, np.uint64(at + c)] = np.int8(np.rint(value * np.float32(CELL_SCALE)))
                    at += channels


@subroutine
def _add_example(
    cells: np.ndarray, extras: np.ndarray, row: int, amount: float, weights: np.ndarray
) -> None:
    width = cells.shape[1]
    for at in range(0, width, _STRIDE):
        example = load(cells, (row, at), _STRIDE)
        store(
            weights,
            (at,),
            multiply_add(example, amount / CELL_SCALE, load(weights, (at,), _STRIDE)),
        )
    for at in range(extras.shape[1]):
        weights[width + at] += amount * extras[row, at]


@kernel
def combine(
    cells: np.ndarray,
    extras: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    weights: np.ndarray,
) -> None:
    """weights += the sum over `rows` of amounts[row] times that example."""
    for row in rows:
        _add_example(cells, extras, row, amounts[row], weights)


@kernel
def descend(
    cells: np.ndarray,
    extras: np.ndarray,
    rows: np.ndarray,
    sign: np.ndarray,
    cost: np.ndarray,
    floor: np.ndarray,
    alpha: np.ndarray,
    margin: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Optimise the dual variable `alpha` of each of `rows` in turn, within 0..cost.

    `weights` stays the sum of alpha · sign · example. The extras' true weights are those,
    raised to `floor`. `margin` gets each example's sign · score before its step.
    """
    width = cells.shape[1]
    for row in rows:
        products = squares = splat(0, _STRIDE)
        for at in range(0, width, _STRIDE):
            example = load(cells, (row, at), _STRIDE)
            products = multiply_add(example, load(weights, (at,), _STRIDE), products)
            squares = multiply_add(example, example, squares)
        score = sum_of_lanes(products) / CELL_SCALE
        curvature = sum_of_lanes(squares) / CELL_SCALE**2
        for at in range(extras.shape[1]):
            score += extras[row, at] * max(weights[width + at], floor[at])
            curvature += extras[row, at] ** 2
        margin[row] = sign[row] * score
        best = min(max(alpha[row] + (1 - margin[row]) / curvature, 0.0), cost[row])
        if best != alpha[row]:
            _add_example(cells, extras, row, (best - alpha[row]) * sign[row], weights)
            alpha[row] = best
