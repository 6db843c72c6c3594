"""From the filters' maps to each window's score, and on to the windows worth keeping.

Scores are (components, rows, columns + LANES): the spare columns take the overrun of whole
vectors. A component's `limits` are the top, bottom, left and right, half-open, of the
positions at which it has a score.
"""

import numpy as np

from dpm.kernels.jit import kernel
from dpm.kernels.vector import (
    LANES,
    ending_in,
    load,
    load_along,
    peek,
    store,
    store_along,
    transposed,
)


@kernel
def add_maps(
    maps: np.ndarray,
    top: int,
    left: int,
    offsets: np.ndarray,
    limits: np.ndarray,
    lines: np.ndarray,
    scores: np.ndarray,
) -> None:
    """scores[component, y, x] += filter f's map at (y + dy - top, x + dx - left), for every f.

    `maps` is (planes, rows, columns, LANES), with at least LANES columns. `offsets` is
    (filters, 3): component, dx, dy. `lines` is working memory: (LANES, columns + LANES).
    """
    maps = ending_in(maps, (LANES,))
    planes, rows, columns, _ = maps.shape
    for plane in range(planes):
        for row in range(rows):
            for next_x in range(0, columns, LANES):
                x = min(next_x, columns - LANES)
                block = load_along(maps, (plane, row, x, 0), 2, LANES)
                store_along(lines, (0, x), 0, transposed(block))
            for lane in range(min(LANES, len(offsets) - plane * LANES)):
                f = plane * LANES + lane
                c, dx, dy = peek(offsets, (f, 0)), peek(offsets, (f, 1)), peek(offsets, (f, 2))
                y = row + top - dy
                if peek(limits, (c, 0)) <= y < peek(limits, (c, 1)):
                    for x in range(peek(limits, (c, 2)), peek(limits, (c, 3)), LANES):
                        term = load(lines, (lane, x + dx - left), LANES)
                        store(scores, (c, y, x), load(scores, (c, y, x), LANES) + term)


@kernel
def best_windows(
    scores: np.ndarray, limits: np.ndarray, threshold: float, roots: np.ndarray, best: np.ndarray
) -> int:
    """List each position whose best component, the first on ties, scores above `threshold`.

    Rows of component, x, y go to `roots` and scores to `best`. Returns how many there are.
    """
    components = len(scores)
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
                    roots[count, 0], roots[count, 1], roots[count, 2] = c, x, y
                    best[count] = score
                    count += 1
    return count
