"""The extractor that joins a few channels from a network to the hand-made ones."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpm.features.extractor import HOG, ChannelGroup, Extractor
from dpm.features.learned.networks import NETWORKS
from dpm.features.learned.sight import Sight
from dpm.features.patch_maps import PatchMaps
from dpm.kernels.scratch import Scratch
from dpm.runtime.blas import one_blas_thread

REACH = 0.45
"""A learned channel lies between 0 and twice this."""


@dataclass(frozen=True, eq=False)
class Projection:
    """Reduces a network's description of a patch to K numbers, and those to C channels."""

    mean: np.ndarray
    """(width,) float32: the mean description."""
    basis: np.ndarray
    """(width, K) float32: the principal axes, scaled so that the results fill an int8."""
    axes: np.ndarray
    """(K + 1, C) float32: the channels' weights, and last their offsets."""

    @one_blas_thread()
    def reduced(self, level: np.ndarray) -> np.ndarray:
        offset, result = self.mean @ self.basis, []
        for band in np.array_split(level, -(-level.size >> 22)):
            values = band.reshape(-1, len(self.mean)).astype(np.float32) @ self.basis - offset
            result.append(np.rint(values).clip(-127, 127).astype(np.int8))
        return np.concatenate(result).reshape(*level.shape[:2], -1)

    @one_blas_thread()
    def maps(self, descriptions: tuple[np.ndarray, ...], width: int, height: int) -> PatchMaps:
        channels = (
            each.astype(np.float32) @ self.axes[:-1] + self.axes[-1] for each in descriptions
        )
        to_image = np.diag([1 / width, 1 / height, 1])
        return PatchMaps(descriptions, tuple(c.clip(0, 2 * REACH) for c in channels), to_image)


class Learned(Extractor):
    """HOG, and then a projection of what a network sees. Mirroring leaves those channels alone."""

    def __init__(self, name: str, weights: str, finest: float, projection: Projection) -> None:
        self.name, self.network, self.projection = name, NETWORKS[name], projection
        self.weights = weights
        """The SHA-256 of the network's weights."""
        self.finest = finest
        """The side in pixels of the smallest patches that the objects need."""
        learned = ChannelGroup(range(projection.axes.shape[1]), REACH, 2 * REACH)
        self.groups = (*self.plain.groups, learned)
        self.description_length = projection.basis.shape[1]
        arrays = b"".join(array.tobytes() for array in vars(projection).values())
        self.family = weights, finest, hashlib.sha256(arrays).digest()
        super().__init__()

    def __reduce__(self) -> tuple:
        return Learned, (self.name, self.weights, self.finest, self.projection)

    @property
    def plain(self) -> Extractor:
        return HOG

    def check_available(self) -> None:
        self.network.check_available(self.weights)

    def patch_maps(self, sight: Sight) -> PatchMaps:
        self.check_available()
        descriptions = map(self.projection.reduced, sight.levels(self.network, self.finest))
        return self.projection.maps(tuple(descriptions), *sight.pixels.shape[1::-1])

    def prepare(self, pixels: np.ndarray, scratch: Scratch) -> Any:
        return self.plain.prepare(pixels, scratch)

    def compute(
        self, prepared: Any, cell: int, out: np.ndarray, margin: int, scratch: Scratch
    ) -> None:
        self.plain.compute(prepared, cell, out, margin, scratch)

    def edge_strengths(self, weights: np.ndarray) -> np.ndarray:
        return self.plain.edge_strengths(weights)
