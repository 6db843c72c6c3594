"""Dynamic programming over a tree of parts, each of which has several types.

This is the inference of Yang and Ramanan (CVPR 2011). Scores are (rows, maps, columns), with the
columns rounded up to a multiple of LANES. Type t of part p has map p · types + t, and spare maps
may follow. Parts are numbered so that each comes after its parent.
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
"""In a placement, this marks a type or a position that is still to be found."""


class Tree(NamedTuple):
    """The structure and the springs of a model with P parts of T types."""

    parents: np.ndarray
    """(P,): the index of each part's parent. The root's entry is not read."""
    anchors: np.ndarray
    """(P, T, 2): the x and y of a part at rest, in cells from its parent."""
    costs: np.ndarray
    """(P, T, 2, SHIFTS, LANES): the cost of each shift from there in x and y, in every lane."""
    pairs: np.ndarray
    """(P, T, T): the co-occurrence score of a part's type, and then its parent's type."""


@kernel
def by_rows(responses: np.ndarray, top: int, left: int, columns: int, scores: np.ndarray) -> None:
    """Copy a correlator's responses, from (top, left) on, into the layout of `scores`.

    The scores from column `columns` on are set to minus infinity.
    """
    for plane in range(len(responses)):
        for y in range(len(scores)):
            maps = scores[y, plane * LANES : (plane + 1) * LANES]
            transpose(responses[plane, top + y, left : left + scores.shape[2]], maps)
            maps[:, columns:] = -np.inf


@kernel
def pass_up(tree: Tree, scores: np.ndarray) -> None:
    """Add to each part's scores the best scores of its children, from the leaves to the root."""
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
    tree: Tree,
    scores: np.ndarray,
    placements: np.ndarray,
    score_gap: np.ndarray,
    largest_gap: float,
) -> None:
    """Backtrack after `pass_up`, placing each part whose position is OPEN.

    `placements` is (n, P, 3): the x, y and type of each part of n poses. A part whose type is given
    keeps it, and the score that this loses against the best type is added to `score_gap`, (n,). A
    pose is abandoned once its gap exceeds `largest_gap`.
    """
    (rows, _, columns), (parts, types, _) = scores.shape, tree.anchors.shape
    for n in range(len(placements)):
        for part in range(1, parts):
            if placements[n, part, 0] != OPEN or score_gap[n] > largest_gap:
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
            score_gap[n] += best - chosen if chosen > -np.inf else np.inf
