"""Best-first search of one block of a level, for star models in 8 bits.

1. A rigid filter estimates the score of every window.
2. The highest peaks of those estimates get an approximate score, with parts that move.
3. The patches around the best of those are scored in full. Each patch then queues the windows just
   outside it, by the scores of their neighbours inside, so the search climbs towards maxima.

Both queues are heaps of (-expected score, component, row, column), counted within the block.
"""

import heapq
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf, subroutine
from dpm.kernels.quantised.correlation import respond
from dpm.kernels.quantised.star_patch import (
    PATCH,
    Levels,
    StarModels,
    approximate_score,
    divided,
    forget,
    place_parts,
    score_patch,
)
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import peek

# On clutter, the rigid filter often scores this much more than the whole model does.
_RIGID_EXCESS = 0.5
# A window is expected to score this much less than a neighbour that has been scored.
_DROP = 0.1


class Effort(NamedTuple):
    """The budget of one model's search of one block."""

    peaks: float
    """The number of peaks that get an approximate score, per cube root of the number of windows.

    The cube root gives coarse levels, which have few windows, more than their proportional share.
    """
    squares: float
    """The number of squares of responses that patches may compute, for each such peak or seed."""
    always_above: float
    """A window that is expected to score more than this is examined, whatever the budget."""
    never_below: float
    """A window that is expected to score no more than this is never examined."""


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
    room: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """List the best component at each position that was scored above its model's threshold.

    `models` holds the indices of the models to search for, and `octave` chooses their bias. `level`
    is the extent of the roots' level, and `block` holds the root positions to search. `seeds` is
    (k, 3): the component, x and y of windows to start from. If there are any, they replace steps 1
    and 2. `room` is working memory, of the length that `room_needed` gives.

    The result is the n windows' scores, and an (n, 3 + 2 · most parts) table of each one's
    component, and the x and y of its root and of each part.
    """
    memory, scores, table = divided(room, stars, block), [np.float32(0)][:0], [0][:0]
    maps, limits = memory.maps, np.empty((stars.most_components, 4), np.int64)
    for model in models:
        first, stop = stars.first_component[model], stars.first_component[model + 1]
        windows = _find_limits(stars.roots.places[first:stop], level, block, limits)
        queue = [
            (-np.inf, seeds[i, 0] - first, seeds[i, 2] - block.top, seeds[i, 1] - block.left)
            for i in range(len(seeds))
            if first <= seeds[i, 0] < stop
        ]
        # Rigid scores are not comparable across components, so each gets an equal share of peaks.
        share = effort.peaks * np.cbrt(windows) / (stop - first)
        for c in range(0 if len(seeds) else stop - first):
            own, peaks, enough = first + c, queue[:0], len(queue) + share
            area, bias = _area(limits, c), stars.bias[own, octave]
            y, x = block.top, block.left
            respond(levels.projected, stars.rigid, own, own + 1, y, x, area, maps, c)
            _list_peaks(maps, c, area, bias, effort.never_below, peaks)
            heapq.heapify(peaks)
            while _should_continue(peaks, enough - len(queue), effort, _RIGID_EXCESS):
                _, _, row, column = heapq.heappop(peaks)
                score = approximate_score(stars, own, levels, y + row, x + column, memory)
                queue.append((-np.float64(score + bias), c, row, column))
        if not len(queue):
            continue

        heapq.heapify(queue)
        budget, passed = effort.squares * len(queue), [(0, 0, 0)][:0]
        forget(memory)
        while _should_continue(queue, budget, effort, 0.0):
            _, c, row, column = heapq.heappop(queue)
            top, bottom, left, right = _area(limits, c)
            inside = top <= row < bottom and left <= column < right
            if not (inside and np.isnan(maps[c, row, column, 0])):
                continue
            row, column = row - row % PATCH, column - column % PATCH
            budget -= score_patch(stars, first, c, levels, block, row, column, memory)
            for y in range(max(row, top), min(row + PATCH, bottom)):
                for x in range(max(column, left), min(column + PATCH, right)):
                    score = memory.scores[0, y - row, x - column, 0] + stars.bias[first + c, octave]
                    maps[c, y, x, 0], cost = score, _DROP - np.float64(score)
                    if score > thresholds[model]:
                        passed.append((c, y, x))
                    if -cost > effort.never_below:  # Two of its neighbours are outside the patch.
                        heapq.heappush(queue, (cost, c, y + (1 if y > row else -1), x))
                        heapq.heappush(queue, (cost, c, y, x + (1 if x > column else -1)))

        for c, y, x in passed:
            if _is_best(maps, stop - first, c, y, x):
                scores.append(maps[c, y, x, 0])
                place_parts(stars, first, c, block, y, x, memory)
                for value in memory.window:
                    table.append(value)
    return np.array(scores), np.array(table, np.int32).reshape(len(scores), len(memory.window))


@leaf
def _area(limits: np.ndarray, c: int) -> Rect:
    return Rect(limits[c, 0], limits[c, 1], limits[c, 2], limits[c, 3])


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


@subroutine
def _list_peaks(
    maps: np.ndarray, c: int, area: Rect, bias: float, least: float, peaks: list
) -> None:
    """Append the windows that score above `least`, and no less than their four neighbours."""
    top, bottom, left, right = area
    for y in range(top, bottom):
        above, below = max(y - 1, top), min(y + 1, bottom - 1)
        for x in range(left, right):
            value, before, after = peek(maps, (c, y, x, 0)), max(x - 1, left), min(x + 1, right - 1)
            across = max(peek(maps, (c, y, before, 0)), peek(maps, (c, y, after, 0)))
            down = max(peek(maps, (c, above, x, 0)), peek(maps, (c, below, x, 0)))
            if (value >= max(across, down)) & (value > least - bias):
                peaks.append((-np.float64(value + bias), c, y, x))


@leaf
def _is_best(maps: np.ndarray, components: int, c: int, y: int, x: int) -> bool:
    """Say whether no other component beats this one at a position. The first one wins a tie."""
    for rival in range(components):
        own, other = maps[c, y, x, 0], maps[rival, y, x, 0]
        if other > own or (other == own and rival < c):
            return False
    return True
