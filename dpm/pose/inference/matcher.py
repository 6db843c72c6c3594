"""Matching a tree of parts to one pyramid level, by dynamic programming."""

import numpy as np

from dpm.detection.exact.matcher import prepared
from dpm.detection.exact.workspace import room_for_responses
from dpm.features.geometry import Geometry, Level, cells_to_pixels, pixels_to_cells
from dpm.features.pyramid import Features
from dpm.kernels.exact.correlation import correlator
from dpm.kernels.exact.deformation import SHIFTS, placement_costs
from dpm.kernels.exact.tree import OPEN, Tree, by_rows, pass_up, trace_down
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import round_up
from dpm.kernels.simd.vector import LANES
from dpm.model.star import PART_SIZE
from dpm.pose.model import POSE_CELL, Parts

OWN_SIZE = Level(0, 0, POSE_CELL)
"""The level of an image that is neither shrunk nor enlarged."""
# A placement is a filter's top-left cell, and the part's point lies this many cells further on.
_TO_CENTRE = PART_SIZE // 2


def placements_in(geometry: Geometry, level: Level) -> Rect:
    """Give the placements at which a part's point lies inside the image."""
    rows, columns = geometry.cells(level).shape
    first = -_TO_CENTRE - 1  # HOG drops the outer ring of cells.
    return Rect(first, first + rows + 3, first, first + columns + 3)


def to_pixels(placements: np.ndarray, geometry: Geometry, level: Level) -> np.ndarray:
    """Convert (..., 2) placements at a level to the parts' points, as x and y in the image."""
    height, width = geometry.pixels(level.step, level.octave).shape
    cell_size = POSE_CELL * np.array([geometry.width / width, geometry.height / height])
    return cells_to_pixels(placements + _TO_CENTRE, np.zeros(2), cell_size)[..., :2]


def to_placements(points: np.ndarray) -> np.ndarray:
    """Invert `to_pixels` at the level `OWN_SIZE`, without rounding."""
    return pixels_to_cells(points, POSE_CELL) - _TO_CENTRE


class TreeMatcher:
    """Matches one tree of parts. It keeps nothing of any image, so threads may share it.

    A pose's placement is (P, 3): each part's x, y and type, in cells from the scores' corner.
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
        """Entry [a, b] says whether part b is part a or one of its descendants."""
        for part in range(1, count):
            self._below[:, part] |= self._below[:, parts.parents[part]]

    def __reduce__(self) -> tuple:
        return TreeMatcher, (self.parts,)

    def appearance(self, features: Features, level: Level, rect: Rect) -> np.ndarray:
        """Compute the filters' responses at the placements `rect`, laid out for the tree kernel."""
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
        """View the scores as (rows, P, T, columns)."""
        count = len(self.parts.parents)
        return scores[:, : count * self.types].reshape(len(scores), count, self.types, -1)

    def match(self, scores: np.ndarray) -> np.ndarray:
        """Score the best pose of each root, as (rows, T, columns). This overwrites `scores`."""
        pass_up(self._tree, scores)
        return scores[:, : self.types] + self.parts.pairs[0, :, :1]

    def trace(self, scores: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Backtrack after `match`, from (n, 3) roots to their (n, P, 3) best placements."""
        placements = np.full((len(roots), len(self.parts.parents), 3), OPEN)
        placements[:, 0] = roots
        trace_down(self._tree, scores, placements, np.zeros(len(roots), np.float32), np.inf)
        return placements

    def best(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the best pose's score and its (P, 3) placement. This overwrites `scores`."""
        roots = self.match(scores)
        y, kind, x = np.unravel_index(roots.argmax(), roots.shape)
        return float(roots[y, kind, x]), self.trace(scores, np.array([[x, y, kind]]))[0]

    def vary(
        self, scores: np.ndarray, placement: np.ndarray, max_gap: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give a traced pose's variants and their loss of score, which is at most `max_gap`.

        A variant forces another type on one part, and lets that part and its descendants move.
        The pose itself comes first.
        """
        part, kind = np.nonzero(np.arange(self.types) != placement[:, 2:])
        part, kind = part[part > 0], kind[part > 0]
        placements = np.where(self._below[part, :, None], OPEN, placement)
        placements[np.arange(len(part)), part, 2] = kind
        placements = np.concatenate([placement[None], placements])
        score_gap = np.zeros(len(placements), np.float32)
        trace_down(self._tree, scores, placements, score_gap, max_gap)
        return placements[score_gap <= max_gap], score_gap[score_gap <= max_gap]
