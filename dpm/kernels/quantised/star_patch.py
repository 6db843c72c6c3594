"""Scoring a star model in 8 bits: one window approximately, or a patch of windows in full.

A patch has PATCH by PATCH neighbouring windows, and patches lie on a grid from the corner of their
block. The parts' responses are computed in squares of SQUARE placements a side, and kept. So a
patch beside a scored one costs a third as much as the first. A window's y and x are those of its
root's top-left cell.
"""

import math
from typing import NamedTuple

import numpy as np

from dpm.kernels.exact.deformation import MAX_SHIFT, TAPS, best_placement, spread
from dpm.kernels.jit import leaf, subroutine
from dpm.kernels.quantised.cells import ByteCells
from dpm.kernels.quantised.correlation import ByteFilters, respond
from dpm.kernels.rect import Rect
from dpm.kernels.simd.byte_vector import TILE_COLUMNS, TILE_ROWS
from dpm.kernels.simd.vector import LANES, peek

PATCH = 2
SQUARE = 2 * PATCH
REACH = (TAPS + 2 * (PATCH - 1)) // SQUARE
"""The parts of a patch's windows are placed within this many squares along each axis."""
NEAR = Rect(0, 8, 1, 7)
"""The approximate score tries these placements, counted from the furthest up and left."""
# Numba would compile `respond` once more for a literal 0.
_FIRST_PLANE = np.intp(0)


class StarModels(NamedTuple):
    """M models, with their C components and P parts each numbered in one sequence."""

    first_component: np.ndarray
    """(M + 1,): model m has the components from first_component[m] to first_component[m + 1]."""
    first_part: np.ndarray
    """(C + 1,): component c has the parts from first_part[c] to first_part[c + 1]."""
    rigid: ByteFilters
    """Each component has one filter on the projected cells that estimates its whole score."""
    roots: ByteFilters
    parts: ByteFilters
    """Each is displaced to its top-left placement, for a root at the corner of its level."""
    bias: np.ndarray
    """(C, 2): each component's bias at the finest octave, and at the others."""
    costs: np.ndarray
    """(C · planes, 2, TAPS, LANES): the `shift_costs` of each component, from a new plane on."""
    most_components: int
    most_parts: int


class Levels(NamedTuple):
    """The cells of one scale."""

    projected: ByteCells
    """The roots' level, with fewer channels."""
    root_cells: ByteCells
    part_cells: ByteCells


class BlockMemory(NamedTuple):
    """Room for one model's search of a block. A component's parts fill the lanes of some planes."""

    maps: np.ndarray
    """(components, rows, columns, 1): the scores of the block's windows."""
    responses: np.ndarray
    """(components · planes, rows, columns, LANES): the parts' responses, where they were needed."""
    known: np.ndarray
    """(components, rows, columns): whether each square of `responses` is computed."""
    near: np.ndarray
    """(planes, TAPS, TAPS, LANES): the responses for an approximate score, amid minus infinity."""
    half: np.ndarray
    spread: np.ndarray
    """(planes, PATCH, PATCH, LANES): the parts' best scores. `half` is on the way to them."""
    scores: np.ndarray
    """(1, TILE_ROWS, TILE_COLUMNS, 1): the scores of the latest patch, without their bias."""
    window: np.ndarray
    """The latest placed window's component, and the x and y of its root and of each part."""


