"""Where a model's windows may lie at one scale, and which responses their scores depend on.

A root at cell u anchors a part at cell 2u + 1 + anchor of the finer level: the 1 is the ring of
cells that HOG drops. Spread maps have one position for every two of those cells, so a root reads
them at u plus a fixed offset.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from dpm.kernels.exact.deformation import MAX_SHIFT
from dpm.kernels.exact.star import ValidRegion
from dpm.kernels.rect import Rect
from dpm.kernels.simd.vector import LANES
from dpm.model.star import PART_SIZE, Model


class WindowLimits:
    """The limits that voc-release5 sets on a model's windows. Recent answers are cached.

    A root must fit into its padded level, and each anchor must leave room in the finer level for
    the model's smallest filter.
    """

    def __init__(self, model: Model) -> None:
        def along(axis: int) -> Callable:
            roots = [component.root.shape[axis] for component in model.components]
            anchors = [(c.anchors[:, 1 - axis] + 1).tolist() for c in model.components]
            parts = [c.parts.shape[1 + axis] for c in model.components if len(c.parts)]
            return lru_cache(1024)(partial(_spans, model.padding[axis] + 1, roots, parts, anchors))

        self.valid_region = lru_cache(512)(partial(_valid_region, along(0), along(1)))
        """This maps the extents of the roots' and the parts' level, and a block of root positions,
        to a `ValidRegion`, or to None if the block holds no window.
        """


def _valid_region(
    down: Callable, across: Callable, root_cells: Rect, part_cells: Rect, block: Rect
) -> ValidRegion | None:
    rows = down(root_cells.bottom, part_cells.bottom, block.top, block.bottom)
    columns = across(root_cells.right, part_cells.right, block.left, block.right)
    if rows is None or columns is None:
        return None
    rects = [Rect._make(a + b) for a, b in zip(rows[1], columns[1], strict=True)]
    return ValidRegion(np.concatenate((rows[0], columns[0]), axis=1), *rects)


def _spans(
    padding: int,
    roots: list[int],
    parts: list[int],
    anchors: list[list[int]],
    root_cells: int,
    part_cells: int,
    block_start: int,
    block_stop: int,
) -> tuple[np.ndarray, list[tuple[int, int]]] | None:
    """Work out one axis of a `ValidRegion`: its limits, and its rectangles as half-open spans."""
    last_anchor = part_cells + padding - min(PART_SIZE, *roots)
    windows, root_reads, spread = [], [], []
    for root, offsets in zip(roots, anchors, strict=True):
        start, stop = max(-padding, block_start), min(root_cells + padding - root + 1, block_stop)
        if offsets:
            start = max(start, -((padding + min(offsets)) // 2))
            stop = min(stop, (last_anchor - max(offsets)) // 2 + 1)
        windows.append((start, stop))
        if start < stop:
            root_reads.append((start, stop + _last_piece(root)))
        if start < stop and offsets:
            spread.append((start + min(offsets) // 2, stop + max(offsets) // 2))
    if not root_reads:
        return None
    start, stop = _hull([(start, stop) for start, stop in windows if start < stop])
    first, end = _hull(spread or [(start, stop)])
    part_reads = 2 * first - MAX_SHIFT, 2 * end + MAX_SHIFT + _last_piece(max(parts, default=1))
    part_bounds = -padding, part_cells + padding - min(parts, default=PART_SIZE) + 1
    spans = [(start, stop), _hull(root_reads), (first, end), part_reads, part_bounds]
    return np.array(windows) - start, spans


def _last_piece(side: int) -> int:
    """Return where the last 6 x 6 piece of a filter starts."""
    return (side - 1) // PART_SIZE * PART_SIZE


def _hull(spans: list[tuple[int, int]]) -> tuple[int, int]:
    """Return the span that contains them all, lengthened to one vector if it is shorter."""
    starts, stops = zip(*spans, strict=True)
    return min(starts), max(*stops, min(starts) + LANES)
