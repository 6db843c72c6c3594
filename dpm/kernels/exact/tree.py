"""Dynamic programming over a tree of parts, each of which has several types.

Scores are (rows, parts · types or more, columns rounded up to LANES): type t of part p is map
p · types + t. A part comes after its parent.
"""

from typing import NamedTuple

import numpy as np

from dpm.kernels.exact.deformation import MAX_SHIFT, SHIFTS
from dpm.kernels.jit import kernel, leaf
from dpm.kernels.layout import transpose
from dpm.kernels.simd.vector import (
    LANES,
    best_difference,
    load,
    load_along,
    maximum,
    peek,
    splat,
    store,
)

OPEN = -(2**30)
"""In a placement, a type or a position that is still to be found."""


class Tree(NamedTuple):
    """P parts of T types."""

    parents: np.ndarray
    """(P,). The root's is not read."""
    anchors: np.ndarray
    """(P, T, 2): x and y of a part at rest, in cells from its parent."""
    costs: np.ndarray
    """(P, T, 2, SHIFTS, LANES): of lying -MAX_SHIFT..MAX_SHIFT from there in x and y, repeated."""
    pairs: np.ndarray
    """(P, T, T): the score of a part's type together with its parent's."""


@kernel
def by_rows(responses: np.ndarray, top: int, left: int, columns: int, scores: np.ndarray) -> None:
    """Turn a correlator's planes from (top, left) into scores. Past `columns` they are -inf."""
    for plane in range(len(responses)):
        for y in range(len(scores)):
            maps = scores[y, plane * LANES : (plane + 1) * LANES]
            transpose(responses[plane, top + y, left : left + scores.shape[2]], maps)
            maps[:, columns:] = -np.inf


@kernel
def pass_up(tree: Tree, scores: np.ndarray) -> None:
    """To each part's scores add, from the leaves up, the best that its children can do."""
    (rows, _, columns), (parts, types, _) = scores.shape, tree.anchors.shape
    margin = np.abs(tree.anchors).max() + MAX_SHIFT
    child = np.full((rows, columns + 2 * margin), -np.inf, np.float32)
    half = np.full((rows + 2 * margin, columns), -np.inf, np.float32)
    spread = np.empty((rows, types, columns), np.float32)
    for part in range(parts - 1, 0, -1):
        for kind in range(types):
            left = margin + tree.anchors[part, kind, 0] - MAX_SHIFT
            top = margin + tree.anchors[part, kind, 1] - MAX_SHIFT
            for y in range(rows):
                for x in range(0, columns, LANES):
                    store(child, (y, margin + x), load(scores, (y, part * types + kind, x), LANES))
            across = load_along(tree.costs, (part, kind, 0, 0, 0), 3, SHIFTS)
            for y in range(rows):
                for x in range(0, columns, LANES):
                    reach = load_along(child, (y, left + x), 1, SHIFTS)
                    store(half, (margin + y, x), best_difference(reach, across))
            down = load_along(tree.costs, (part, kind, 1, 0, 0), 3, SHIFTS)
            for y in range(rows):
                for x in range(0, columns, LANES):
                    reach = load_along(half, (top + y, x), 0, SHIFTS)
                    store(spread, (y, kind, x), best_difference(reach, down))
        _add_best_types(spread, tree.pairs[part], scores, tree.parents[part] * types)


@leaf
def _add_best_types(spread: np.ndarray, pairs: np.ndarray, scores: np.ndarray, first: int) -> None:
    rows, types, columns = spread.shape
    for y in range(rows):
        for theirs in range(types):
            for x in range(0, columns, LANES):
                best = splat(-np.inf, LANES)
                for own in range(types):
                    best = maximum(
                        best, load(spread, (y, own, x), LANES) + peek(pairs, (own, theirs))
                    )
                at = (y, first + theirs, x)
                store(scores, at, load(scores, at, LANES) + best)


@kernel
def trace_down(
    tree: Tree, scores: np.ndarray, placements: np.ndarray, regret: np.ndarray, most_regret: float
) -> None:
    """After `pass_up`, place the parts whose position is OPEN in (n, P, 3) of x, y and type.

    A part whose type is given keeps it. What that loses is added to `regret`, (n,). A pose is
    abandoned once that exceeds `most_regret`.
    """
    (rows, _, columns), (parts, types, _) = scores.shape, tree.anchors.shape
    for n in range(len(placements)):
        for part in range(1, parts):
            if placements[n, part, 0] != OPEN or regret[n] > most_regret:
                continue
            parent, wanted = placements[n, tree.parents[part]], placements[n, part, 2]
            best = chosen = np.float32(-np.inf)
            placements[n, part, 0], placements[n, part, 1] = parent[0], parent[1]
            placements[n, part, 2] = max(wanted, 0)
            for kind in range(types):
                left = parent[0] + tree.anchors[part, kind, 0] - MAX_SHIFT
                top = parent[1] + tree.anchors[part, kind, 1] - MAX_SHIFT
                for y in range(max(top, 0), min(top + SHIFTS, rows)):
                    rest = tree.pairs[part, kind, parent[2]] - tree.costs[part, kind, 1, y - top, 0]
                    for x in range(max(left, 0), min(left + SHIFTS, columns)):
                        score = peek(scores, (y, part * types + kind, x)) + rest
                        score -= peek(tree.costs, (part, kind, 0, x - left, 0))
                        best = max(best, score)
                        if score > chosen and (wanted < 0 or wanted == kind):
                            chosen = score
                            placements[n, part, 0], placements[n, part, 1] = x, y
                            placements[n, part, 2] = kind
            regret[n] += best - chosen if chosen > -np.inf else np.inf