@subroutine
def _shapes(stars: StarModels, block: Rect) -> tuple[tuple, tuple]:
    """Give the shapes of `BlockMemory.responses` and `BlockMemory.maps`."""
    rows, columns, count = block.bottom - block.top, block.right - block.left, stars.most_components
    down, across = SQUARE * (rows // PATCH + REACH), SQUARE * (columns // PATCH + REACH)
    responses = count * len(stars.costs) // len(stars.bias), down, across, LANES
    return responses, (count, rows + TILE_ROWS, columns + TILE_COLUMNS, 1)


def room_needed(stars: StarModels, block: Rect) -> int:
    """Count the floats that the large arrays of a `BlockMemory` take."""
    return sum(map(math.prod, _shapes.py_func(stars, block)))


@subroutine
def divided(room: np.ndarray, stars: StarModels, block: Rect) -> BlockMemory:
    """Cut the large arrays out of `room`, and allocate the small ones."""
    responses, maps = _shapes(stars, block)
    cut, planes = responses[0] * responses[1] * responses[2] * LANES, responses[0] // maps[0]
    return BlockMemory(
        room[cut : cut + maps[0] * maps[1] * maps[2]].reshape(maps),
        room[:cut].reshape(responses),
        np.empty((maps[0], responses[1] // SQUARE, responses[2] // SQUARE), np.bool_),
        np.full((planes, TAPS, TAPS, LANES), -np.inf, np.float32),
        np.empty((REACH * SQUARE, PATCH, LANES), np.float32),
        np.empty((planes, PATCH, PATCH, LANES), np.float32),
        np.empty((1, TILE_ROWS, TILE_COLUMNS, 1), np.float32),
        np.zeros(3 + 2 * stars.most_parts, np.int64),
    )


@leaf
def forget(memory: BlockMemory) -> None:
    """Mark every window as unscored, by NaN, and every square as unknown."""
    memory.maps.fill(np.nan)
    memory.known.fill(False)


@leaf
def approximate_score(
    stars: StarModels, component: int, levels: Levels, y: int, x: int, memory: BlockMemory
) -> float:
    """Return a window's score without its bias, if its parts stay `NEAR` their anchors."""
    first, stop = stars.first_part[component], stars.first_part[component + 1]
    respond(
        levels.part_cells, stars.parts, first, stop, 2 * y, 2 * x, NEAR, memory.near, _FIRST_PLANE
    )
    _add_up(stars, component, levels, y, x, memory.near, Rect(0, 1, 0, 1), memory)
    return memory.scores[0, 0, 0, 0]


@leaf
def score_patch(
    stars: StarModels,
    first: int,
    c: int,
    levels: Levels,
    block: Rect,
    row: int,
    column: int,
    memory: BlockMemory,
) -> int:
    """Fill `memory.scores` for the patch at (row, column) of the block, and count the new squares.

    The component is number `c` of the model whose components start at `first`.
    """
    start, stop, count = stars.first_part[first + c], stars.first_part[first + c + 1], 0
    y, x, responses = block.top, block.left, memory.responses[c * len(memory.spread) :]
    for j in range(row // PATCH, row // PATCH + REACH):
        for i in range(column // PATCH, column // PATCH + REACH):
            if not memory.known[c, j, i]:
                square = Rect(j * SQUARE, (j + 1) * SQUARE, i * SQUARE, (i + 1) * SQUARE)
                respond(
                    levels.part_cells,
                    stars.parts,
                    start,
                    stop,
                    2 * y,
                    2 * x,
                    square,
                    responses,
                    _FIRST_PLANE,
                )
                memory.known[c, j, i], count = True, count + 1
    patch = Rect(row, row + PATCH, column, column + PATCH)
    _add_up(stars, first + c, levels, y + row, x + column, responses, patch, memory)
    return count


@leaf
def _add_up(
    stars: StarModels,
    component: int,
    levels: Levels,
    y: int,
    x: int,
    responses: np.ndarray,
    windows: Rect,
    memory: BlockMemory,
) -> None:
    """Score some windows from (y, x) on, whose parts read `responses` from twice `windows` on."""
    scores, planes, corner = memory.scores, len(memory.spread), Rect(0, 1, 0, 1)
    respond(
        levels.root_cells, stars.roots, component, component + 1, y, x, corner, scores, _FIRST_PLANE
    )
    costs, extent = stars.costs[component * planes :][:planes], Rect(-MAX_SHIFT, 0, -MAX_SHIFT, 0)
    spread(responses, extent, costs, windows, memory.half, memory.spread)
    for j in range(windows.bottom - windows.top):
        for i in range(windows.right - windows.left):
            score = scores[0, j, i, 0]
            for k in range(stars.first_part[component + 1] - stars.first_part[component]):
                score += peek(memory.spread, (k // LANES, j, i, k % LANES))
            scores[0, j, i, 0] = score


@leaf
def place_parts(
    stars: StarModels, first: int, c: int, block: Rect, row: int, column: int, memory: BlockMemory
) -> None:
    """Fill `memory.window` for a window that `score_patch` has scored."""
    window, planes, start = memory.window, len(memory.spread), stars.first_part[first + c]
    window[0], window[1], window[2] = first + c, block.left + column, block.top + row
    costs, extent = stars.costs[first * planes :], Rect(2 * block.top, 0, 2 * block.left, 0)
    for k in range(stars.first_part[first + c + 1] - start):
        index = c * planes * LANES + k
        _, x, y = best_placement(
            memory.responses, extent, costs, index, 2 * window[1], 2 * window[2]
        )
        window[3 + 2 * k] = x + stars.parts.places[start + k, 2]
        window[4 + 2 * k] = y + stars.parts.places[start + k, 3]
