"""Best-first search of one block of a level, for star models in 8 bits.

1. A rigid filter estimates the score of every window.
2. The highest peaks of those estimates get an approximate score, with parts that move.
3. The patches around the best of those are scored in full. Each patch then queues the windows just
   outside it, with the scores of their neighbours inside, so the search climbs towards maxima.

Both queues are heaps of (-expected score, component, row, column), counted within the block.
"""

import heapq
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf, subroutine
from dpm.kernels.quantised.correlation import TILE, respond
from dpm.kernels.quantised.star_patch import (
    PATCH,
    Levels,
    StarModels,
    approximate_score,
    place_part,
    respond_to_patch,
    score_window,
)
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import peek

# On clutter, the rigid filter often scores this much more than the whole model does.
_RIGID_EXCESS = 0.4


class Effort(NamedTuple):
    """The budget of one model's search of one block."""

    peaks: float
    """The number of peaks that get an approximate score, per cube root of the number of windows.

    The cube root gives coarse levels, which have few windows, more than their proportional share.
    """
    patches: float
    """The number of patches that are scored in full, for each such peak or each seed."""
    always_above: float
    """A window that is expected to score more than this is examined, whatever the budget."""
    never_below: float
    """A window that is expected to score no more than this is never examined."""


class Results(NamedTuple):
    """Memory for the windows that are found, and for one model's scores."""

    maps: np.ndarray
    """(most components, block rows + TILE, block columns + TILE): the scores of one model."""
    cells: np.ndarray
    """(n, 3 + 2 · most parts): a window's component, then the x and y of its root and each part."""
    scores: np.ndarray
    """(n,): each window's score."""


@kernel
def search_best_first(
    stars: StarModels,
    models: np.ndarray,
    octave: int,
    thresholds: np.ndarray,
    levels: Levels,
    level: Rect,
    block: Rect,
    seeds: np.ndarray,
    effort: Effort,
    found: Results,
) -> tuple[int, int]:
    """List the best component at each position that was scored above its model's threshold.

    `models` holds the indices of the models to search for, and `octave` chooses their bias. `level`
    is the extent of the roots' level, and `block` holds the root positions to search. `seeds` is
    (k, 3): the component, x and y of windows to start from. If there are any, they replace steps 1
    and 2.

    The result is the number of models that were searched, and the number of rows of `found` that
    they filled. The search stops early if `found` might not hold the next model's windows.
    """
    maps, count = found.maps, 0
    limits = np.empty((len(maps), 4), np.int64)
    for turn in range(len(models)):
        first, stop = stars.first_component[models[turn]], stars.first_component[models[turn] + 1]
        windows = _find_limits(stars.roots.shapes[first:stop], level, block, limits)
        if count + windows > len(found.scores):
            return turn, count
        queue = [
            (-np.inf, seeds[i, 0] - first, seeds[i, 2] - block.top, seeds[i, 1] - block.left)
            for i in range(len(seeds))
            if first <= seeds[i, 0] < stop
        ]
        # Rigid scores are not comparable across components, so each gets an equal share of peaks.
        share = effort.peaks * np.cbrt(windows) / (stop - first)
        for c in range(stop - first):
            if not len(seeds):
                bias, peaks = stars.bias[first + c, octave], queue[:0]
                _score_rigidly(stars, first + c, levels, block, limits[c], maps, c)
                _list_peaks(maps, c, limits[c], bias, effort.never_below, peaks)
                heapq.heapify(peaks)
                enough = len(queue) + share
                while _should_continue(peaks, enough - len(queue), effort, _RIGID_EXCESS):
                    _, _, row, column = heapq.heappop(peaks)
                    y, x = row + block.top, column + block.left
                    score = approximate_score(stars, first + c, levels, y, x)
                    queue.append((-np.float64(score + bias), c, row, column))
            maps[c] = np.nan

        heapq.heapify(queue)
        budget, start = effort.patches * len(queue), count
        while _should_continue(queue, budget, effort, 0.0):
            _, c, row, column = heapq.heappop(queue)
            top, bottom, left, right = limits[c, 0], limits[c, 1], limits[c, 2], limits[c, 3]
            if top <= row < bottom and left <= column < right and np.isnan(maps[c, row, column]):
                budget -= 1
                y, x = row - (row - top) % PATCH, column - (column - left) % PATCH
                patch = Rect(y, min(y + PATCH, bottom), x, min(x + PATCH, right))
                threshold = thresholds[models[turn]]
                count = _score_patch(
                    stars, first, c, octave, threshold, levels, block, patch, found, count
                )
                _queue_neighbours(maps, c, patch, effort.never_below, queue)
        count = _drop_beaten(found, first, stop, block, start, count)
    return len(models), count


@subroutine
def _should_continue(queue: list, budget: float, effort: Effort, excess: float) -> bool:
    """Say whether to take a queue's best window, whose estimate may be too high by `excess`."""
    least = effort.never_below if budget > 0 else effort.always_above + excess
    return len(queue) > 0 and -queue[0][0] > least


