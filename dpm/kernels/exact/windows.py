"""Summing the filters' maps into each window's score, and listing the windows worth keeping.

Scores are at least (components, rows, columns + LANES), since whole vectors overrun a row's end.
`limits` is (components, 4): the top, bottom, left and right, half-open, of the entries in which
each component has a score.
"""

import numpy as np

from dpm.kernels.jit import kernel
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import (
    LANES,
    ending_in,
    load,
    load_along,
    peek,
    splat,
    store,
    store_along,
    transposed,
)


@kernel
def start_scores(bias: np.ndarray, limits: np.ndarray, scores: np.ndarray) -> None:
    """Set each component's scores to its bias."""
    for c in range(len(limits)):
        for y in range(limits[c, 0], limits[c, 1]):
            for x in range(limits[c, 2], limits[c, 3], LANES):
                store(scores, (c, y, x), splat(peek(bias, (c,)), LANES))


@kernel
def add_maps(
    maps: np.ndarray,
    extent: Rect,
    reads: Rect,
    offsets: np.ndarray,
    windows: Rect,
    limits: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to each window's score at (y, x) the map of each of its filters at (y + dy, x + dx).

    `maps` is (planes, rows, columns, LANES) and covers `extent`. It is valid within `reads`, which
    must be at least LANES wide. `offsets` is (filters, 3): each filter's component, dx and dy.
    `scores` starts at the corner of `windows`.
    """
    maps = ending_in(maps, (LANES,))
    lines = np.zeros((LANES, maps.shape[2] + LANES), np.float32)
    for first in range(0, len(offsets), LANES):
        for row in range(reads.top, reads.bottom):
            for next_x in range(reads.left, reads.right, LANES):
                x = min(next_x, reads.right - LANES) - extent.left
                block = load_along(maps, (first // LANES, row - extent.top, x, 0), 2, LANES)
                store_along(lines, (0, x), 0, transposed(block))
            for f in range(first, min(first + LANES, len(offsets))):
                c, dx, dy = peek(offsets, (f, 0)), peek(offsets, (f, 1)), peek(offsets, (f, 2))
                y, shift = row - dy - windows.top, dx + windows.left - extent.left
                if peek(limits, (c, 0)) <= y < peek(limits, (c, 1)):
                    for x in range(peek(limits, (c, 2)), peek(limits, (c, 3)), LANES):
                        term = load(lines, (f - first, x + shift), LANES)
                        store(scores, (c, y, x), load(scores, (c, y, x), LANES) + term)


@kernel
def interleave(
    scores: np.ndarray,
    windows: Rect,
    limits: np.ndarray,
    sources: np.ndarray,
    wanted: Rect,
    maps: np.ndarray,
    extent: Rect,
) -> None:
    """Make scores into maps again, which `spread` can take: map i gets component `sources[i]`.

    `scores` starts at the corner of `windows`. `maps` is (planes, rows, columns, LANES), covers
    `extent` and is written within `wanted`, which must be at least LANES wide. A map is −inf where
    its component has no score, and everywhere if its source is negative.
    """
    maps, nothing = ending_in(maps, (LANES,)), splat(-np.inf, LANES)
    width, shift = wanted.right - wanted.left, wanted.left - windows.left
    lines = np.empty((LANES, width + LANES), np.float32)
    for first in range(0, len(sources), LANES):
        for row in range(wanted.top, wanted.bottom):
            y = row - windows.top
            for lane in range(LANES):
                c = peek(sources, (first + lane,)) if first + lane < len(sources) else -1
                start = stop = 0
                if c >= 0 and peek(limits, (c, 0)) <= y < peek(limits, (c, 1)):
                    start = min(max(peek(limits, (c, 2)) - shift, 0), width)
                    stop = min(max(peek(limits, (c, 3)) - shift, start), width)
                for x in range(0, start, LANES):
                    store(lines, (lane, x), nothing)
                for x in range(start, stop, LANES):
                    store(lines, (lane, x), load(scores, (c, y, x + shift), LANES))
                for x in range(stop, width, LANES):
                    store(lines, (lane, x), nothing)
            for next_x in range(0, width, LANES):
                x = min(next_x, width - LANES)
                corner = (first // LANES, row - extent.top, x + wanted.left - extent.left, 0)
                store_along(maps, corner, 2, transposed(load_along(lines, (0, x), 0, LANES)))


@kernel
def best_windows(
    scores: np.ndarray,
    windows: Rect,
    limits: np.ndarray,
    threshold: float,
    roots: np.ndarray,
    best: np.ndarray,
) -> int:
    """List each position whose best component, the first on ties, scores above `threshold`.

    The component, x and y go to a row of `roots`, and the score to `best`. The number of rows is
    returned.
    """
    components = len(limits) if threshold < np.inf else 0
    count = 0
    for c in range(components):
        for y in range(limits[c, 0], limits[c, 1]):
            for x in range(limits[c, 2], limits[c, 3]):
                score = peek(scores, (c, y, x))
                if not score > threshold:
                    continue
                beaten = False
                for rival in range(components):
                    top, bottom = peek(limits, (rival, 0)), peek(limits, (rival, 1))
                    left, right = peek(limits, (rival, 2)), peek(limits, (rival, 3))
                    if top <= y < bottom and left <= x < right:
                        other = peek(scores, (rival, y, x))
                        beaten |= other > score or (other == score and rival < c)
                if not beaten:
                    roots[count, 0], best[count] = c, score
                    roots[count, 1], roots[count, 2] = x + windows.left, y + windows.top
                    count += 1
    return count
