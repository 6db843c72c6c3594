"""Dynamic programming over a tree of parts, each of which has several types.

This is the inference of Yang and Ramanan (CVPR 2011). Scores are (rows, maps, columns), with the
columns rounded up to a multiple of LANES. Type t of part p has map p · types + t, and spare maps
may follow. Parts are numbered so that each comes after its parent.

A part may also be *detached*, together with all its descendants, because they are covered or lie
outside the picture. It then rests at its anchor, and a fixed score stands in for all of them.
"""

from typing import NamedTuple

import numpy as np

from dpm.kernels.exact.deformation import MAX_SHIFT, SHIFTS
from dpm.kernels.jit import kernel, leaf
from dpm.kernels.layout import transpose
from dpm.kernels.rect import Rect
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
    detached: np.ndarray
    """(P, T, 2): the score of a detached part that rests inside the picture, and outside it."""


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
def pass_up(tree: Tree, picture: Rect, scores: np.ndarray) -> None:
    """Add to each part's scores the best scores of its children, from the leaves to the root.

    `picture` holds the positions that lie inside the image. It may reach beyond the scores.
    """
    (rows, _, columns), (parts, types, _) = scores.shape, tree.anchors.shape
    margin = np.abs(tree.anchors).max() + MAX_SHIFT
    child = np.full((rows, columns + 2 * margin), -np.inf, np.float32)
    half = np.full((rows + 2 * margin, columns), -np.inf, np.float32)
    spread = np.empty((rows, types, columns), np.float32)
    detached = np.empty((2, columns), np.float32)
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
            dx, dy = tree.anchors[part, kind, 0], tree.anchors[part, kind, 1]
            # The first row serves where the part rests above or below the picture.
            detached[:] = tree.detached[part, kind, 1]
            inside = slice(max(picture.left - dx, 0), max(picture.right - dx, 0))
            detached[1, inside] = tree.detached[part, kind, 0]
            for y in range(rows):
                row = int(picture.top <= y + dy < picture.bottom)
                for x in range(0, columns, LANES):
                    attached = best_difference(load_along(half, (top + y, x), 0, SHIFTS), down)
                    store(spread, (y, kind, x), maximum(attached, load(detached, (row, x), LANES)))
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
    picture: Rect,
    scores: np.ndarray,
    placements: np.ndarray,
    margins: np.ndarray,
    score_gap: np.ndarray,
    largest_gap: float,
    guess: bool,
) -> None:
    """Backtrack after `pass_up`, placing each part whose position is OPEN.

    `placements` is (n, P, 3): the x, y and type of each part of n poses. `margins`, (n, P),
    receives how much more a part scores attached than detached. Where that is negative, the part
    rests at its anchor, but with `guess` a covered one goes where it would be best attached.

    A part whose type is given keeps it, and the score that this loses against the best type is
    added to `score_gap`, (n,). A pose is abandoned once its gap exceeds `largest_gap`.
    """
    for n in range(len(placements)):
        for part in range(1, placements.shape[1]):
            if placements[n, part, 0] != OPEN or score_gap[n] > largest_gap:
                continue
            parent, wanted = placements[n, tree.parents[part]], placements[n, part, 2]
            best, chosen, place = _attach(tree, scores, part, parent, wanted)
            detached, rest = _detach(tree, picture, part, parent)
            margins[n, part] = best - detached if detached > -np.inf else np.inf
            if detached > best:
                guessed = guess and best > -np.inf and _is_inside(picture, rest[0], rest[1])
                if not guessed:
                    best = detached
                    if wanted < 0:
                        chosen, place = detached, rest
            placements[n, part, 0], placements[n, part, 1], placements[n, part, 2] = place
            score_gap[n] += best - chosen if chosen > -np.inf else np.inf


@leaf
def _attach(tree: Tree, scores: np.ndarray, part: int, parent: np.ndarray, wanted: int) -> tuple:
    """Give a part's best score, and the best score and placement of the wanted type, or of any."""
    (rows, _, columns), types = scores.shape, tree.anchors.shape[1]
    best = chosen = np.float32(-np.inf)
    place = parent[0], parent[1], max(wanted, 0)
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
                    chosen, place = score, (x, y, kind)
    return best, chosen, place


@leaf
def _detach(tree: Tree, picture: Rect, part: int, parent: np.ndarray) -> tuple:
    """Give the best score of a detached part, and the placement at which it rests."""
    best, place = np.float32(-np.inf), (parent[0], parent[1], 0)
    for kind in range(tree.anchors.shape[1]):
        x, y = parent[0] + tree.anchors[part, kind, 0], parent[1] + tree.anchors[part, kind, 1]
        side = 0 if _is_inside(picture, x, y) else 1
        score = tree.pairs[part, kind, parent[2]] + tree.detached[part, kind, side]
        if score > best:
            best, place = score, (x, y, kind)
    return best, place


@leaf
def _is_inside(picture: Rect, x: int, y: int) -> bool:
    return picture.left <= x < picture.right and picture.top <= y < picture.bottom
