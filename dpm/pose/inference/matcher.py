"""Scoring a tree of parts on one level."""

import numpy as np

from dpm.detection.exact.matcher import prepared
from dpm.detection.exact.workspace import room_for_responses
from dpm.features.geometry import Geometry, Level
from dpm.features.pyramid import Features
from dpm.kernels.exact.correlation import correlator
from dpm.kernels.exact.deformation import SHIFTS, placement_costs
from dpm.kernels.exact.tree import OPEN, Tree, by_rows, pass_up, trace_down
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import round_up
from dpm.kernels.simd.vector import LANES
from dpm.model.star import PART_SIZE
from dpm.pose.model import POSE_CELL, Parts

CENTRE = PART_SIZE // 2 + 1
"""From a placement to its part's point, in cells. HOG drops a ring of them, hence the 1."""


def placements_in(geometry: Geometry, level: Level) -> Rect:
    """Those whose point lies in the image."""
    rows, columns = geometry.cells(level).shape
    return Rect(-CENTRE, rows + 3 - CENTRE, -CENTRE, columns + 3 - CENTRE)


def to_pixels(cells: np.ndarray, geometry: Geometry, level: Level) -> np.ndarray:
    """The points, (..., 2) of x and y in the image, of parts that are placed on these cells."""
    height, width = geometry.pixels(level.step, level.octave).shape
    return (
        (cells + CENTRE) * POSE_CELL * np.array([geometry.width / width, geometry.height / height])
    )


class TreeMatcher:
    """Parts, laid out for the kernels. It keeps nothing of any image, so threads share it.

    Placements are (n, P, 3): x, y and type, counted from the corner of the scores.
    """

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        (count, self.types), self.extractor = parts.filters.shape[:2], parts.extractor
        self._weights, padding = prepared(np.concatenate(parts.filters), self.extractor)
        self._planes = len(padding)
        costs = placement_costs(parts.springs.reshape(-1, 4), SHIFTS)
        costs = costs.reshape(count, self.types, 2, SHIFTS, 1).repeat(LANES, 4)
        self._tree = Tree(parts.parents, parts.anchors, costs, parts.pairs)
        self._below = np.eye(count, dtype=bool)
        """[a, b]: whether part b is part a, or hangs from it."""
        for part in range(1, count):
            self._below[:, part] |= self._below[:, parts.parents[part]]

    def __reduce__(self) -> tuple:
        return TreeMatcher, (self.parts,)

    def appearance(self, features: Features, level: Level, rect: Rect) -> np.ndarray:
        """The filters' responses over some of `placements_in`, laid out for the tree kernel."""
        rows, columns = rect.shape
        width = round_up(columns, LANES)
        reads = rect._replace(right=rect.left + width)
        tiles, computed, values, extent = room_for_responses(
            features, level, reads, self._planes, False, "parts"
        )
        top, _, left, _ = computed.within(extent)
        correlator(self.extractor.channels)(tiles, False, self._weights, values, top, left)
        scores = features.scratch.array("tree scores", (rows, self._planes * LANES, width))
        by_rows(values, rect.top - extent.top, rect.left - extent.left, columns, scores)
        return scores

    def by_part(self, scores: np.ndarray) -> np.ndarray:
        """A view of scores as (rows, P, T, columns)."""
        count = len(self.parts.parents)
        return scores[:, : count * self.types].reshape(len(scores), count, self.types, -1)

    def match(self, scores: np.ndarray) -> np.ndarray:
        """The best pose's score for each root, as (rows, T, columns). It uses up the appearance."""
        pass_up(self._tree, scores)
        return scores[:, : self.types] + self.parts.pairs[0, :, :1]

    def trace(self, scores: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """After `match`, the best placements for (n, 3) roots."""
        placements = np.full((len(roots), len(self.parts.parents), 3), OPEN)
        placements[:, 0] = roots
        trace_down(self._tree, scores, placements, np.zeros(len(roots), np.float32), np.inf)
        return placements

    def best(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """From the appearance, which it uses up, the best pose's score and its (P, 3) placement."""
        roots = self.match(scores)
        y, kind, x = np.unravel_index(roots.argmax(), roots.shape)
        return float(roots[y, kind, x]), self.trace(scores, np.array([[x, y, kind]]))[0]

    def vary(
        self, scores: np.ndarray, placement: np.ndarray, most_regret: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """One traced pose with each part given each type in turn, and what that loses.

        The part and all below it move to suit. The pose itself comes first.
        """
        part, kind = np.nonzero(np.arange(self.types) != placement[:, 2:])
        part, kind = part[part > 0], kind[part > 0]
        placements = np.where(self._below[part, :, None], OPEN, placement)
        placements[np.arange(len(part)), part, 2] = kind
        placements = np.concatenate([placement[None], placements])
        regret = np.zeros(len(placements), np.float32)
        trace_down(self._tree, scores, placements, regret, most_regret)
        return placements[regret <= most_regret], regret[regret <= most_regret]
