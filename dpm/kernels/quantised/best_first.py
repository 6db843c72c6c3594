"""Searching one block of a level for star models, the most promising windows first.

A rigid filter estimates every window's score, and its highest peaks get a glance. The best of
those have their patch scored in full, and from each patch the search spreads over its best edges.

Both queues are heaps of minus the promise, component, row and column, counted within the block.
"""

import heapq
from typing import NamedTuple

import numpy as np

from dpm.kernels.jit import kernel, leaf, subroutine
from dpm.kernels.quantised.correlation import TILE, respond
from dpm.kernels.quantised.star_patch import (
    PATCH,
    Levels,
    Stars,
    glance,
    place_part,
    respond_to_patch,
    score_window,
)
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import peek

# The estimate of clutter is often this much above its score.
_OPTIMISM = 0.4


class Effort(NamedTuple):
    """How far a model's search goes."""

    glances: float
    """Their number, over the cube root of the number of windows: large objects have few."""
    patches: float
    """Their number for each glance or seed."""
    certain: float
    """Whatever promises more than this is looked at, even beyond those numbers."""
    hopeless: float
    """Whatever promises less is not."""


class Room(NamedTuple):
    """Room for the results, and for one model's scores."""

    maps: np.ndarray
    """(most components, block rows + TILE, block columns + TILE)."""
    cells: np.ndarray
    """(n, 3 + 2 · most parts): a component, then x and y of its root and of each part."""
    scores: np.ndarray
    """(n,)."""


@kernel
def search_best_first(
    stars: Stars,
    models: np.ndarray,
    octave: int,
    thresholds: np.ndarray,
    levels: Levels,
    level: Rect,
    block: Rect,
    seeds: np.ndarray,
    effort: Effort,
    found: Room,
) -> tuple[int, int]:
    """List the best component at each position that was scored above its model's threshold.

    If there are `seeds`, (k, 3) of component, x, y, they take the place of the estimates' peaks.
    Returns how many of `models` were searched, and how many rows they gave. That is fewer than
    all if `found` might not hold another one's.
    """
    maps, count = found.maps, 0
    limits = np.empty((len(maps), 4), np.int64)
    for turn in range(len(models)):
        first, stop = stars.first_component[models[turn]], stars.first_component[models[turn] + 1]
        windows = _limit(stars.roots.shapes[first:stop], level, block, limits)
        if count + windows > len(found.scores):
            return turn, count
        queue = [
            (-np.inf, seeds[i, 0] - first, seeds[i, 2] - block.top, seeds[i, 1] - block.left)
            for i in range(len(seeds))
            if first <= seeds[i, 0] < stop
        ]
        # Estimates do not compare across components, so each gets an equal share of the glances.
        glances = effort.glances * np.cbrt(windows) / (stop - first)
        for c in range(stop - first):
            if not len(seeds):
                bias, peaks = stars.bias[first + c, octave], queue[:0]
                _estimate(stars, first + c, levels, block, limits[c], maps, c)
                _list_peaks(maps, c, limits[c], bias, effort.hopeless, peaks)
                heapq.heapify(peaks)
                enough = len(queue) + glances
                while _goes_on(peaks, enough - len(queue), effort, _OPTIMISM):
                    _, _, row, column = heapq.heappop(peaks)
                    score = glance(stars, first + c, levels, row + block.top, column + block.left)
                    queue.append((-np.float64(score + bias), c, row, column))
            maps[c] = np.nan

        heapq.heapify(queue)
        budget, start = effort.patches * len(queue), count
        while _goes_on(queue, budget, effort, 0.0):
            _, c, row, column = heapq.heappop(queue)
            top, bottom, left, right = limits[c, 0], limits[c, 1], limits[c, 2], limits[c, 3]
            if top <= row < bottom and left <= column < right and np.isnan(maps[c, row, column]):
                budget -= 1
                y, x = row - (row - top) % PATCH, column - (column - left) % PATCH
                patch = Rect(y, min(y + PATCH, bottom), x, min(x + PATCH, right))
                threshold = thresholds[models[turn]]
                count = _score(
                    stars, first, c, octave, threshold, levels, block, patch, found, count
                )
                _spread(maps, c, patch, effort.hopeless, queue)
        count = _drop_beaten(found, first, stop, block, start, count)
    return len(models), count


@subroutine
def _goes_on(queue: list, budget: float, effort: Effort, optimism: float) -> bool:
    least = effort.hopeless if budget > 0 else effort.certain + optimism
    return len(queue) > 0 and -queue[0][0] > least


@leaf
def _limit(shapes: np.ndarray, level: Rect, block: Rect, limits: np.ndarray) -> int:
    """Where in the block each root is half inside the level, as a `Rect`. Returns their area."""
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
def _estimate(
    stars: Stars,
    component: int,
    levels: Levels,
    block: Rect,
    limits: np.ndarray,
    maps: np.ndarray,
    c: int,
) -> None:
    for y in range(limits[0], limits[1], TILE):
        for x in range(limits[2], limits[3], TILE):
            top, left = y + block.top, x + block.left
            respond(levels.root_cells, stars.estimates, component, top, left, maps, c, y, x)


@subroutine
def _list_peaks(
    maps: np.ndarray, c: int, limits: np.ndarray, bias: float, least: float, peaks: list
) -> None:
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
def _score(
    stars: Stars,
    first: int,
    c: int,
    octave: int,
    threshold: float,
    levels: Levels,
    block: Rect,
    patch: Rect,
    found: Room,
    count: int,
) -> int:
    """Map a patch's scores, and list from row `count` on those that pass. Returns the next row."""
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
                scores[count], cells[count, 0], cells[count, 1], cells[count, 2] = (
                    score,
                    component,
                    x,
                    y,
                )
                for k in range(stars.first_part[component + 1] - stars.first_part[component]):
                    part = stars.first_part[component] + k
                    across, down = place_part(stars, part, levels.responses, k, j, i)
                    cells[count, 3 + 2 * k] = 2 * x + stars.reach[part, 0] + across
                    cells[count, 4 + 2 * k] = 2 * y + stars.reach[part, 1] + down
                count += 1
    return count


@subroutine
def _spread(maps: np.ndarray, c: int, patch: Rect, least: float, queue: list) -> None:
    """The windows just beyond a patch promise as much as those just within it."""
    for y in range(patch.top - 1, patch.bottom + 1):
        for x in range(patch.left - 1, patch.right + 1):
            row = min(max(y, patch.top), patch.bottom - 1)
            column = min(max(x, patch.left), patch.right - 1)
            if (row != y) != (column != x) and maps[c, row, column] > least:
                heapq.heappush(queue, (-np.float64(maps[c, row, column]), c, y, x))


@leaf
def _drop_beaten(found: Room, first: int, stop: int, block: Rect, start: int, count: int) -> int:
    """Close up the rows from `start` that no other component beats. Returns their new end."""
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
