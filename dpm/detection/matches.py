"""Placements of a model's filters, and their boxes in the image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm.features.geometry import cells_to_pixels
from dpm.model.rotation import STEP, upright_boxes
from dpm.model.star import PART_SIZE, Model
from dpm.structures.boxes import centres
from dpm.structures.oriented_boxes import corners_of


class Regions(NamedTuple):
    """Where n objects lie in an image."""

    boxes: np.ndarray
    """(n, 4): the upright boxes around them."""
    corners: np.ndarray | None = None
    """(n, 4, 2): their oriented boxes, which are NaN for an object that has none."""

    def take(self, rows: np.ndarray | list[int]) -> "Regions":
        return Regions(self.boxes[rows], None if self.corners is None else self.corners[rows])


def regions_of(
    model: Model, component: np.ndarray, root: np.ndarray, cell_size: np.ndarray | float
) -> Regions:
    """Give the objects that n root placements stand for, unclipped and without box regression."""
    cell_size = np.reshape(cell_size, (-1, 1))
    windows = cells_to_pixels(root, model.window_extents[component], cell_size)
    if model.outline is None:
        return Regions(windows)
    corners = corners_of(centres(windows), cell_size * model.outline[:2], STEP * component)
    return Regions(upright_boxes(corners, model.outline.roundness), corners)


class Matches(NamedTuple):
    """The n placements that a search found for one model, which has P parts."""

    score: np.ndarray
    """(n,) float32."""
    component: np.ndarray
    """(n,) int."""
    root: np.ndarray
    """(n, 2) int: x, y of the root's top-left cell."""
    parts: np.ndarray
    """(n, P, 2) int: x, y of each part's top-left cell, in the finer level.

    A grammar's parts differ in size, so theirs is (n, P, 4), with the columns and rows too. Those
    are zero for a part that is hidden.
    """
    cell_size: np.ndarray
    """(n,) float64: the image pixels that a root cell spans."""

    @classmethod
    def joined(cls, parts: int, groups: Sequence["Matches"]) -> "Matches":
        """Join any number of groups, whose matches have that many parts."""
        if not groups:
            cells = np.empty((0, parts + 1, 2), np.int64)
            return cls(
                np.empty(0, np.float32), cells[:, 0, 0], cells[:, 0], cells[:, 1:], np.empty(0)
            )
        return cls(*map(np.concatenate, zip(*groups, strict=True)))

    def ranking(self) -> np.ndarray:
        """Sort the rows by falling score. Ties go by place, and not by the rows' order."""
        x, y = self.root.T.astype(np.int64)
        return np.lexsort((y * (1 << 32) + x, self.cell_size, -self.score))

    def take(self, rows: np.ndarray) -> "Matches":
        return Matches(*(column.take(rows, axis=0) for column in self))

    def windows(self, model: Model) -> np.ndarray:
        """(n, 4): the upright boxes of the roots, unclipped."""
        return self.regions(model).boxes

    def regions(self, model: Model) -> Regions:
        return regions_of(model, self.component, self.root, self.cell_size)

    def part_boxes(self) -> np.ndarray:
        """(n, P, 4): the boxes of the parts, unclipped. Those of hidden parts have no area."""
        extents = self.parts[..., 2:] if self.parts.shape[2] > 2 else np.array(PART_SIZE)
        return cells_to_pixels(self.parts[..., :2], extents, self.cell_size[:, None, None] / 2)
