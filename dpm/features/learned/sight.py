"""Running a network over an image of any size: once over the whole, and finer in tiles."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from dpm.features.learned.networks import Network
from dpm.kernels.rect import Rect

LEAST_PATCH = 8.0
"""No model asks for patches of fewer pixels than this."""
# A tile sees this many patches beyond each inner side, so that objects there keep their context.
_SURROUND = 2
# A finer level is added while the patches are larger than wanted by this factor.
_TOLERANCE = 2**0.5


@dataclass(eq=False)
class Sight:
    """One image, and what networks have seen in it. Each level is computed once, for all models."""

    pixels: np.ndarray
    threads: int = 1
    _levels: dict[tuple[Network, int], np.ndarray] = field(default_factory=dict)

    def levels(self, network: Network, finest: float) -> list[np.ndarray]:
        """Give (rows, columns, width) descriptions, down to patches of about `finest` pixels."""
        count = _level_count(network, *self._picture.size, finest)
        for level in range(count):
            if (network, level) not in self._levels:
                whole, pieces = _tiles(network, *self._picture.size, level)
                values = np.empty((*whole.shape, network.width), np.float16)
                for tile in pieces:
                    seen = _described(network, self._picture, whole, tile, self.threads)
                    values[tile.slices] = seen
                self._levels[network, level] = values
        return [self._levels[network, level] for level in range(count)]

    @cached_property
    def _picture(self) -> Image.Image:
        return Image.fromarray(self.pixels)


def _level_count(network: Network, width: int, height: int, finest: float) -> int:
    """Count the levels, each twice as fine, that reach patches of about `finest` pixels."""
    coarsest = math.sqrt(width * height / network.patches)
    return 1 + max(math.ceil(math.log2(coarsest / finest / _TOLERANCE)), 0)


def _tiles(network: Network, width: int, height: int, level: int) -> tuple[Rect, list[Rect]]:
    """Give the grid of patches that spans an image at one level, and the tiles that divide it."""
    aspect = min(max(width / height, 4 / network.patches), network.patches / 4)
    halves = np.sqrt([network.patches / aspect, network.patches * aspect]) / 2
    rows, columns = (2 * halves.round().astype(int)).tolist()
    starts = [(y * rows, x * columns) for y, x in np.ndindex(2**level, 2**level)]
    whole = Rect(0, rows << level, 0, columns << level)
    return whole, [Rect(top, top + rows, left, left + columns) for top, left in starts]


def _described(
    network: Network, picture: Image.Image, whole: Rect, tile: Rect, threads: int
) -> np.ndarray:
    """Give the (rows, columns, width) descriptions of one tile's patches."""
    seen = tile.grown(_SURROUND, _SURROUND) & whole
    box = np.array([seen.left, seen.top, seen.right, seen.bottom]) * np.tile(picture.size, 2)
    rows, columns = (network.stride * side for side in seen.shape)
    resized = picture.resize(
        (columns, rows),
        Image.Resampling.BICUBIC,
        tuple(box / np.tile(whole.shape[::-1], 2)),
        reducing_gap=2,
    )
    lead = network.lead
    shifted = np.pad(np.asarray(resized)[lead:, lead:], [(0, lead), (0, lead), (0, 0)], "edge")
    return network.run(shifted, threads)[tile.within(seen).slices]
