"""The inner loops of training: cutting examples out of a level, and dual coordinate descent.

An example is a row of int8 `cells`, to be divided by CELL_SCALE, and a row of float32 `extras`. The
cells consist of equal blocks, whose length is a multiple of 16. An example need not touch every
weight: its row of `places` gives the index of the weight at which each block starts, or -1 for an
unused block, and then the index of each extra's weight.
"""

from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import LANES, load, multiply_add, peek, splat, store, sum_of_lanes

CELL_SCALE = 127
_STRIDE = 2 * LANES


class Problem(NamedTuple):
    """An SVM's training examples, one to a row. `descend` updates the last two fields."""

    cells: np.ndarray
    extras: np.ndarray
    places: np.ndarray
    sign: np.ndarray
    """It is +1 for a positive example and -1 for a negative one."""
    margin: np.ndarray
    """An example has no loss once sign · score reaches its margin."""
    cost: np.ndarray
    """This is the weight of each example's hinge loss."""
    alpha: np.ndarray
    """These are the dual variables, each between 0 and the example's cost."""
    negative_slack: np.ndarray
    """This is sign · score - margin, as it was when the example was last visited."""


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

    `level` is (rows, columns, channels). `corners` is (n, k, 2): the x and y of each patch's
    top-left cell. `shapes` is (n, 2): the rows and columns of an example's patches. Cells beyond
    the level repeat its edge. Where `mirrored` is set, the columns are reversed and the channels
    are read in `mirror_order`. A value becomes (value - centre) · gain · CELL_SCALE, rounded.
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


def cut_patches(
    level: np.ndarray,
    extent: Rect,
    corners: np.ndarray,
    side: int,
    centre: np.ndarray,
    gain: np.ndarray,
) -> np.ndarray:
    """Return square, unmirrored patches as `cut_out` writes them, one row for each example.

    `corners` is counted in a grid of which `level` covers `extent`.
    """
    (count, each, _), channels = corners.shape, len(gain)
    out = np.empty((count, each * side * side * channels), np.int8)
    corners, shapes = corners - (extent.left, extent.top), np.full((count, 2), side)
    cut_out(
        level, corners, shapes, np.zeros(count, bool), np.arange(channels), centre, gain, out, 0
    )
    return out


@leaf
def _add_example(problem: Problem, row: int, amount: float, weights: np.ndarray) -> None:
    cells, extras, places = problem.cells, problem.extras, problem.places
    blocks = places.shape[1] - extras.shape[1]
    length, factor = cells.shape[1] // blocks, amount / CELL_SCALE
    for block in range(blocks):
        start = places[row, block]
        for at in range(0, length if start >= 0 else 0, _STRIDE):
            example = load(cells, (row, block * length + at), _STRIDE)
            old = load(weights, (start + at,), _STRIDE)
            store(weights, (start + at,), multiply_add(example, factor, old))
    for at in range(extras.shape[1]):
        weights[places[row, blocks + at]] += amount * extras[row, at]


@kernel
def combine(problem: Problem, rows: np.ndarray, weights: np.ndarray) -> None:
    """Add alpha · sign · example to `weights`, for each of `rows`."""
    for row in rows:
        _add_example(problem, row, problem.alpha[row] * problem.sign[row], weights)


@kernel
def descend(
    problem: Problem, rows: np.ndarray, lower_bound: np.ndarray, weights: np.ndarray
) -> None:
    """Optimise the dual variable of each of `rows` in turn (Hsieh et al., ICML 2008).

    `weights` is kept equal to the sum that `combine` gives. An extra is scored with the larger of
    its weight and its entry in `lower_bound`, which is as long as `weights`.
    """
    cells, extras, places, sign, margin, cost, alpha, negative_slack = problem
    blocks = places.shape[1] - extras.shape[1]
    length = cells.shape[1] // blocks
    for row in rows:
        products = squares = splat(0, _STRIDE)
        for block in range(blocks):
            start = places[row, block]
            for at in range(0, length if start >= 0 else 0, _STRIDE):
                example = load(cells, (row, block * length + at), _STRIDE)
                products = multiply_add(example, load(weights, (start + at,), _STRIDE), products)
                squares = multiply_add(example, example, squares)
        score = sum_of_lanes(products) / CELL_SCALE
        curvature = sum_of_lanes(squares) / CELL_SCALE**2
        for at in range(extras.shape[1]):
            place = places[row, blocks + at]
            score += extras[row, at] * max(weights[place], lower_bound[place])
            curvature += extras[row, at] ** 2
        negative_slack[row] = sign[row] * score - margin[row]
        best = min(max(alpha[row] - negative_slack[row] / curvature, 0.0), cost[row])
        if best != alpha[row]:
            _add_example(problem, row, (best - alpha[row]) * sign[row], weights)
            alpha[row] = best
