"""Where a model's windows may lie at one scale, and what scoring them reads.

A root at cell u anchors a part at cell 2u + 1 + anchor of the finer level: the 1 is the ring
of cells that HOG drops. Spread maps have one position for every two of those cells, so a
root reads them at u plus a fixed offset.
"""

from typing import NamedTuple

import numpy as np

from dpm.features.rect import Rect
from dpm.kernels.deformation import MAX_SHIFT
from dpm.kernels.vector import LANES
from dpm.model.star import PART_SIZE, Model


class Footprint(NamedTuple):
    """The rectangles involved in scoring one block of root positions."""

    windows: Rect
    """The root positions at which some component has a score."""
    limits: np.ndarray
    """(components, 4): each component's own, as a `Rect` within `windows`."""
    root_reads: Rect
    """The placements of the root's 6 x 6 pieces."""
    spread: Rect
    """The positions of the spread maps."""
    part_reads: Rect
    """The placements of parts that spreading looks at."""
    part_bounds: Rect
    """The placements that a part may take: those inside the padded level."""


def footprint(model: Model, root_cells: Rect, part_cells: Rect, block: Rect) -> Footprint | None:
    """Apply voc-release5's bounds to a block, given the two levels' extents. None if it is empty.

    There, a root must fit its padded level, and each anchor must leave room in the other for
    the model's smallest filter.
    """
    padding = np.array(model.padding) + 1
    roots = np.array([component.root.shape[:2] for component in model.components])
    anchors = np.array([component.anchors[:, ::-1] for component in model.components]) + 1
    start = np.broadcast_to(np.maximum(-padding, block[::2]), roots.shape)
    stop = np.minimum(root_cells.shape + padding - roots + 1, block[1::2])
    if anchors.size:
        last_anchor = part_cells.shape + padding - np.minimum(roots.min(axis=0), PART_SIZE)
        start = np.maximum(start, -((padding + anchors.min(axis=1)) // 2))
        stop = np.minimum(stop, (last_anchor - anchors.max(axis=1)) // 2 + 1)
    used = (start < stop).all(axis=1)
    if not used.any():
        return None

    def around(first: np.ndarray, end: np.ndarray) -> Rect:
        (top, left), (bottom, right) = first[used].min(axis=0), end[used].max(axis=0)
        return Rect(int(top), int(bottom), int(left), int(max(right, left + LANES)))

    windows = around(start, stop)
    limits = np.stack([start, stop], axis=2) - np.array(windows[::2])[:, None]
    nearest = anchors.min(axis=1) // 2 if anchors.size else 0
    spread = around(start + nearest, stop + anchors.max(axis=1, initial=0) // 2)
    (rows, columns), (above, beside) = part_cells.shape, padding.tolist()
    return Footprint(
        windows,
        limits.reshape(-1, 4) * used[:, None],
        around(start, stop + (roots - 1) // PART_SIZE * PART_SIZE),
        spread,
        spread.scaled(2).grown(MAX_SHIFT, MAX_SHIFT),
        Rect(-above, rows + above - PART_SIZE + 1, -beside, columns + beside - PART_SIZE + 1),
    )
