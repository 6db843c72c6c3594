"""Stereo from start to finish: the range of disparities, both views' matches, and occlusions."""

import logging
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from dpm.errors import DpmError
from dpm.grids.pairs import Pair, resized_field
from dpm.grids.parameters import Source, load
from dpm.grids.random_field import UNTRAINED, RandomField, Weights, memory_needed
from dpm.io.images import ImageLike
from dpm.kernels.grids.matching import described
from dpm.kernels.grids.median import disc, weighted_median
from dpm.runtime.keywords import forgiving

# The coarse pass has about this many pixels, and looks this share of the width to either side.
_COARSE_PIXELS, _COARSE_REACH = (14_000, 60_000), 0.37
_MEDIAN_RADIUS, _MEDIAN_CONTRAST, _FILLED_TRUST = 3, 50, 0.2
# Where slopes vary by less than this, a disparity stays near its whole number.
_DAMPING = 2
# These are shares of all pixels.
_LEAST_MATCHED, _LEAST_SURE, _LEAST_PATCH = 0.5, 0.25, 0.001

log = logging.getLogger("dpm")


@forgiving
def stereo(
    left: ImageLike,
    right: ImageLike,
    max_disparity: int | None = None,
    *,
    min_disparity: int | None = None,
    shrink: int | None = None,
    memory: float = 2.0,
    parameters: Source = None,
) -> np.ndarray:
    """Find how far each pixel of the left image lies to the left in the right image.

    Parameters
    ----------
    left, right : path, Pillow image or array
        A rectified pair of one size: a point lies in the same row of both.
    max_disparity, min_disparity : int, optional
        The range to search, in pixels. By default it is found from the pair. With `max_disparity`
        alone, it starts at 0.
    shrink : int, optional
        Match at 1 / `shrink` of the size. The default is the least that fits in `memory`.
    memory : float
        The budget in GB.
    parameters : path, optional
        A file of weights from `scripts/train_stereo.py`, in place of the bundled ones.

    Returns
    -------
    ndarray of float32, (height, width)
        The disparity d: the left pixel (x, y) shows what the right image has at (x - d, y).

    Examples
    --------
    >>> import dpm, skimage.data
    >>> gravel = skimage.data.gravel()[:64]
    >>> round(dpm.stereo(gravel[:, :96], gravel[:, 5:101])[32, 48])
    5
    """
    weights, pair = load(parameters, "stereo", UNTRAINED), Pair(left, right)
    coarse = coarse_pass(pair, weights)
    if min_disparity is None and coarse.reliable:
        _refuse_swapped(pair, coarse.disparities)
    low, high = _search_range(pair, coarse, min_disparity, max_disparity)

    def ends(factor: int) -> tuple[int, int]:
        return math.floor(low / factor), math.ceil(high / factor)

    shrink = pair.fitting_shrink(lambda n: memory_needed(pair.shape(n), *ends(n)), shrink, memory)
    disparity, agreed = _match(*pair.planes(shrink, coarse.matches), *ends(shrink), weights)
    if agreed.mean() < _LEAST_MATCHED or (max_disparity is None and not coarse.reliable):
        log.warning("%s: few pixels match; is the pair rectified, and the range right?", pair.name)
    elif min_disparity is None:  # The coarse pass cannot see the sign of small disparities.
        _refuse_swapped(pair, disparity[agreed])
    return resized_field(disparity[None], pair.shape())[0].clip(low, high)


class CoarsePass(NamedTuple):
    """The sure matches of a small copy of the pair, whose pixels are `scale` times as wide."""

    disparities: np.ndarray
    scale: float
    reliable: bool
    """Whether there are more of them than unrelated images would have."""
    matches: np.ndarray
    """These are their places in both images, as `Pair.planes` takes them."""


def coarse_pass(pair: Pair, weights: Weights) -> CoarsePass:
    pixels = pair.width * pair.height
    shrink = max(math.sqrt(pixels / np.clip(pixels / 16, *_COARSE_PIXELS)), 1)
    height, width = pair.shape(shrink)
    reach = math.ceil(_COARSE_REACH * min(width, 4 * height))
    disparity, agreed = _match(*pair.planes(shrink), -reach, reach, weights)
    # A false match seldom has a whole neighbourhood that agrees with it.
    for step in disc(1):
        near = np.roll(disparity, step, (0, 1))
        agreed &= abs(near - disparity) < 1.5
    y, x = np.nonzero(agreed)
    found = disparity[y, x]
    matches = (np.array([[y, x], [y, (x - found).clip(0, width - 1)]]) + 0.5) / [[height], [width]]
    # The range comes from the patches that are too large to be chance.
    patches = ndimage.label(agreed)[0][y, x]
    found = found[np.bincount(patches)[patches] >= _LEAST_PATCH * agreed.size]
    return CoarsePass(found, pair.width / width, agreed.mean() > _LEAST_SURE, matches)


