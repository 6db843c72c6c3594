"""Preparing two images for matching, as *planes*: (3, height, width) float32, from 0 to 255."""

import logging
from collections.abc import Callable
from os import PathLike

import numpy as np
from PIL import Image

from dpm.errors import DpmError
from dpm.io.images import ImageLike, as_rgb

_LEAST_SIDE = 16
# A pair is brightened until its lightest hundredth reaches this level.
_LEAST_WHITE = 180
_SAMPLES = 20_000
_QUANTILES = np.linspace(0.01, 0.99, 25)

log = logging.getLogger("dpm")


class Pair:
    """Two images of one size, and their name for messages."""

    def __init__(self, first: ImageLike, second: ImageLike) -> None:
        paths = [str(image) for image in (first, second) if isinstance(image, str | PathLike)]
        self.name = " and ".join(paths) if len(paths) == 2 else "the pair"
        images = [Image.fromarray(as_rgb(image)) for image in (first, second)]
        sizes = " and ".join(f"{image.width} × {image.height}" for image in images)
        self.width, self.height = images[0].size
        if images[0].size != images[1].size:
            raise DpmError(f"{self.name}: the images must have one size, not {sizes} pixels")
        if min(self.width, self.height) < _LEAST_SIDE:
            raise DpmError(f"{self.name}: a side needs {_LEAST_SIDE} pixels or more, not {sizes}")
        if any(map(_is_grey, images)):
            images = [image.convert("L").convert("RGB") for image in images]
        self._images = images

    def shape(self, shrink: float = 1) -> tuple[int, int]:
        return max(round(self.height / shrink), 2), max(round(self.width / shrink), 2)

    def planes(
        self, shrink: float = 1, matches: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Shrink the images, give the second the first's exposure, and brighten a dim pair.

        The exposures are compared at `matches`, which is (2, 2, n): for each image, the rows and
        columns of the same n points, as shares of its height and width. The default is everywhere.
        """
        shape = self.shape(shrink)
        images = [image.resize(shape[::-1], Image.Resampling.BICUBIC) for image in self._images]
        if matches is None or not matches.size:
            matches = np.stack([np.random.default_rng(0).random((2, _SAMPLES))] * 2)
        places = (matches * np.reshape(shape, (2, 1))).astype(int)
        first, second = map(np.asarray, images)
        wanted, found = (
            np.quantile(image[rows, columns], _QUANTILES, axis=0).T
            for image, (rows, columns) in zip((first, second), places, strict=True)
        )
        gain = np.float32(max(_LEAST_WHITE / max(wanted.max(), 1), 1))
        curves = (gain * np.array(list(map(_tone_curve, found, wanted)))).astype(np.float32)
        matched = np.stack([curve.take(second[..., c]) for c, curve in enumerate(curves)])
        return np.ascontiguousarray(first.transpose(2, 0, 1)) * gain, matched

    def fitting_shrink(self, need: Callable[[int], int], shrink: int | None, memory: float) -> int:
        """Check or choose the factor to shrink by, given the bytes that each factor would need."""
        most = min(self.width, self.height) // _LEAST_SIDE
        if not memory > 0:
            raise DpmError(f"memory must be above 0, not {memory}")
        if shrink is not None and not 1 <= shrink <= most:
            raise DpmError(f"{self.name}: shrink must be between 1 and {most}, not {shrink}")
        for factor in [shrink] if shrink else range(1, most + 1):
            if need(factor) <= memory * 1e9:
                if factor > 1 and not shrink:
                    message = "%s: matching at 1/%d of the size, to fit in --memory %g GB"
                    log.warning(message, self.name, factor, memory)
                return factor
        raise DpmError(
            f"{self.name}: this needs {need(factor) / 1e9:.3g} GB of memory, and may use "
            f"{memory:g}; raise --memory or --shrink"
        )


def _is_grey(image: Image.Image) -> bool:
    red, green, blue = (band.tobytes() for band in image.split())
    return red == green == blue


def _tone_curve(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Tabulate the map of 256 levels that takes one list of quantiles to the other."""
    levels, group = np.unique(found, return_inverse=True)
    targets = np.bincount(group, wanted) / np.bincount(group)
    # Beyond the quantiles, the curve keeps its mean slope.
    slope, every = (np.ptp(wanted) + 1) / (np.ptp(found) + 1), np.arange(256)
    beyond = every - every.clip(levels[0], levels[-1])
    return (np.interp(every, levels, targets) + slope * beyond).clip(0, 255)


def resized(planes: np.ndarray, shape: tuple[int, ...], cubic: bool = False) -> np.ndarray:
    """Resample (count, height, width) float32 planes to this height and width."""
    method = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    size = int(shape[1]), int(shape[0])
    return np.stack([np.asarray(Image.fromarray(plane).resize(size, method)) for plane in planes])


def resized_field(field: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample planes of horizontal and perhaps vertical offsets, and scale them to match."""
    growth = np.divide(shape, field.shape[1:], dtype=np.float32)[::-1]
    return resized(field * growth[: len(field), None, None], shape)
