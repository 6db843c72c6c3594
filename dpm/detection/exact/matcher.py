"""Star matching: a window scores its root, plus each part at its best placement.

In a model with a grammar, the stars' scores then go on to its rules.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dpm.detection.exact.grammar import RuleMatcher
from dpm.detection.exact.valid_region import WindowLimits
from dpm.detection.matches import Matches
from dpm.detection.scales import Scale
from dpm.features.extractor import Extractor
from dpm.features.pyramid import Features
from dpm.kernels.exact.correlation import transform_filters
from dpm.kernels.exact.deformation import MAX_SHIFT, place_parts, shift_costs
from dpm.kernels.exact.grammar import RuleMaps
from dpm.kernels.exact.star import Filters, LargeParts, ValidRegion, Workspace, block_scorer
from dpm.kernels.rect import Rect
from dpm.kernels.scratch import Scratch
from dpm.kernels.simd.vector import LANES
from dpm.model.star import PART_SIZE, Model


class ScoredBlock(NamedTuple):
    """A model's scores over one block. They are valid until the workspace is used again."""

    valid_region: ValidRegion
    space: Workspace
    cell_size: float
    """A root's cell spans this many pixels of the image."""
    roots: np.ndarray
    """(n, 3): the best component, x and y at each position that scores above the threshold."""
    scores: np.ndarray
    """(n,): the scores of those windows."""
    rules: RuleMaps | None = None
    """The maps of a grammar. `roots` then lists its rules, and `space` holds its stars' maps."""


class Matcher:
    """A model, laid out for the kernels. It keeps nothing of any image, so threads can share it.

    Models that share a pyramid must all be given the richest `extractor` among them.
    """

    def __init__(self, model: Model, extractor: Extractor | None = None) -> None:
        self.model, self.extractor = model, extractor or model.extractor
        self._limits = WindowLimits(model)
        components = model.components
        self._biases = list(np.column_stack([c.bias for c in components]))

        pieces, offsets = _pieces(component.root for component in components)
        self.roots = Filters(*prepared(pieces, self.extractor), offsets)

        halves, odd = np.divmod(np.concatenate([c.anchors for c in components]) + 1, 2)
        owners = np.arange(len(components)).repeat(model.part_counts)
        pieces, self._part_pieces = _pieces(part for c in components for part in c.parts)
        pieces = pieces.reshape(-1, PART_SIZE, PART_SIZE, model.extractor.channels)
        self.parts = Filters(*prepared(pieces, self.extractor), np.column_stack([owners, halves]))
        self._costs = shift_costs(np.concatenate([c.deformation for c in components]), odd)
        self._unreachable = np.full((len(self._costs), LANES), -np.inf, np.float32)
        self.sizes = len(components), len(self.roots.in_padding), len(self.parts.in_padding)
        """These count the components, and the planes of the roots' and of the parts' pieces."""
        self.rules = RuleMatcher(model, self.parts.offsets, self._costs) if model.grammar else None

    def __reduce__(self) -> tuple:
        return Matcher, (self.model, self.extractor)

    def valid_region(self, root_cells: Rect, part_cells: Rect, block: Rect) -> ValidRegion | None:
        """Say where the stars must be scored for a block of windows, if anywhere."""
        stars = self.rules.stars_needed(block) if self.rules else block
        return self._limits.valid_region(root_cells, part_cells, stars)

    def score(
        self,
        features: Features,
        scale: Scale,
        block: Rect,
        region: ValidRegion,
        space: Workspace,
        threshold: float,
        ready: bool,
    ) -> ScoredBlock | None:
        """Score every window of a block, if it has any, and list those strictly above `threshold`.

        `ready` says that another model has left the tiles transformed.
        """
        model = self.roots, self.parts, self._costs, self._unreachable, self._biases[scale.bias]
        least = np.inf if self.rules else float(threshold)
        large = self._large_parts(region, features.scratch)
        count = block_scorer(self.extractor.channels)(*model, region, least, space, ready, large)
        maps, geometry = None, features.geometry
        if self.rules:
            if not (maps := self.rules.room(geometry.cells(scale.roots), block, features.scratch)):
                return None
            count = self.rules.score(space.scores, region, scale.bias, float(threshold), maps)
        best, cell_size = maps or space, geometry.cell_size(scale.roots)
        return ScoredBlock(
            region, space, cell_size, best.best_roots[:count], best.best_scores[:count], maps
        )

    def trace(self, block: ScoredBlock, roots: np.ndarray, scores: np.ndarray) -> Matches:
        """Place the parts of some of a block's windows, given as rows of its roots and scores."""
        _, _, responses, extent = block.space.parts
        if self.rules and block.rules:
            parts = self.rules.trace(block.rules, block.space.parts, roots)
        else:
            parts = np.empty((len(roots), self.model.part_count, 2), np.int32)
            place_parts(responses, extent, self._costs, self.parts.offsets, roots, parts)
        # A large photo has millions of matches, so their cells take as few bytes as they can.
        whole = np.int16 if max(extent) < 2**14 else np.int32
        roots, parts = roots.astype(whole), parts.astype(whole)
        cell_size = np.full(len(roots), block.cell_size)
        return Matches(scores.copy(), roots[:, 0], roots[:, 1:], parts, cell_size)

    def _large_parts(self, region: ValidRegion, scratch: Scratch) -> LargeParts | None:
        if len(self._part_pieces) == (count := len(self.parts.offsets)):
            return None
        placements = region.spread.scaled(2).grown(MAX_SHIFT, MAX_SHIFT)
        rows, columns = placements.shape
        limits = np.full((count, 4), (0, rows, 0, columns))
        sums = scratch.array("sums of pieces", (count, rows, columns + LANES))
        return LargeParts(self._part_pieces, placements, limits, sums)


def _pieces(filters: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Cut filters into 6 x 6 pieces, and give each piece's filter, x and y too.

    A filter's response is the sum of its pieces', so one kernel serves filters of every size.
    """
    pieces, offsets = [], []
    for index, weights in enumerate(filters):
        rows, columns, channels = weights.shape
        padded = np.zeros((rows + PART_SIZE, columns + PART_SIZE, channels), np.float32)
        padded[:rows, :columns] = weights
        for y in range(0, rows, PART_SIZE):
            for x in range(0, columns, PART_SIZE):
                pieces.append(padded[y : y + PART_SIZE, x : x + PART_SIZE])
                offsets.append((index, x, y))
    return np.array(pieces, np.float32), np.array(offsets)


def prepared(weights: np.ndarray, extractor: Extractor) -> tuple[np.ndarray, np.ndarray]:
    """Transform (count, 6, 6, channels) filters for the kernels, adding any missing channels.

    The second result is each filter's response to the padding, as (planes, LANES).
    """
    weights = extractor.widened(weights)
    in_padding = weights.sum(axis=(1, 2)) @ extractor.padding_cell
    return transform_filters(weights), np.pad(in_padding, (0, -len(in_padding) % LANES)).reshape(
        -1, LANES
    )