def _refuse_swapped(pair: Pair, disparities: np.ndarray) -> None:
    negative, positive = (disparities < -0.5).sum(), (disparities > 0.5).sum()
    if negative > max(10 * positive, disparities.size / 10):
        raise DpmError(
            f"{pair.name}: the images seem swapped; give the left one first, "
            "or allow negative disparities with --min-disparity"
        )


def _search_range(
    pair: Pair, coarse: CoarsePass, low: int | None, high: int | None
) -> tuple[int, int]:
    if high is None:
        found = coarse.disparities if coarse.disparities.size else np.zeros(1)
        least, most = coarse.scale * np.quantile(found, [0.001, 0.999])
        # What is too thin for the coarse pass is more often in front than behind.
        low = math.floor(least - 2 * coarse.scale - (most - least) / 12) if low is None else low
        high = max(math.ceil(most + 2 * coarse.scale + (most - least) / 5), low)
    low = low or 0
    if max(low, 1 - pair.width) > min(high, pair.width - 1):
        raise DpmError(f"{pair.name}: no pixel can have a disparity from {low} to {high}")
    return max(low, 1 - pair.width), min(high, pair.width - 1)


def _match(
    left: np.ndarray, right: np.ndarray, low: int, high: int, weights: Weights
) -> tuple[np.ndarray, np.ndarray]:
    """Give the left image's disparities, and where the right image's agree with them."""
    views = described(left), described(right)
    # In a mirror, the right image is the left one. It serves only as a check, so one sweep will do.
    mirrored = np.ascontiguousarray(views[1][..., ::-1]), views[0][..., ::-1]
    back = RandomField(*mirrored, low, high, weights).minimise(1)[:, ::-1]
    whole, last = RandomField(*views, low, high, weights).minimise(), back.shape[1] - 1
    other = np.arange(last + 1) - whole
    agreed = abs(np.take_along_axis(back, other.clip(0, last), 1) - whole) <= 1
    agreed &= (other > 0) & (other < last)  # Pixels that leave the image pile up at its edge.
    filled = _filled(_refined(left, right, whole), agreed)[None]
    trust = np.where(agreed, 1, _FILLED_TRUST)
    return weighted_median(filled, left / _MEDIAN_CONTRAST, trust, disc(_MEDIAN_RADIUS))[0], agreed


def _refined(left: np.ndarray, right: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Move disparities by up to half a pixel, by a step of Lucas and Kanade in a 3 × 3 window."""
    greys, disparity = np.stack([left.sum(axis=0), right.sum(axis=0)]), whole.astype(np.float32)
    slopes, last = np.gradient(greys, axis=2), whole.shape[1] - 1
    other = (np.arange(last + 1) - whole).clip(0, last)
    slope = (slopes[0] + np.take_along_axis(slopes[1], other, 1)) / 2
    # This is about slope · the true disparity, plus any local difference in brightness.
    rise = np.take_along_axis(greys[1], other, 1) - greys[0] + slope * disparity
    means = ndimage.uniform_filter(np.stack([slope, rise, slope**2, slope * rise]), 3, axes=(1, 2))
    variance, covariance = means[2:] - means[0] * means[:2]
    step = (covariance - variance * disparity) / (abs(variance) + _DAMPING)
    return disparity + step.clip(-0.5, 0.5)


def _filled(disparity: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Fill each gap in a row from its farther end, since what is occluded is background."""
    ends = []
    for side in (np.s_[:, :], np.s_[:, ::-1]):
        last = np.maximum.accumulate(known[side] * np.arange(known.shape[1], dtype=np.int32), 1)
        ends.append(np.take_along_axis(np.where(known, disparity, np.inf)[side], last, 1)[side])
    filled = np.minimum(*ends)
    return np.where(np.isfinite(filled), filled, disparity)
