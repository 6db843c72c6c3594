"""Star matching in 8 bits, for all models at once, and only around promising windows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dpm.detection.fast.kept_levels import recalled, remember
from dpm.detection.fast.rigid_filter import projected, rigid_estimate
from dpm.detection.matches import Matches
from dpm.detection.scales import Scale
from dpm.features.extractor import richest
from dpm.features.geometry import Level
from dpm.features.pyramid import Features
from dpm.kernels.exact.deformation import MAX_SHIFT, SHIFTS, shift_costs
from dpm.kernels.quantised.best_first import Effort, search_best_first
from dpm.kernels.quantised.cells import LARGEST_BYTE, ByteCells, Coding, quantise_cells
from dpm.kernels.quantised.correlation import quantise_filters
from dpm.kernels.quantised.star_patch import Levels, StarModels, room_needed
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import round_up
from dpm.kernels.simd.vector import LANES
from dpm.model.star import PART_SIZE, Model

NO_SEEDS = np.empty((0, 3), np.int64)


class ByteMatcher:
    """Several models, laid out for the 8-bit kernels.

    In its matches, the components of all models are numbered in one sequence.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self.extractor = richest(model.extractor for model in models)
        self.most_parts = max(model.part_count for model in models)
        self._coding = Coding(self.extractor.padding_cell, LARGEST_BYTE / self.extractor.ranges)
        components = [component for model in models for component in model.components]
        counts = [len(model.components) for model in models]
        self.owners = np.arange(len(models)).repeat(counts)
        """(components,): the index of each component's model."""
        self.extents = np.concatenate([model.root_extents for model in models])
        """(components, 2): the columns and rows of each component's root."""

        deformation = np.zeros((len(components), round_up(self.most_parts, LANES), 4))
        for own, each in zip(deformation, components, strict=True):
            own[: len(each.parts)] = each.deformation
        costs = shift_costs(deformation.reshape(-1, 4), np.zeros((1, 2), int))
        corners = np.concatenate([c.anchors for c in components]) + 1 - MAX_SHIFT
        self._root_reach = self.extents.max(axis=0).tolist()
        self._part_reach = (corners.max(axis=0, initial=0) + SHIFTS + PART_SIZE).tolist()

        estimates = [
            rigid_estimate(c, model.extractor) for model in models for c in model.components
        ]
        self._projection, rigid = projected(estimates, self.extractor)
        in_bytes = partial(
            quantise_filters, coding=self._coding, typical=self.extractor.typical_cell
        )
        self._stars = StarModels(
            np.cumsum([0, *counts]),
            np.cumsum([0, *(len(c.parts) for c in components)]),
            rigid,
            in_bytes([c.root for c in components]),
            in_bytes([part for c in components for part in c.parts], offsets=corners),
            np.array([c.bias for c in components]),
            costs,
            max(counts),
            self.most_parts,
        )

    def search(
        self,
        thresholds: np.ndarray,
        seeds: np.ndarray,
        effort: Effort,
        features: Features,
        scale: Scale,
        block: Rect,
        models: list[int],
    ) -> list[Matches]:
        """Search a block of root positions for the `models` with these indices.

        `thresholds` has one entry for every model. `search_best_first` explains `seeds`.
        """
        geometry = features.geometry
        level, (columns, rows) = geometry.cells(scale.roots), self._root_reach
        block &= Rect(-(rows // 2), level.bottom, -(columns // 2), level.right)
        if not block.area:
            return []
        levels = self._levels(features, scale, block, coarse=not len(seeds))
        room = features.scratch.array("block", (room_needed(self._stars, block),))
        scores, table = search_best_first(
            self._stars,
            np.array(models),
            scale.bias,
            thresholds,
            levels,
            level,
            block,
            seeds,
            effort,
            room,
        )
        if not (count := len(scores)):
            return []
        parts = table[:, 3:].reshape(count, self.most_parts, 2)
        cell_size = np.full(count, geometry.cell_size(scale.roots))
        return [Matches(scores, table[:, 0], table[:, 1:3], parts, cell_size)]

    def _levels(self, features: Features, scale: Scale, block: Rect, coarse: bool) -> Levels:
        def reads(corners: Rect, reach: list[int]) -> Rect:
            return corners._replace(
                bottom=corners.bottom + reach[1], right=corners.right + reach[0]
            )

        part_reads = reads(block.scaled(2).grown(MAX_SHIFT, 0), self._part_reach)
        part_reads &= features.geometry.cells(scale.parts)
        root_reads = reads(block, self._root_reach) & features.geometry.cells(scale.roots)
        parts = recalled(features, scale.parts, part_reads)
        parts = parts or self._quantised(features, scale.parts, part_reads)
        rigid = roots = self._quantised(features, scale.roots, root_reads)
        remember(features, scale.roots, root_reads, roots, whole=coarse)
        if coarse:
            cells = features.latest[scale.roots]
            rigid = quantise_cells(*cells, root_reads, self._projection, features.scratch, "rigid")
        return Levels(rigid, roots, parts)

    def _quantised(self, features: Features, level: Level, reads: Rect) -> ByteCells:
        if not reads.area:  # Only padding is read, and that surrounds any cell.
            reads = Rect(0, 1, 0, 1)
        values, extent = features.cells(level, reads, padded=False)
        # The two levels of a scale differ in the size of their cells or by one octave.
        name = "bytes", level.cell, level.octave % 2
        return quantise_cells(values, extent, reads, self._coding, features.scratch, name)
