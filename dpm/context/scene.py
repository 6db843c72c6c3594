"""A description of a whole image: VLAD (Jégou et al., CVPR 2010) over patches of our cells."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from dpm.features.extractor import Extractor
from dpm.features.geometry import CELL, Level
from dpm.features.pyramid import at_own_size
from dpm.kernels.scratch import borrowed_scratch
from dpm.runtime.blas import one_blas_thread

PATCH_CELLS = 3
REGIONS = 4
"""An image is described whole, and by its top, middle and bottom thirds."""
# Every image is brought to this many pixels, so that its size does not affect its description.
_AREA = 400 * 300
_SIDES = (64, 1000)


@dataclass(frozen=True, eq=False)
class Codebook:
    """Assigns patches of PATCH_CELLS² cells to W visual words. A set's models share one."""

    mean: np.ndarray
    """(patch length,) float32: the mean patch."""
    projection: np.ndarray
    """(patch length, D) float32: the principal axes of the patches."""
    words: np.ndarray
    """(W, D) float32: the centres of the clusters of projected patches."""

    @classmethod
    def blank(cls, extractor: Extractor) -> "Codebook":
        """Make a codebook that describes every image by zeros, at no cost."""
        patch = np.zeros(PATCH_CELLS**2 * extractor.channels, np.float32)
        return cls(patch, patch[:, None], patch[:1, None])

    @property
    def length(self) -> int:
        """The length of an image's description."""
        return REGIONS * self.words.size


def patches(image: np.ndarray, extractor: Extractor) -> tuple[np.ndarray, np.ndarray]:
    """Give (n, patch length) patches of both cell sizes, and which third each lies in."""
    height, width, _ = image.shape
    size = np.clip(np.array([width, height]) * (_AREA / (width * height)) ** 0.5, *_SIDES)
    resized = Image.fromarray(image).resize(size.round().astype(int).tolist(), Image.Resampling.BOX)
    found, thirds = [], []
    with borrowed_scratch() as scratch:
        features = at_own_size(np.asarray(resized), extractor, scratch)
        for cell, stride in ((CELL // 2, 2), (CELL, 1)):
            values = features.whole(Level(0, 0, cell))
            patch = (PATCH_CELLS, PATCH_CELLS, extractor.channels)
            grid = sliding_window_view(values, patch)[::stride, ::stride]
            rows, columns = grid.shape[:2]
            found.append(grid.reshape(rows * columns, -1))
            thirds.append(np.repeat(np.arange(rows) * (REGIONS - 1) // rows, columns))
        return np.concatenate(found), np.concatenate(thirds)


@one_blas_thread()
def describe_scene(image: np.ndarray, extractor: Extractor, codebook: Codebook) -> np.ndarray:
    """Sum how the patches differ from their nearest word, by region and word, and append a 1."""
    if not codebook.projection.any():
        return np.zeros(codebook.length + 1, np.float32)
    cells, third = patches(image, extractor)
    points, words = (
        cells @ codebook.projection - codebook.mean @ codebook.projection,
        codebook.words,
    )
    nearest = (points @ words.T - np.square(words).sum(axis=1) / 2).argmax(axis=1)
    members = third * len(words) + nearest == np.arange((REGIONS - 1) * len(words))[:, None]
    sums = (members.astype(np.float32) @ (points - words[nearest])).reshape(REGIONS - 1, -1)
    regions = np.vstack([sums.sum(axis=0), sums])
    regions = np.sign(regions) * np.sqrt(abs(regions))
    regions /= np.linalg.norm(regions, axis=1, keepdims=True) + 1e-6
    regions[1:] /= (REGIONS - 1) ** 0.5  # The thirds together weigh as much as the whole.
    return np.append(regions, np.float32(1))
