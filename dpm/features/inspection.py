"""The features that detectors see, as plain arrays for study and teaching."""

from typing import NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.features.extractor import HOG
from dpm.features.geometry import CELL, LEVELS_PER_OCTAVE, Geometry, Level
from dpm.features.pyramid import Features
from dpm.features.scaled import ScaledImages
from dpm.io.images import ImageLike, as_rgb
from dpm.kernels.scratch import borrowed_scratch


class PyramidLevel(NamedTuple):
    """One level of a HOG pyramid."""

    features: np.ndarray
    """(rows, columns, 31) float32, as `hog` gives them."""
    scale: float
    """How many times as large as the image this level sees it. A cell spans 8 / scale pixels."""


def hog(image: ImageLike, cell: int = CELL) -> np.ndarray:
    """Compute the HOG features of Felzenszwalb et al. (PAMI 2010), as voc-release5 does.

    Parameters
    ----------
    image : path, PIL.Image or ndarray
        The image. An array is (height, width) or (height, width, 3), in RGB order.
    cell : {8, 4}
        The side of a cell in pixels.

    Returns
    -------
    (rows, columns, 31) float32 ndarray
        Each cell has 18 signed orientations, 9 unsigned ones and 4 gradient energies. The outer
        ring of cells is dropped, so the feature [0, 0] starts at the pixel (cell, cell).

    Examples
    --------
    >>> import dpm, numpy as np
    >>> image = np.zeros((64, 80), np.uint8)
    >>> image[:, 40:] = 255
    >>> features = dpm.hog(image)
    >>> features.shape
    (6, 8, 31)
    >>> int(features[3, 4, :18].argmax())  # The gradient points to the right.
    0
    """
    if cell not in (CELL // 2, CELL):
        raise DpmError(f"a cell must be {CELL // 2} or {CELL} pixels, not {cell}")
    return _hog_levels(as_rgb(image), [Level(0, 0, cell)])[0]


def feature_pyramid(image: ImageLike) -> list[PyramidLevel]:
    """Compute HOG at every scale that a detector searches, with ten levels to an octave.

    Parameters
    ----------
    image : path, PIL.Image or ndarray
        The image, as for `hog`.

    Returns
    -------
    list of PyramidLevel
        The `features` and `scale` of each level, the finest first. The scales fall from 2 until
        the image is about 40 pixels high or wide. Parts are matched ten levels before their root.

    Examples
    --------
    >>> import dpm, numpy as np
    >>> levels = dpm.feature_pyramid(np.zeros((160, 240), np.uint8))
    >>> [(level.scale, level.features.shape) for level in levels[::10]]
    [(2.0, (38, 58, 31)), (1.0, (18, 28, 31)), (0.5, (8, 13, 31)), (0.25, (3, 6, 31))]
    """
    pixels = as_rgb(image)
    geometry, found = Geometry(*pixels.shape[:2]), []
    for step in range(LEVELS_PER_OCTAVE):
        levels = [Level(step, 0, CELL // 2)]
        levels += [Level(step, octave, CELL) for octave in range(geometry.octaves(step))]
        for level, features in zip(levels, _hog_levels(pixels, levels), strict=True):
            found.append(PyramidLevel(features, CELL / geometry.cell_size(level)))
    return sorted(found, key=lambda level: -level.scale)


def _hog_levels(pixels: np.ndarray, levels: list[Level]) -> list[np.ndarray]:
    """Copy some levels of one step out of the pyramid, without their padding."""
    geometry = Geometry(*pixels.shape[:2])
    images = ScaledImages(pixels, geometry, levels[0].step, shared=False)
    with borrowed_scratch() as scratch:
        features = Features(images, HOG, scratch)
        return [features.whole(level)[..., HOG.shape_channels].copy() for level in levels]
