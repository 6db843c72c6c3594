"""Scoring a star model in 8 bits: a glance at one window, or a patch of windows in full.

A part has SHIFTS placements each way, one more than a tile. A glance makes do with one tile for
each part. Four tiles hold all the placements of PATCH by PATCH neighbouring windows.
"""

from typing import Any, NamedTuple

import numpy as np

from dpm.kernels.exact.deformation import SHIFTS
from dpm.kernels.jit import leaf
from dpm.kernels.quantised.correlation import TILE, ByteCells, ByteFilters, respond
from dpm.kernels.simd.vector import best_difference, largest_lane, load_along, maximum, peek

PATCH = 4
RESPONSES = (2 * TILE, 3 * TILE)
"""The shape of one filter's working memory. Vectors overrun into the last tile, which is zero."""


class Stars(NamedTuple):
    """The C components of M models, numbered through, and all their P parts."""

    first_component: np.ndarray
    """(M + 1,): model m has those from first_component[m] to first_component[m + 1]."""
    first_part: np.ndarray
    """(C + 1,), likewise."""
    estimates: ByteFilters
    roots: ByteFilters
    parts: ByteFilters
    bias: np.ndarray
    """(C, octave biases)."""
    reach: np.ndarray
    """(P, 2): x and y of a part's first placement, from twice the root's."""
    costs: np.ndarray
    """(P, SHIFTS, 2 · TILE): of each placement from there, and infinite beyond the last."""


class Levels(NamedTuple):
    """The two levels of one scale, and working memory."""

    root_cells: ByteCells
    part_cells: ByteCells
    responses: np.ndarray
    """(most parts + 1, *RESPONSES). The root's are the last."""


@leaf
def glance(stars: Stars, component: int, levels: Levels, y: int, x: int) -> float:
    """A window's score without its bias, if no part lies as far right or down as it can."""
    root_cells, part_cells, tiles = levels
    respond(root_cells, stars.roots, component, y, x, tiles, 0, 0, 0)
    score = peek(tiles, (0, 0, 0))
    for part in range(stars.first_part[component], stars.first_part[component + 1]):
        top, left = 2 * y + peek(stars.reach, (part, 1)), 2 * x + peek(stars.reach, (part, 0))
        respond(part_cells, stars.parts, part, top, left, tiles, 0, 0, 0)
        costs = load_along(stars.costs, (part, 0, 0), 1, TILE)
        score += largest_lane(best_difference(load_along(tiles, (0, 0, 0), 1, TILE), costs))
    return score


@leaf
def respond_to_patch(stars: Stars, component: int, levels: Levels, y: int, x: int) -> None:
    """Make ready for `score_window` the patch whose first window is at (y, x)."""
    root_cells, part_cells, tiles = levels
    respond(root_cells, stars.roots, component, y, x, tiles, len(tiles) - 1, 0, 0)
    first = stars.first_part[component]
    for part in range(first, stars.first_part[component + 1]):
        top, left = 2 * y + peek(stars.reach, (part, 1)), 2 * x + peek(stars.reach, (part, 0))
        for j in range(0, 2 * TILE, TILE):
            for i in range(0, 2 * TILE, TILE):
                respond(part_cells, stars.parts, part, top + j, left + i, tiles, part - first, j, i)


@leaf
def score_window(stars: Stars, component: int, tiles: np.ndarray, y: int, x: int) -> float:
    """The score, without its bias, of the window at (y, x) within the patch."""
    score, first = peek(tiles, (len(tiles) - 1, y, x)), stars.first_part[component]
    for part in range(first, stars.first_part[component + 1]):
        score += largest_lane(_best_by_column(stars.costs, part, tiles, part - first, y, x))
    return score


@leaf
def _best_by_column(costs: np.ndarray, part: int, tiles: np.ndarray, k: int, y: int, x: int) -> Any:
    near = load_along(tiles, (k, 2 * y, 2 * x), 1, SHIFTS)
    far = load_along(tiles, (k, 2 * y, 2 * x + TILE), 1, SHIFTS)
    return maximum(
        best_difference(near, load_along(costs, (part, 0, 0), 1, SHIFTS)),
        best_difference(far, load_along(costs, (part, 0, TILE), 1, SHIFTS)),
    )


@leaf
def place_part(
    stars: Stars, part: int, tiles: np.ndarray, k: int, y: int, x: int
) -> tuple[int, int]:
    """The x and y, from its first placement, that `score_window` chose for the k-th part."""
    best = largest_lane(_best_by_column(stars.costs, part, tiles, k, y, x))
    for i in range(SHIFTS):
        for j in range(SHIFTS):
            if peek(tiles, (k, 2 * y + j, 2 * x + i)) - peek(stars.costs, (part, j, i)) == best:
                return i, j
    return 0, 0
