"""Scoring a star model in 8 bits: one window approximately, or a patch of windows in full.

A part has SHIFTS placements along each axis, which is one more than a tile holds. The approximate
score makes do with one tile for each part. Four tiles hold all the placements for a patch of PATCH
by PATCH neighbouring windows. A window's y and x are those of its root's top-left cell.
"""

from typing import Any, NamedTuple

import numpy as np

from dpm.kernels.exact.deformation import SHIFTS
from dpm.kernels.jit import leaf
from dpm.kernels.quantised.correlation import TILE, ByteCells, ByteFilters, respond
from dpm.kernels.simd.vector import best_difference, largest_lane, load_along, maximum, peek

PATCH = 4
RESPONSES = (2 * TILE, 3 * TILE)
"""One filter's responses to a patch have this shape. The last tile, all zero, is for overruns."""


class StarModels(NamedTuple):
    """M models, with their C components and P parts each numbered in one sequence."""

    first_component: np.ndarray
    """(M + 1,): model m has the components from first_component[m] to first_component[m + 1]."""
    first_part: np.ndarray
    """(C + 1,): component c has the parts from first_part[c] to first_part[c + 1]."""
    rigid: ByteFilters
    """Each component has one filter on the roots' level that estimates its whole score."""
    roots: ByteFilters
    parts: ByteFilters
    bias: np.ndarray
    """(C, 2): each component's bias at the finest octave, and at the others."""
    first_placement: np.ndarray
    """(P, 2): the x and y of a part's top-left placement, less twice those of its root."""
    costs: np.ndarray
    """(P, SHIFTS, 2 · TILE): the cost of each placement from there, or infinity if out of reach."""


class Levels(NamedTuple):
    """The roots' and the parts' level at one scale, and memory for a patch's responses to them."""

    root_cells: ByteCells
    part_cells: ByteCells
    responses: np.ndarray
    """(most parts + 1, *RESPONSES): each part's responses, with the root's in the last layer."""


@leaf
def approximate_score(stars: StarModels, component: int, levels: Levels, y: int, x: int) -> float:
    """Return a window's score without its bias, if no part moves fully right or fully down."""
    root_cells, part_cells, tiles = levels
    respond(root_cells, stars.roots, component, y, x, tiles, 0, 0, 0)
    score = peek(tiles, (0, 0, 0))
    for part in range(stars.first_part[component], stars.first_part[component + 1]):
        top, left = (
            2 * y + peek(stars.first_placement, (part, 1)),
            2 * x + peek(stars.first_placement, (part, 0)),
        )
        respond(part_cells, stars.parts, part, top, left, tiles, 0, 0, 0)
        costs = load_along(stars.costs, (part, 0, 0), 1, TILE)
        score += largest_lane(best_difference(load_along(tiles, (0, 0, 0), 1, TILE), costs))
    return score


@leaf
def respond_to_patch(stars: StarModels, component: int, levels: Levels, y: int, x: int) -> None:
    """Compute the responses that `score_window` needs for the patch that starts at (y, x)."""
    root_cells, part_cells, tiles = levels
    respond(root_cells, stars.roots, component, y, x, tiles, len(tiles) - 1, 0, 0)
    first = stars.first_part[component]
    for part in range(first, stars.first_part[component + 1]):
        top, left = (
            2 * y + peek(stars.first_placement, (part, 1)),
            2 * x + peek(stars.first_placement, (part, 0)),
        )
        for j in range(0, 2 * TILE, TILE):
            for i in range(0, 2 * TILE, TILE):
                respond(part_cells, stars.parts, part, top + j, left + i, tiles, part - first, j, i)


@leaf
def score_window(stars: StarModels, component: int, tiles: np.ndarray, y: int, x: int) -> float:
    """Return the score, without its bias, of the window at (y, x) within the patch."""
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
    stars: StarModels, part: int, tiles: np.ndarray, k: int, y: int, x: int
) -> tuple[int, int]:
    """Return the x and y, from its first placement, where `score_window` put the k-th part."""
    best = largest_lane(_best_by_column(stars.costs, part, tiles, k, y, x))
    for i in range(SHIFTS):
        for j in range(SHIFTS):
            if peek(tiles, (k, 2 * y + j, 2 * x + i)) - peek(stars.costs, (part, j, i)) == best:
                return i, j
    return 0, 0
