"""Placements of a model's filters, and their boxes in the image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm.features.geometry import cells_to_pixels
from dpm.model.star import PART_SIZE, Model


class Matches(NamedTuple):
    """n placements of one model, which has P parts."""

    score: np.ndarray
    """(n,) float32."""
    component: np.ndarray
    """(n,) int."""
    root: np.ndarray
    """(n, 2) int: x, y of the root's top-left cell."""
    parts: np.ndarray
    """(n, P, 2) int: x, y of each part's top-left cell, in the finer level."""
    cell_size: np.ndarray
    """(n,) float64: the image pixels that a root cell spans."""

    @classmethod
    def joined(cls, parts: int, groups: Sequence["Matches"]) -> "Matches":
        """The rows of any number of groups, whose matches have that many parts."""
        if not groups:
            cells = np.empty((0, parts + 1, 2), np.int64)
            return cls(
                np.empty(0, np.float32), cells[:, 0, 0], cells[:, 0], cells[:, 1:], np.empty(0)
            )
        return cls(*map(np.concatenate, zip(*groups, strict=True)))

    def ranking(self) -> np.ndarray:
        """The rows, best first, in an order that does not depend on theirs."""
        x, y = self.root.T.astype(np.int64)
        return np.lexsort((y * (1 << 32) + x, self.cell_size, -self.score))

    def take(self, rows: np.ndarray) -> "Matches":
        return Matches(*(column.take(rows, axis=0) for column in self))

    def windows(self, model: Model) -> np.ndarray:
        """(n, 4): the roots' boxes, unclipped."""
        extents = model.root_extents
        return cells_to_pixels(self.root, extents[self.component], self.cell_size[:, None])

    def part_boxes(self) -> np.ndarray:
        """(n, P, 4), unclipped."""
        return cells_to_pixels(self.parts, np.array(PART_SIZE), self.cell_size[:, None, None] / 2)
