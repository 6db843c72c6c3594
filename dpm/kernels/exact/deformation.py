"""The bounded distance transform that lets parts move, and the placements that it chooses.

A placement is the cell of the parts' level on which a part's top-left cell lies. Roots read the
transform only at every second cell, so only those are computed, and they form the spread map. A
part's anchor may be odd, so each position of that map looks at one placement more than a part can
reach, and the part's own costs rule out the one that is too far. A grammar's slots move on their
own level, and so get the transform at every cell.
"""

from typing import Any

import numpy as np

from dpm.kernels.jit import kernel, leaf
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import LANES, best_difference, ending_in, load_along, peek, pick, store

MAX_SHIFT = 4
"""A part moves at most this many cells each way, as in voc-release5."""
SHIFTS = 2 * MAX_SHIFT + 1
TAPS = SHIFTS + 1


def placement_costs(deformation: np.ndarray, count: int, anchor: Any = MAX_SHIFT) -> np.ndarray:
    """Tabulate the deformation cost of `count` placements in a row, as (parts, 2, count).

    The middle axis is x, then y. `deformation` is (parts, 4): the weights of dx², dx, dy² and dy,
    where d is the anchor minus the placement, in cells. `anchor` is the index of the placement at
    rest. A placement that is out of reach costs infinity.
    """
    shift = anchor - np.arange(count)
    costs = deformation[:, ::2, None] * shift**2 + deformation[:, 1::2, None] * shift
    return np.where(abs(shift) <= MAX_SHIFT, costs, np.inf).astype(np.float32)


def shift_costs(deformation: np.ndarray, odd: np.ndarray) -> np.ndarray:
    """Tabulate the deformation costs for `spread`, as (planes, 2, TAPS, LANES): x first, then y.

    `odd` is (parts, 2), the parity of each anchor's x and y.
    """
    costs = placement_costs(deformation, TAPS, MAX_SHIFT + odd[:, :, None])
    costs = np.pad(costs, [(0, -len(costs) % LANES), (0, 0), (0, 0)])
    return np.ascontiguousarray(np.moveaxis(costs.reshape(-1, LANES, 2, TAPS), 1, 3))


@kernel
def spread(
    responses: np.ndarray,
    extent: Rect,
    costs: np.ndarray,
    wanted: Rect,
    half: np.ndarray,
    out: np.ndarray,
    stride: int = 2,
) -> None:
    """Write, for each place of `wanted`, the best response less its cost around `stride` times it.

    `responses` and `out` are (planes, rows, columns, LANES). The former covers the placements in
    `extent`, and the latter starts at the corner of `wanted`. `half` holds the result of the
    horizontal pass, and must be at least (stride · (rows - 1) + TAPS, columns, LANES).
    """
    responses, half = ending_in(responses, (LANES,)), ending_in(half, (LANES,))
    out = ending_in(out, (LANES,))
    rows, columns = wanted.bottom - wanted.top, wanted.right - wanted.left
    top = stride * wanted.top - MAX_SHIFT - extent.top
    left = stride * wanted.left - MAX_SHIFT - extent.left
    for plane in range(len(costs)):
        across = load_along(costs, (plane, 0, 0, 0), 2, TAPS)
        for y in range(stride * (rows - 1) + TAPS):
            for x in range(columns):
                reach = load_along(responses, (plane, top + y, left + stride * x, 0), 2, TAPS)
                store(half, (y, x, 0), best_difference(reach, across))
        down = load_along(costs, (plane, 1, 0, 0), 2, TAPS)
        for y in range(rows):
            for x in range(columns):
                reach = load_along(half, (stride * y, x, 0), 0, TAPS)
                store(out, (plane, y, x, 0), best_difference(reach, down))


@kernel
def place_parts(
    responses: np.ndarray,
    extent: Rect,
    costs: np.ndarray,
    offsets: np.ndarray,
    roots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Recover the placements that `spread` chose for the parts of n windows.

    `roots` is (n, 3): each window's component, x and y. `offsets` is (parts of all components, 3):
    a part's component, and the x and y from its root to its position in the spread map. `out`
    receives (n, parts, 2): x and y in the parts' level.
    """
    count, parts, _ = out.shape
    for n in range(count):
        for part in range(parts):
            index, x, y = roots[n, 0] * parts + part, roots[n, 1], roots[n, 2]
            x, y = place_part(responses, extent, costs, offsets, index, x, y)
            out[n, part, 0], out[n, part, 1] = x, y


@leaf
def place_part(
    responses: np.ndarray,
    extent: Rect,
    costs: np.ndarray,
    offsets: np.ndarray,
    index: int,
    x: int,
    y: int,
) -> tuple[int, int]:
    """Give the x and y of the part with this index, for a root at (x, y)."""
    left = 2 * (x + offsets[index, 1]) - MAX_SHIFT
    top = 2 * (y + offsets[index, 2]) - MAX_SHIFT
    return best_placement(responses, extent, costs, index, left, top)[1:]


@leaf
def best_placement(
    responses: np.ndarray, extent: Rect, costs: np.ndarray, index: int, x: int, y: int
) -> tuple[np.float32, int, int]:
    """Give the score, x and y of one map's best of the TAPS by TAPS placements from (x, y) on.

    Ties go to the smallest x, and then to the smallest y.
    """
    responses, costs = ending_in(responses, (LANES,)), ending_in(costs, (2, TAPS, LANES))
    plane, lane = divmod(index, LANES)
    top, left = y - extent.top, x - extent.left
    down = load_along(costs, (plane, 1, 0, 0), 2, TAPS)
    total, column, row = np.float32(-np.inf), 0, 0
    for i in range(TAPS):
        reach = load_along(responses, (plane, top, left + i, 0), 1, TAPS)
        score = pick(best_difference(reach, down), lane) - peek(costs, (plane, 0, i, lane))
        column, total = i if score > total else column, max(total, score)
    best = np.float32(-np.inf)
    for j in range(TAPS):
        score = peek(responses, (plane, top + j, left + column, lane))
        score -= peek(costs, (plane, 1, j, lane))
        row, best = j if score > best else row, max(best, score)
    return total, x + column, y + row
