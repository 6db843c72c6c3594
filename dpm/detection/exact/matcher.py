"""Star matching: a window scores its root, plus each part at its best placement."""

from typing import NamedTuple

import numpy as np

from dpm.detection.exact.valid_region import WindowLimits
from dpm.detection.matches import Matches
from dpm.features.extractor import Extractor
from dpm.kernels.exact.correlation import transform_filters
from dpm.kernels.exact.deformation import place_parts, shift_costs
from dpm.kernels.exact.star import Filters, ValidRegion, Workspace, block_scorer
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


class Matcher:
    """A model, laid out for the kernels. It keeps nothing of any image, so threads can share it.

    Models that share a pyramid must all be given the richest `extractor` among them.
    """

    def __init__(self, model: Model, extractor: Extractor | None = None) -> None:
        self.model, self.extractor = model, extractor or model.extractor
        self.limits = WindowLimits(model)
        components = model.components
        self._biases = list(np.column_stack([c.bias for c in components]))

        # A root is the sum of its 6 x 6 pieces, so one kernel serves roots and parts.
        pieces, offsets = [], []
        for index, component in enumerate(components):
            rows, columns, _ = component.root.shape
            root = np.pad(component.root, [(0, PART_SIZE), (0, PART_SIZE), (0, 0)])
            for y in range(0, rows, PART_SIZE):
                for x in range(0, columns, PART_SIZE):
                    pieces.append(root[y : y + PART_SIZE, x : x + PART_SIZE])
                    offsets.append((index, x, y))
        self.roots = Filters(*prepared(np.array(pieces), self.extractor), np.array(offsets))

        halves, odd = np.divmod(np.concatenate([c.anchors for c in components]) + 1, 2)
        owners = np.arange(len(components)).repeat(model.part_count)
        parts = np.concatenate([c.parts for c in components])
        self.parts = Filters(*prepared(parts, self.extractor), np.column_stack([owners, halves]))
        self._costs = shift_costs(np.concatenate([c.deformation for c in components]), odd)
        self._unreachable = np.full((len(self._costs), LANES), -np.inf, np.float32)
        self.sizes = len(components), len(self.roots.in_padding), len(self._costs)
        """These count the components, the planes of root pieces and the planes of parts."""

    def __reduce__(self) -> tuple:
        return Matcher, (self.model, self.extractor)

    def score(
        self,
        region: ValidRegion,
        space: Workspace,
        octave: int,
        cell_size: float,
        threshold: float,
        ready: bool,
    ) -> ScoredBlock:
        """Score every window of a valid region, and list those strictly above `threshold`.

        `octave` chooses the bias. `ready` says that another model has left the tiles transformed.
        """
        model = self.roots, self.parts, self._costs, self._unreachable, self._biases[octave]
        count = block_scorer(self.extractor.channels)(
            *model, region, float(threshold), space, ready
        )
        return ScoredBlock(
            region, space, cell_size, space.best_roots[:count], space.best_scores[:count]
        )

    def trace(self, block: ScoredBlock, roots: np.ndarray, scores: np.ndarray) -> Matches:
        """Place the parts of some of a block's windows, given as rows of its roots and scores."""
        parts = np.empty((len(roots), self.model.part_count, 2), np.int32)
        _, _, responses, extent = block.space.parts
        place_parts(responses, extent, self._costs, self.parts.offsets, roots, parts)
        # A large photo has millions of matches, so their cells take as few bytes as they can.
        whole = np.int16 if max(extent) < 2**14 else np.int32
        roots, parts = roots.astype(whole), parts.astype(whole)
        cell_size = np.full(len(roots), block.cell_size)
        return Matches(scores.copy(), roots[:, 0], roots[:, 1:], parts, cell_size)


def prepared(weights: np.ndarray, extractor: Extractor) -> tuple[np.ndarray, np.ndarray]:
    """Transform (count, 6, 6, channels) filters for the kernels, adding any missing channels.

    The second result is each filter's response to the padding, as (planes, LANES).
    """
    weights = extractor.widened(weights)
    in_padding = weights.sum(axis=(1, 2)) @ extractor.padding_cell
    return transform_filters(weights), np.pad(in_padding, (0, -len(in_padding) % LANES)).reshape(
        -1, LANES
    )
