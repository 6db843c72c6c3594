"""Reading the training images once, and keeping a crop of each object in memory."""

import logging
from collections.abc import Sequence

import numpy as np
from PIL import Image

from dpm.pose.labelled import PoseLabels
from dpm.pose.training.augmentation import Crop, cut_out
from dpm.runtime.parallel import Workers
from dpm.training.images import map_readable

_CROP_BYTES = 300_000
_BACKGROUND_SIDE = 400

log = logging.getLogger("dpm")


def affordable(
    images: list[PoseLabels], budget: float, rng: np.random.Generator
) -> list[PoseLabels]:
    """Choose random images whose crops fit in `budget` bytes, a third at most for backgrounds."""
    shuffled, room = [images[at] for at in rng.permutation(len(images))], budget / _CROP_BYTES
    empty = [each for each in shuffled if not len(each.points) and not len(each.ignored)]
    empty = empty[: int(room / 3)]
    posed = [each for each in shuffled if len(each.points)]
    fitting = int((np.cumsum([len(each.points) for each in posed]) <= room - len(empty)).sum())
    if fitting < len(posed):
        log.info("To fit in memory, training uses %d of %d labelled images", fitting, len(posed))
    return posed[:fitting] + empty or images[:1]


def load_crops(
    images: Sequence[PoseLabels], cell_sizes: Sequence[np.ndarray], workers: Workers
) -> list[list[Crop]]:
    """List each image's crops: one for each object of known size, or else the whole background."""
    jobs = list(zip(images, cell_sizes, strict=True))
    return [own or [] for own in map_readable(_load, jobs, workers, "Reading images")]


def _load(job: tuple[PoseLabels, np.ndarray]) -> list[Crop]:
    (sample, points, ignored), cell_sizes = job
    pixels = sample.read()
    if not len(points):
        small = Image.fromarray(pixels)
        small.thumbnail((_BACKGROUND_SIDE, _BACKGROUND_SIDE))
        return [Crop(np.asarray(small), points, np.empty((0, 4, 2)))]
    corners = ignored[:, [(0, 1), (2, 1), (0, 3), (2, 3)]]
    return [
        cut_out(Crop(pixels, np.roll(points, -at, axis=0), corners), cell_size)
        for at, cell_size in enumerate(cell_sizes.tolist())
        if cell_size > 0
    ]
