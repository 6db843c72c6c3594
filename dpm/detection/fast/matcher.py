"""Star matching in 8 bits, for all models at once, and only around promising windows."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from dpm.detection.fast.rigid_filter import rigid_estimate
from dpm.detection.matches import Matches
from dpm.detection.scales import Scale
from dpm.features.extractor import richest
from dpm.features.geometry import Level
from dpm.features.pyramid import Features
from dpm.kernels.exact.deformation import MAX_SHIFT, SHIFTS, placement_costs
from dpm.kernels.quantised.best_first import Effort, Results, search_best_first
from dpm.kernels.quantised.correlation import (
    LARGEST_BYTE,
    TILE,
    ByteCells,
    Coding,
    quantise_cells,
    quantise_filters,
)
from dpm.kernels.quantised.star_patch import RESPONSES, Levels, StarModels
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import aligned_zeros
from dpm.model.star import PART_SIZE, Model

NO_SEEDS = np.empty((0, 3), np.int64)

# A task goes from fine to coarse, so one scale's roots and the next one's parts share a level.
_last_quantised: WeakKeyDictionary[Features, tuple[Level, Rect, ByteCells]] = WeakKeyDictionary()


class ByteMatcher:
    """Several models, laid out for the 8-bit kernels.

    In its matches, the components of all models are numbered in one sequence.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self.extractor = richest(model.extractor for model in models)
        self.most_parts = max(model.part_count for model in models)
        self._coding = Coding(self.extractor.padding_cell, LARGEST_BYTE / self.extractor.ranges)
        self._stars = _lay_out(models, self._coding)
        counts = [len(model.components) for model in models]
        self.owners = np.arange(len(models)).repeat(counts)
        """(components,): the index of each component's model."""
        self.extents = np.concatenate([model.root_extents for model in models])
        """(components, 2): the columns and rows of each component's root."""
        self._most_components = max(counts)
        self._root_reach = self.extents.max(axis=0).tolist()
        self._part_reach = (
            self._stars.first_placement.max(axis=0, initial=0) + SHIFTS + PART_SIZE
        ).tolist()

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
        geometry, array = features.geometry, features.scratch.array
        level, (columns, rows) = geometry.cells(scale.roots), self._root_reach
        block &= Rect(-(rows // 2), level.bottom, -(columns // 2), level.right)
        if not block.area:
            return []
        levels = self._levels(features, scale, block)
        maps = array("maps", (self._most_components, *block.grown(0, TILE).shape))
        cells = array("found cells", (2 * maps.size, 3 + 2 * self.most_parts), np.int32)
        found = Results(maps, cells, array("found scores", (len(cells),)))
        waiting, matches = np.array(models), []
        while len(waiting):
            done, count = search_best_first(
                self._stars,
                waiting,
                scale.bias,
                thresholds,
                levels,
                level,
                block,
                seeds,
                effort,
                found,
            )
            waiting = waiting[done:]
            scores, table = found.scores[:count].copy(), cells[:count].copy()
            parts = table[:, 3:].reshape(count, self.most_parts, 2)
            cell_size = np.full(count, geometry.cell_size(scale.roots))
            matches.append(Matches(scores, table[:, 0], table[:, 1:3], parts, cell_size))
        return matches

    def _levels(self, features: Features, scale: Scale, block: Rect) -> Levels:
        def reads(corners: Rect, reach: list[int]) -> Rect:
            return corners._replace(
                bottom=corners.bottom + reach[1], right=corners.right + reach[0]
            )

        part_reads = reads(block.scaled(2).grown(MAX_SHIFT, 0), self._part_reach)
        parts = self._quantised(features, scale.parts, part_reads)
        roots = self._quantised(features, scale.roots, reads(block, self._root_reach))
        return Levels(roots, parts, aligned_zeros((self.most_parts + 1, *RESPONSES)))

    def _quantised(self, features: Features, level: Level, reads: Rect) -> ByteCells:
        reads &= features.geometry.cells(level)
        if not reads.area:  # Only padding is read, and that surrounds any cell.
            reads = Rect(0, 1, 0, 1)
        last = _last_quantised.get(features)
        if not (last and last[0] == level and last[1] & reads == reads):
            values, extent = features.cells(level, reads, padded=False)
            # The two levels of a scale differ in the size of their cells or by one octave.
            name = f"bytes {level.cell} {level.octave % 2}"
            cells = quantise_cells(values, extent, reads, self._coding, features.scratch, name)
            last = _last_quantised[features] = level, reads, cells
        return last[2]


def _lay_out(models: Sequence[Model], coding: Coding) -> StarModels:
    components = [component for model in models for component in model.components]
    pairs = [rigid_estimate(each, model.extractor) for model in models for each in model.components]
    estimates, offsets = zip(*pairs, strict=True)
    rigid = quantise_filters(estimates, coding)

    deformation = np.concatenate([c.deformation for c in components])
    across, down = placement_costs(deformation, 2 * TILE).swapaxes(0, 1)
    return StarModels(
        np.cumsum([0, *(len(model.components) for model in models)]),
        np.cumsum([0, *(len(c.parts) for c in components)]),
        rigid._replace(constant=rigid.constant + np.float32(offsets)),
        quantise_filters([c.root for c in components], coding),
        quantise_filters([part for c in components for part in c.parts], coding),
        np.array([c.bias for c in components]),
        np.concatenate([c.anchors for c in components]) + 1 - MAX_SHIFT,
        down[:, :SHIFTS, None] + across[:, None, :],
    )
