"""From the filters' maps to each window's score, and on to the windows worth keeping.

Scores are (components, rows, columns + LANES) or larger: the spare columns take the overrun of
whole vectors. A component's `limits` are the top, bottom, left and right, half-open, of the
positions at which it has a score.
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
    """To each window's score at (y, x), add each of its filters' maps at (y + dy, x + dx).

    `maps`, (planes, rows, columns, LANES), covers `extent`, and is valid within `reads`, which
    is LANES wide or more. `offsets` is (filters, 3): component, dx, dy. `scores` starts at the
    corner of `windows`.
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
def best_windows(
    scores: np.ndarray,
    windows: Rect,
    limits: np.ndarray,
    threshold: float,
    roots: np.ndarray,
    best: np.ndarray,
) -> int:
    """List each position whose best component, the first on ties, scores above `threshold`.

    Rows of component, x, y go to `roots` and scores to `best`. Returns how many there are.
    """
    components = len(limits)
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
                    roots[count, 0], roots[count, 1], roots[count, 2] = (
                        c,
                        x + windows.left,
                        y + windows.top,
                    )
                    best[count] = score
                    count += 1
    return count
