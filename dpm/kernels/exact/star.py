"""Scoring one block of a level with one star model, in a single call.

Calling the steps from Python would add a fifth to their time. Rectangles are in cells of the level
that they refer to, counted from its first feature.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.exact.correlation import Tiles, correlator
from dpm.kernels.exact.deformation import spread
from dpm.kernels.exact.windows import add_maps, best_windows, interleave, start_scores
from dpm.kernels.jit import kernel
from dpm.kernels.layout import fill_between
from dpm.kernels.rect import Rect


class Filters(NamedTuple):
    """A model's part filters or its root filters, in pieces of 6 x 6 cells."""

    weights: np.ndarray
    """These come from `transform_filters`."""
    in_padding: np.ndarray
    """(planes, LANES): each piece's response where it lies wholly in the padding."""
    offsets: np.ndarray
    """(maps, 3): a map's component, and the x and y from the root to where it is read.

    Each piece of a root has a map, and so has each whole part.
    """


class LargeParts(NamedTuple):
    """How the pieces of P parts add up, where some part has more than one."""

    offsets: np.ndarray
    """(pieces, 3): a piece's part, and its x and y in that."""
    placements: Rect
    """The parts' responses are needed here."""
    limits: np.ndarray
    """(P, 4): `placements` from its own corner, once for each part."""
    sums: np.ndarray
    """This is (P, rows, columns + LANES) of working memory."""


class ValidRegion(NamedTuple):
    """The windows of one block that have a score, and what must be computed to score them."""

    limits: np.ndarray
    """(components, 4): each one's root positions, as a `Rect` from the corner of `windows`."""
    windows: Rect
    """This contains the root positions of all components."""
    root_reads: Rect
    """The responses of the roots' 6 x 6 pieces are read here."""
    spread: Rect
    """The spread maps are read here. They have one position for every two cells of the parts."""
    part_reads: Rect
    """The responses of the parts' pieces are read here."""
    part_bounds: Rect
    """A part may be placed here, where it lies inside the padded level."""


class Responses(NamedTuple):
    """One level's tiles, and the memory for any model's responses to them."""

    tiles: Tiles
    computed: Rect
    """The tiles give the responses at these placements. All others lie in the padding."""
    values: np.ndarray
    """The responses are (planes, rows, columns, LANES)."""
    extent: Rect
    """`values` covers these placements."""


class Workspace(NamedTuple):
    """Memory that is large enough for each of a block's models in turn."""

    roots: Responses
    parts: Responses
    half: np.ndarray
    """This holds the distance transform after its horizontal pass."""
    spread: np.ndarray
    """(planes, rows, columns, LANES): the parts' spread maps, which cover `ValidRegion.spread`."""
    scores: np.ndarray
    """(components, rows, columns): the total scores, from the corner of `ValidRegion.windows`."""
    best_roots: np.ndarray
    best_scores: np.ndarray
    """These two receive what `best_windows` lists."""


@cache
def block_scorer(channels: int) -> Callable:
    """Return the kernel for features of that many channels."""

    correlate = correlator(channels)

    @kernel
    def score_block(
        roots: Filters,
        parts: Filters,
        costs: np.ndarray,
        unreachable: np.ndarray,
        bias: np.ndarray,
        area: ValidRegion,
        threshold: float,
        space: Workspace,
        ready: bool,
        large: LargeParts | None,
    ) -> int:
        """Fill `space.scores` over `area`, and return how many windows are listed as the best.

        `costs` comes from `shift_costs`, `unreachable` is (planes, LANES) of minus infinity, and
        `bias` is (components,). `ready` says that another model has left the tiles transformed.
        """
        for filters, level, reads in (
            (roots, space.roots, area.root_reads),
            (parts, space.parts, area.part_reads),
        ):
            tiles, computed, values, extent = level
            top, left = computed.top - extent.top, computed.left - extent.left
            correlate(tiles, ready, filters.weights, values[: len(filters.in_padding)], top, left)
            fill_between(values, extent, reads, computed, filters.in_padding)

        _, _, values, extent = space.parts
        if large is not None:  # Numba compiles this only for the models that need it.
            pieces, placements, limits, sums = large
            start_scores(np.zeros(len(limits), np.float32), limits, sums)
            add_maps(values, extent, area.part_reads, pieces, placements, limits, sums)
            interleave(sums, placements, limits, np.arange(len(limits)), placements, values, extent)
        fill_between(values, extent, area.part_reads, area.part_bounds, unreachable)
        spread(values, extent, costs, area.spread, space.half, space.spread)

        start_scores(bias, area.limits, space.scores)
        for maps, extent, reads, offsets in (
            (space.roots.values, space.roots.extent, area.root_reads, roots.offsets),
            (space.spread, area.spread, area.spread, parts.offsets),
        ):
            add_maps(maps, extent, reads, offsets, area.windows, area.limits, space.scores)
        return best_windows(
            space.scores, area.windows, area.limits, threshold, space.best_roots, space.best_scores
        )

    return score_block
