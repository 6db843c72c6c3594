"""The random field of stereo, whose energy is linear in its weights, and its minimisation."""

from typing import NamedTuple

import numpy as np

from dpm.kernels.grids import matching
from dpm.kernels.grids.matching import COLOURS
from dpm.kernels.grids.propagation import STEPS, Graph, decide, sweep
from dpm.kernels.scratch import aligned_zeros, round_up
from dpm.kernels.simd.short_vector import SHORTS

EDGES = ((0, 1), (0, 3), (0, 9), (1, 0), (3, 0), (9, 0))
"""Each pixel is joined to the pixels that lie this far down and to the right."""
CONTRASTS = (3, 6, 12, 24, 48)
"""An edge is of one kind, from 1 up, for each range of its ends' difference in colour."""
RULED_OUT = 7_200
"""Nine such costs fit in 16 bits. Others stay under half of it, a gap that no messages close."""
_KIND = (np.digitize(np.arange(256), CONTRASTS) + 1).astype(np.uint8)
# A pixel passes on this many 256ths of its belief.
_SHARE = 160
# A node of a coarser grid is a block of this side, so its edges of 1 and 3 are those of 3 and 9.
_BLOCK = 3
_LEAST_BLOCKS, _COARSE_SWEEPS = 30, 3


class Weights(NamedTuple):
    """The weights of the energy. None is negative."""

    data: np.ndarray
    """(TERMS,): the weights of the dissimilarities in `kernels.grids.matching`."""
    smoothness: np.ndarray
    """(edges, kinds, STEPS): what an edge adds once its ends differ by 1, by 2 and by 3."""

    def vector(self) -> np.ndarray:
        return np.concatenate([self.data, self.smoothness.ravel()])


UNTRAINED = Weights(
    np.array([1, 0.75, 0.5, 0.3, 0.5, 0.5, 20]),
    np.einsum("e,k,s->eks", [8, 2, 1] * 2, [1, 1, 1, 0.5, 0.25, 0.25], [1, 1, 1]),
)


def memory_needed(shape: tuple[int, int], low: int, high: int) -> int:
    """Count the bytes of the costs and messages on all grids, and of each pixel's own arrays."""
    rows = shape[0] + max(down for down, _ in EDGES)
    return rows * shape[1] * (9 * round_up(high - low + 1, SHORTS) + 250)


def edge_kinds(colours: np.ndarray) -> np.ndarray:
    """Give (height, width, edges) kinds for (height, 3, width) colours. Kind 0 is no edge."""
    colours = colours.astype(np.int16)
    height, _, width = colours.shape
    kinds = np.zeros((height, width, len(EDGES)), np.uint8)
    for edge, (down, across) in enumerate(EDGES):
        ends = colours[down:, :, across:]
        contrast = abs(ends - colours[: len(ends), :, : ends.shape[2]]).max(axis=1)
        kinds[: len(ends), : ends.shape[2], edge] = _KIND.take(contrast, mode="clip")
    return kinds


class RandomField:
    """The energy of the disparities `low` to `high`, for two images' descriptors.

    Energies are multiplied by `scale`, so that a message fits in a byte.
    """

    def __init__(
        self, left: np.ndarray, right: np.ndarray, low: int, high: int, weights: Weights
    ) -> None:
        count = round_up(high - low + 1, SHORTS)
        self.left, self.right, self.low = left, matching.candidates(right, low, count), low
        penalties = np.pad(weights.smoothness.cumsum(axis=2), [(0, 0), (1, 0), (0, 0)])
        highest_cost = weights.data @ matching.LARGEST_TERMS
        self.scale = 1 / max(penalties.max() / 255, highest_cost / (RULED_OUT / 2), 1e-9)
        self._penalties = np.rint(self.scale * penalties).astype(np.int16)
        self.costs = np.empty((len(left), left.shape[2], count), np.int16)
        data = np.rint(self.scale * matching.PRECISION * weights.data).astype(np.int16)
        matching.match(left, self.right, data, self.costs)
        self.costs[..., high - low + 1 :] = RULED_OUT

    def minimise(self, sweeps: int = 2) -> np.ndarray:
        """Return each pixel's disparity."""
        labels = np.empty(self.costs.shape[:2], np.int32)
        decide(self._propagated(self.costs, self.left[:, COLOURS], sweeps), labels.ravel())
        return labels + self.low

    def features(self, disparity: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """Give a row for each numbered region, whose product with the weights is its energy."""
        terms = matching.terms_at(self.left, self.right, disparity - self.low)
        rows = [np.bincount(regions.ravel(), term.ravel()) for term in terms]
        kinds, shape = edge_kinds(self.left[:, COLOURS]), (_KIND[-1] + 1, STEPS + 1, len(rows[0]))
        for edge, (down, across) in enumerate(EDGES):
            steps = abs(np.roll(disparity, (-down, -across), (0, 1)) - disparity).clip(0, STEPS)
            cells = np.ravel_multi_index((kinds[..., edge], steps, regions), shape)
            counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
            at_least = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
            rows += list(at_least[1:, 1:].reshape(-1, shape[2]))
        return np.transpose(rows)

    def _propagated(self, costs: np.ndarray, colours: np.ndarray, sweeps: int) -> Graph:
        """Pass messages, starting from those of a coarser grid. The last sweep goes forward."""
        height, width, count = costs.shape
        offsets = tuple(down * width + across for down, across in EDGES)
        margin, rows, columns = max(offsets), height // _BLOCK, width // _BLOCK
        kinds = np.pad(edge_kinds(colours).reshape(-1, len(EDGES)), [(margin, 0), (0, 0)])
        messages = aligned_zeros((len(EDGES), len(kinds), count), np.uint8)
        if min(rows, columns) >= _LEAST_BLOCKS:
            centres = colours[1::_BLOCK, :, 1::_BLOCK][:rows, :, :columns]
            coarse = self._propagated(_pooled(costs, rows, columns), centres, _COARSE_SWEEPS)
            if sweeps % 2:
                sweep(coarse, False, _SHARE)
            y, x = np.ogrid[:height, :width]
            blocks = (y // _BLOCK).clip(0, rows - 1) * columns + (x // _BLOCK).clip(0, columns - 1)
            # The margin's rows are copies of row 0, which holds zeros.
            sources = np.pad(blocks.ravel() + max(coarse.offsets), (margin, 0))
            coarse.messages.take(sources, axis=1, out=messages, mode="clip")
        graph = Graph(costs.reshape(-1, count), offsets, kinds, self._penalties, messages)
        for remaining in reversed(range(sweeps)):
            sweep(graph, remaining % 2 == 0, _SHARE)
        return graph


def _pooled(costs: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Add up each block's costs, and divide by the number of edges that a coarse edge replaces."""
    blocks = costs[: rows * _BLOCK, : columns * _BLOCK].view(np.uint16)
    strips = blocks.reshape(rows, _BLOCK, -1).sum(axis=1, dtype=np.uint16)
    strips = strips.reshape(rows, columns, _BLOCK, -1)
    sums = sum(strips[:, :, at] for at in range(_BLOCK))
    return np.minimum(sums // _BLOCK, RULED_OUT).view(np.int16)