@leaf
def _find_limits(shapes: np.ndarray, level: Rect, block: Rect, limits: np.ndarray) -> int:
    """Write where in the block each root is at least half inside the level, along each axis.

    Each row of `limits` becomes a `Rect` from the block's corner. Their total area is returned.
    """
    area = 0
    for c in range(len(shapes)):
        up, back = shapes[c, 0] // 2, shapes[c, 1] // 2
        limits[c, 0] = top = max(-up - block.top, 0)
        limits[c, 1] = bottom = min(level.bottom - shapes[c, 0] + up + 1, block.bottom) - block.top
        limits[c, 2] = left = max(-back - block.left, 0)
        limits[c, 3] = right = min(level.right - shapes[c, 1] + back + 1, block.right) - block.left
        area += max(bottom - top, 0) * max(right - left, 0)
    return area


@leaf
def _score_rigidly(
    stars: StarModels,
    component: int,
    levels: Levels,
    block: Rect,
    limits: np.ndarray,
    maps: np.ndarray,
    c: int,
) -> None:
    """Write the responses of a component's rigid filter, within its limits, to maps[c]."""
    for y in range(limits[0], limits[1], TILE):
        for x in range(limits[2], limits[3], TILE):
            top, left = y + block.top, x + block.left
            respond(levels.root_cells, stars.rigid, component, top, left, maps, c, y, x)


@subroutine
def _list_peaks(
    maps: np.ndarray, c: int, limits: np.ndarray, bias: float, least: float, peaks: list
) -> None:
    """Append the windows that score above `least`, and no less than their four neighbours."""
    top, bottom, left, right = limits[0], limits[1], limits[2], limits[3]
    for y in range(top, bottom):
        above, below = max(y - 1, top), min(y + 1, bottom - 1)
        for x in range(left, right):
            value = peek(maps, (c, y, x))
            if value > least - bias:
                before, after = max(x - 1, left), min(x + 1, right - 1)
                across = max(peek(maps, (c, y, before)), peek(maps, (c, y, after)))
                down = max(peek(maps, (c, above, x)), peek(maps, (c, below, x)))
                if value >= max(across, down):
                    peaks.append((-np.float64(value + bias), c, y, x))


@leaf
def _score_patch(
    stars: StarModels,
    first: int,
    c: int,
    octave: int,
    threshold: float,
    levels: Levels,
    block: Rect,
    patch: Rect,
    found: Results,
    count: int,
) -> int:
    """Write a patch's scores to the map, and list the windows that pass from row `count` on.

    The next free row is returned.
    """
    component, (maps, cells, scores) = first + c, found
    respond_to_patch(stars, component, levels, patch.top + block.top, patch.left + block.left)
    for j in range(patch.bottom - patch.top):
        for i in range(patch.right - patch.left):
            score = (
                score_window(stars, component, levels.responses, j, i)
                + stars.bias[component, octave]
            )
            maps[c, patch.top + j, patch.left + i] = score
            if score > threshold:
                y, x = block.top + patch.top + j, block.left + patch.left + i
                scores[count], cells[count, 0] = score, component
                cells[count, 1], cells[count, 2] = x, y
                for k in range(stars.first_part[component + 1] - stars.first_part[component]):
                    part = stars.first_part[component] + k
                    across, down = place_part(stars, part, levels.responses, k, j, i)
                    cells[count, 3 + 2 * k] = 2 * x + stars.first_placement[part, 0] + across
                    cells[count, 4 + 2 * k] = 2 * y + stars.first_placement[part, 1] + down
                count += 1
    return count


@subroutine
def _queue_neighbours(maps: np.ndarray, c: int, patch: Rect, least: float, queue: list) -> None:
    """Queue each window that borders a patch, expecting the score of its neighbour in the patch."""
    for y in range(patch.top - 1, patch.bottom + 1):
        for x in range(patch.left - 1, patch.right + 1):
            row = min(max(y, patch.top), patch.bottom - 1)
            column = min(max(x, patch.left), patch.right - 1)
            if (row != y) != (column != x) and maps[c, row, column] > least:
                heapq.heappush(queue, (-np.float64(maps[c, row, column]), c, y, x))


@leaf
def _drop_beaten(found: Results, first: int, stop: int, block: Rect, start: int, count: int) -> int:
    """Remove the rows from `start` to `count` that another component beats, and return the end."""
    maps, cells, scores = found
    for row in range(start, count):
        own, y, x = cells[row, 0] - first, cells[row, 2] - block.top, cells[row, 1] - block.left
        beaten = False
        for rival in range(stop - first):
            other = maps[rival, y, x]
            beaten |= other > scores[row] or (other == scores[row] and rival < own)
        if not beaten:
            scores[start] = scores[row]
            for at in range(cells.shape[1]):
                cells[start, at] = cells[row, at]
            start += 1
    return start
