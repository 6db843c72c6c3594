"""Scoring one block of a level with one star model, in a single call.

Python would spend a fifth as long on arranging these steps as the kernels spend on them.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from dpm.kernels.exact.correlation import Tiles, correlator
from dpm.kernels.exact.deformation import spread
from dpm.kernels.exact.windows import add_maps, best_windows, start_scores
from dpm.kernels.jit import kernel
from dpm.kernels.layout import fill_between
from dpm.kernels.rect import Rect


class Filters(NamedTuple):
    """A model's parts, or the 6 x 6 pieces of its roots."""

    weights: np.ndarray
    """From `transform_filters`."""
    in_padding: np.ndarray
    """(planes, LANES): the responses where a filter lies wholly in the padding."""
    offsets: np.ndarray
    """(filters, 3): the component, and x and y from its root to where the filter's map is read."""


class ValidRegion(NamedTuple):
    """The rectangles involved in scoring one block of root positions."""

    limits: np.ndarray
    """(components, 4): where each component has a score, as a `Rect` within `windows`."""
    windows: Rect
    """The root positions around all of those."""
    root_reads: Rect
    """The placements of the root's 6 x 6 pieces."""
    spread: Rect
    """The positions of the spread maps."""
    part_reads: Rect
    """The placements of parts that spreading looks at."""
    part_bounds: Rect
    """The placements that a part may take: those inside the padded level."""


class Responses(NamedTuple):
    """One level, and room for any model's responses to it."""

    tiles: Tiles
    computed: Rect
    """The placements that the tiles give."""
    values: np.ndarray
    """(planes, rows, columns, LANES)."""
    extent: Rect
    """The placements that `values` covers."""


class Workspace(NamedTuple):
    """Memory that is large enough for each of a block's models in turn."""

    roots: Responses
    parts: Responses
    half: np.ndarray
    spread: np.ndarray
    scores: np.ndarray
    """(components, rows, columns), from the corner of the valid_region's windows."""
    best_roots: np.ndarray
    best_scores: np.ndarray


@cache
def block_scorer(channels: int) -> Callable:
    """The kernel for features of that many channels."""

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
    ) -> int:
        """Fill `space.scores` over `area`, and count the windows listed as the best.

        `ready` says that another model has left the tiles transformed.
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
