"""Scoring a grammar's rules from the scores of its stars, and tracing the choices back.

The stars' scores take the place of the parts' responses, so the steps are those of a star. With S
slots, rounded up to a multiple of LANES, choice a of slot s is map number a · S + s.
"""

from typing import NamedTuple

import numpy as np

from dpm.kernels.exact.deformation import MAX_SHIFT, best_placement, place_part, spread
from dpm.kernels.exact.windows import add_maps, best_windows, interleave, start_scores
from dpm.kernels.jit import kernel
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import LANES, load, maximum, store


class Rules(NamedTuple):
    """A grammar of R rules, laid out for the kernels."""

    components: np.ndarray
    """(A, S): the component of each choice, or −1 beyond the last slot."""
    costs: np.ndarray
    """The choices' springs. These come from `shift_costs`."""
    offsets: np.ndarray
    """(R, slots, 3): the rule, or R for a slot that it lacks, and the x and y of the anchor."""
    first_parts: np.ndarray
    """(slots + 1,): the number of the first of the object's parts in each slot."""


class Stars(NamedTuple):
    """What tracing needs to know of C components."""

    first_parts: np.ndarray
    """(C + 1,): where each one's parts begin in `offsets` and `costs`."""
    offsets: np.ndarray
    costs: np.ndarray
    """These two are what `place_parts` takes."""
    extents: np.ndarray
    """(C, 2, 2): the columns and rows of its root and of its parts, in part cells."""
    occluders: np.ndarray
    """(C,) bool: those that are no part of the object."""


class RuleMaps(NamedTuple):
    """The rules' windows in one block, and the memory in which they are scored."""

    limits: np.ndarray
    """(R + 1, 4): each rule's positions, as a `Rect` from the corner of `windows`, then none."""
    windows: Rect
    anchors: Rect
    """The windows anchor their slots here."""
    reads: Rect
    """The slots may move to here."""
    choices: np.ndarray
    """(planes, rows, columns, LANES): the score of each choice, over `reads`."""
    half: np.ndarray
    spread: np.ndarray
    """Over `anchors`, its first planes end up with the best that each slot can score."""
    scores: np.ndarray
    """(R, rows, columns + LANES): the total scores, from the corner of `windows`."""
    best_roots: np.ndarray
    best_scores: np.ndarray
    """These two receive what `best_windows` lists."""


@kernel
def score_rules(
    rules: Rules,
    bias: np.ndarray,
    stars: np.ndarray,
    extent: Rect,
    limits: np.ndarray,
    threshold: float,
    maps: RuleMaps,
) -> int:
    """Fill `maps.scores`, and return how many windows are listed as the best.

    `stars` holds the components' scores from the corner of `extent`, within their `limits`.
    """
    choices, best, reads, anchors = maps.choices, maps.spread, maps.reads, maps.anchors
    interleave(stars, extent, limits, rules.components.ravel(), reads, choices, reads)
    spread(choices, reads, rules.costs, anchors, maps.half, best, 1)
    planes = rules.components.shape[1] // LANES
    for plane in range(planes, len(rules.costs)):
        first = plane % planes
        for y in range(best.shape[1]):
            for x in range(best.shape[2]):
                other = load(best, (plane, y, x, 0), LANES)
                store(best, (first, y, x, 0), maximum(load(best, (first, y, x, 0), LANES), other))

    start_scores(bias, maps.limits[:-1], maps.scores)
    for rule in range(len(bias)):
        offsets = rules.offsets[rule]
        add_maps(best, anchors, anchors, offsets, maps.windows, maps.limits, maps.scores)
    return best_windows(
        maps.scores, maps.windows, maps.limits[:-1], threshold, maps.best_roots, maps.best_scores
    )


@kernel
def trace_rules(
    rules: Rules,
    stars: Stars,
    maps: RuleMaps,
    responses: np.ndarray,
    extent: Rect,
    roots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Recover what fills the slots of n windows, which `roots` gives as rule, x and y.

    `responses` are those of the stars' parts, over `extent`. `out` is (n, P, 4) and starts as
    zeros. Each part that is seen gets its x, y, columns and rows, in part cells. Ties go to the
    first choice.
    """
    choices, slots = rules.components.shape
    for n in range(len(roots)):
        rule = roots[n, 0]
        for slot in range(rules.offsets.shape[1]):
            at = rules.first_parts[slot]
            if rules.offsets[rule, slot, 0] != rule or at == rules.first_parts[slot + 1]:
                continue
            left = roots[n, 1] + rules.offsets[rule, slot, 1] - MAX_SHIFT
            top = roots[n, 2] + rules.offsets[rule, slot, 2] - MAX_SHIFT
            best, star, x, y = np.float32(-np.inf), 0, 0, 0
            for choice in range(choices):
                index = choice * slots + slot
                score, i, j = best_placement(
                    maps.choices, maps.reads, rules.costs, index, left, top
                )
                if score > best:
                    best, star, x, y = score, rules.components[choice, slot], i, j
            if stars.occluders[star]:
                continue
            out[n, at, 0], out[n, at, 1] = 2 * x + 1, 2 * y + 1
            out[n, at, 2], out[n, at, 3] = stars.extents[star, 0, 0], stars.extents[star, 0, 1]
            for part in range(stars.first_parts[star], stars.first_parts[star + 1]):
                at += 1
                i, j = place_part(responses, extent, stars.costs, stars.offsets, part, x, y)
                out[n, at, 0], out[n, at, 1] = i, j
                out[n, at, 2], out[n, at, 3] = stars.extents[star, 1, 0], stars.extents[star, 1, 1]
