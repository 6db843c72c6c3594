"""Matching a tree of parts to one pyramid level, by dynamic programming."""

from typing import NamedTuple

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
from dpm.pose.model import COVERED, HIDDEN, POSE_CELL, Parts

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


def to_placements(points: np.ndarray, cell_size: float = POSE_CELL) -> np.ndarray:
    """Invert `to_pixels`, without rounding. The level is `OWN_SIZE` by default."""
    return pixels_to_cells(points, cell_size) - _TO_CENTRE


class Appearance(NamedTuple):
    """The filters' responses in a rectangle of a level. Positions count from its corner."""

    scores: np.ndarray
    """(rows, maps, columns), laid out for the tree kernel. Matching overwrites them."""
    responses: np.ndarray
    """(planes, rows, columns, LANES): the same values as the correlator gave them."""
    picture: Rect
    """The positions that lie inside the image."""

    def under(self, placements: np.ndarray, types: int) -> np.ndarray:
        """Give each part's own response at (..., P, 3) placements, or -inf beyond the rectangle."""
        (_, rows, columns, _), (x, y, kind) = self.responses.shape, np.moveaxis(placements, -1, 0)
        plane, lane = np.divmod(np.arange(kind.shape[-1]) * types + kind, LANES)
        row, column = y.clip(0, rows - 1), x.clip(0, columns - 1)
        within = (row == y) & (column == x)
        return np.where(within, self.responses[plane, row, column, lane], -np.inf)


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
        never = np.full((count, self.types, 3), -np.inf, np.float32)
        unseen = parts.occlusion.scores if parts.occlusion else never
        self.hidden = unseen[..., HIDDEN]
        """(P, T): the score that stands in for the response of a hidden part."""
        detached = np.ascontiguousarray(unseen[..., COVERED:])
        self.tree = Tree(parts.parents, parts.anchors, costs, parts.pairs, detached)

    def __reduce__(self) -> tuple:
        return TreeMatcher, (self.parts,)

    def appearance(self, features: Features, level: Level, rect: Rect) -> Appearance:
        """Compute the filters' responses at the placements `rect`."""
        rows, columns = rect.shape
        width = round_up(columns, LANES)
        reads = rect._replace(right=rect.left + width)
        tiles, computed, values, extent = room_for_responses(
            features, level, reads, self._planes, False, "parts"
        )
        top, _, left, _ = computed.within(extent)
        correlator(self.extractor.channels)(tiles, False, self._weights, values, top, left)
        scores = features.scratch.array("tree scores", (rows, self._planes * LANES, width))
        own = rect.within(extent)
        by_rows(values, own.top, own.left, columns, scores)
        picture = placements_in(features.geometry, level).within(rect)
        return Appearance(scores, values[:, *own.slices], picture)

    def by_part(self, scores: np.ndarray) -> np.ndarray:
        """View the scores as (rows, P, T, columns)."""
        count = len(self.parts.parents)
        return scores[:, : count * self.types].reshape(len(scores), count, self.types, -1)

    def match(self, seen: Appearance, tree: Tree | None = None) -> np.ndarray:
        """Score the best pose of each root, as (rows, T, columns).

        Training gives a `tree` of its own, with scores in which parts are already free to hide.
        """
        if tree is None and self.parts.occlusion:
            scores = self.by_part(seen.scores)
            np.maximum(scores, self.hidden[..., None], out=scores)
            scores[..., seen.responses.shape[2] :] = -np.inf
        pass_up(tree or self.tree, seen.picture, seen.scores)
        return seen.scores[:, : self.types] + self.parts.pairs[0, :, :1]

    def trace(
        self, seen: Appearance, roots: np.ndarray, tree: Tree | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Backtrack after `match`, from (n, 3) roots to (n, P, 3) placements and (n, P) margins.

        A part with a negative margin is detached. Its placement is a guess, unless a `tree` is
        given, and it is then the one that was scored.
        """
        placements = np.full((len(roots), len(self.parts.parents), 3), OPEN)
        placements[:, 0] = roots
        return placements, self._complete(seen, placements, np.inf, tree)[0]

    def best(
        self, seen: Appearance, tree: Tree | None = None
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Match, and give the best pose's score, its (P, 3) placement and its (P,) margins."""
        roots = self.match(seen, tree)
        y, kind, x = np.unravel_index(roots.argmax(), roots.shape)
        (placement,), (margins,) = self.trace(seen, np.array([[x, y, kind]]), tree)
        return float(roots[y, kind, x]), placement, margins

    def vary(
        self, seen: Appearance, placement: np.ndarray, max_gap: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give a traced pose's variants and their loss of score, which is at most `max_gap`.

        A variant forces another type on one part, and lets that part and its descendants move.
        The pose itself comes first.
        """
        part, kind = np.nonzero(np.arange(self.types) != placement[:, 2:])
        part, kind = part[part > 0], kind[part > 0]
        placements = np.where(self.parts.below[part, :, None], OPEN, placement)
        placements[np.arange(len(part)), part, 2] = kind
        placements = np.concatenate([placement[None], placements])
        _, score_gap = self._complete(seen, placements, max_gap)
        return placements[score_gap <= max_gap], score_gap[score_gap <= max_gap]

    def _complete(
        self, seen: Appearance, placements: np.ndarray, max_gap: float, tree: Tree | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Place the OPEN parts, and give the margins and each pose's loss of score."""
        margins = np.full(placements.shape[:2], np.inf, np.float32)
        score_gap = np.zeros(len(placements), np.float32)
        model = tree or self.tree, seen.picture, seen.scores
        trace_down(*model, placements, margins, score_gap, max_gap, tree is None)
        return margins, score_gap
