"""Star matching: a window scores its root, plus each part at its best placement."""

from typing import NamedTuple

import numpy as np

from dpm.detection.footprint import Bounds, Footprint
from dpm.detection.matches import Matches
from dpm.detection.responses import FilterBank, Maps, TiledCells
from dpm.features.geometry import cells_to_pixels
from dpm.kernels.deformation import place_parts, shift_costs, spread
from dpm.kernels.layout import fill_outside
from dpm.kernels.scratch import Scratch
from dpm.kernels.vector import LANES
from dpm.kernels.windows import add_maps, best_windows
from dpm.model.star import PART_SIZE, Model


class ScoredBlock(NamedTuple):
    """A model's scores over one block. They last until its `Scratch` scores another."""

    footprint: Footprint
    scores: np.ndarray
    """(components, rows, columns + LANES) over `footprint.windows`, valid within its limits."""
    part_responses: Maps | None
    cell_size: float


class Matcher:
    """A model, laid out for the kernels. It keeps nothing of any image, so threads share it."""

    def __init__(self, model: Model, channels: int | None = None) -> None:
        """Models that share a pyramid must all read as many `channels` as the richest."""
        self.model, self.channels = model, channels or model.channels
        self.bounds = Bounds(model)
        components = model.components
        self._biases = np.array([c.bias for c in components], np.float32).T[:, :, None, None]

        # A root is the sum of its 6 x 6 pieces, so one kernel serves roots and parts.
        pieces, offsets = [], []
        for index, component in enumerate(components):
            rows, columns, _ = component.root.shape
            root = np.pad(component.root, [(0, PART_SIZE), (0, PART_SIZE), (0, 0)])
            for y in range(0, rows, PART_SIZE):
                for x in range(0, columns, PART_SIZE):
                    pieces.append(root[y : y + PART_SIZE, x : x + PART_SIZE])
                    offsets.append((index, x, y))
        self._roots, self._root_offsets = (
            FilterBank(np.array(pieces), self.channels),
            np.array(offsets),
        )

        self.part_count = len(components[0].parts)
        self._parts = FilterBank(np.concatenate([c.parts for c in components]), self.channels)
        halves, odd = np.divmod(np.concatenate([c.anchors for c in components]) + 1, 2)
        owners = np.arange(len(components)).repeat(self.part_count)
        self._part_offsets = np.column_stack([owners, halves]).astype(np.int64)
        self._costs = shift_costs(np.concatenate([c.deformation for c in components]), odd)
        self._unreachable = np.full((len(self._costs), LANES), -np.inf, np.float32)

    def __reduce__(self) -> tuple:
        return Matcher, (self.model, self.channels)

    def score(
        self,
        area: Footprint,
        root_cells: TiledCells,
        part_cells: TiledCells | None,
        bias: int,
        cell_size: float,
        scratch: Scratch,
    ) -> ScoredBlock:
        """Score every window of a footprint. A model without parts needs no `part_cells`."""
        rows, columns = area.windows.shape
        scores = scratch.array("scores", (len(area.limits), rows, columns + LANES))
        scores[...] = self._biases[bias]

        def add(maps: Maps, offsets: np.ndarray) -> None:
            top, _, left, _ = maps.rect.within(area.windows)
            lines = scratch.array("lines", (LANES, maps.rect.shape[1] + LANES))
            add_maps(maps.values, top, left, offsets, area.limits, lines, scores)

        roots = self._roots.responses(root_cells, area.root_reads, scratch, "responses")
        add(roots, self._root_offsets)
        if part_cells is None or not self.part_count:
            return ScoredBlock(area, scores, None, cell_size)
        parts = self._parts.responses(part_cells, area.part_reads, scratch, "responses")
        add(self._spread(parts, area, scratch), self._part_offsets)
        return ScoredBlock(area, scores, parts, cell_size)

    def windows_above(
        self, block: ScoredBlock, threshold: float, scratch: Scratch
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each position's best component, where it scores strictly above `threshold`.

        Returns (n, 3) roots, as component and x and y in the block's scores, and n scores.
        """
        roots = scratch.array("roots", (block.footprint.windows.area, 3), np.int64)
        best = scratch.array("best", (len(roots),))
        count = best_windows(block.scores, block.footprint.limits, float(threshold), roots, best)
        return roots[:count], best[:count].copy()

    def window_boxes(self, block: ScoredBlock, roots: np.ndarray) -> np.ndarray:
        """The (n, 4) unclipped boxes of such roots."""
        top, _, left, _ = block.footprint.windows
        extents = self.model.root_extents[roots[:, 0]]
        return cells_to_pixels(roots[:, 1:] + (left, top), extents, block.cell_size)

    def matches_at(self, block: ScoredBlock, roots: np.ndarray, scores: np.ndarray) -> Matches:
        """Trace the parts of such roots."""
        top, _, left, _ = block.footprint.windows
        roots = roots + np.array([0, left, top])
        parts = np.empty((len(roots), self.part_count, 2), np.int64)
        if block.part_responses:
            values, (top, _, left, _) = block.part_responses
            place_parts(values, top, left, self._costs, self._part_offsets, roots, parts)
        cell_size = np.full(len(roots), block.cell_size)
        return Matches(scores, roots[:, 0], roots[:, 1:], parts, cell_size)

    def _spread(self, responses: Maps, area: Footprint, scratch: Scratch) -> Maps:
        fill_outside(responses.values, *area.part_bounds.within(responses.rect), self._unreachable)
        half = scratch.array("half", (area.part_reads.shape[0], area.spread.shape[1], LANES))
        out = scratch.array("spread", (len(self._costs), *area.spread.shape, LANES))
        top, _, left, _ = area.part_reads.within(responses.rect)
        spread(responses.values, top, left, self._costs, half, out)
        return Maps(out, area.spread)
