"""From a data set to the pictures that training looks at, which are kept in memory."""

import logging
from collections.abc import Sequence

import numpy as np
from PIL import Image

from dpm.pose.labelled import Labelled
from dpm.pose.training.views import Picture, cut_out
from dpm.runtime.parallel import Workers
from dpm.training.images import map_readable

_PICTURE_BYTES = 300_000
_BACKGROUND_SIDE = 400
_BACKGROUND_CROP = 300

log = logging.getLogger("dpm")


def affordable(images: list[Labelled], budget: float, rng: np.random.Generator) -> list[Labelled]:
    """A random choice whose pictures fit in memory, of which a third at most are backgrounds."""
    shuffled, room = [images[at] for at in rng.permutation(len(images))], budget / _PICTURE_BYTES
    empty = [each for each in shuffled if not len(each.points) and not len(each.avoided)]
    empty = empty[: int(room / 3)]
    posed = [each for each in shuffled if len(each.points)]
    fitting = int((np.cumsum([len(each.points) for each in posed]) <= room - len(empty)).sum())
    if fitting < len(posed):
        log.info(
            "To fit in memory, training uses %d of the %d labelled images", fitting, len(posed)
        )
    return posed[:fitting] + empty or images[:1]


def load_pictures(
    images: Sequence[Labelled], cell_sizes: Sequence[np.ndarray], workers: Workers
) -> list[list[Picture]]:
    """For each image, a picture of each object of known size, or of itself if it has none."""
    jobs = list(zip(images, cell_sizes, strict=True))
    return [own or [] for own in map_readable(_load, jobs, workers, "Reading images")]


def _load(job: tuple[Labelled, np.ndarray]) -> list[Picture]:
    (sample, points, avoided), cell_sizes = job
    pixels = sample.read()
    if not len(points):
        small = Image.fromarray(pixels)
        small.thumbnail((_BACKGROUND_SIDE, _BACKGROUND_SIDE))
        return [Picture(np.asarray(small), points, np.empty((0, 4, 2)))]
    corners = avoided[:, [(0, 1), (2, 1), (0, 3), (2, 3)]]
    return [
        cut_out(Picture(pixels, np.roll(points, -at, axis=0), corners), cell_size)
        for at, cell_size in enumerate(cell_sizes.tolist())
        if cell_size > 0
    ]


def background_view(picture: Picture, rng: np.random.Generator) -> Picture:
    """A random piece of a picture that has no objects, at a random scale."""
    height, width, _ = picture.pixels.shape
    size = np.minimum(_BACKGROUND_CROP * 2 ** rng.uniform(-0.7, 0.7), (width, height))
    corner = rng.uniform(0, (width, height) - size)
    target = np.maximum(size * _BACKGROUND_CROP / size.max(), 16).astype(int).tolist()
    piece = Image.fromarray(picture.pixels).resize(target, box=(*corner, *corner + size))
    return picture._replace(pixels=np.asarray(piece))
