"""Reading the training images once, and keeping a crop of each object in memory."""

import logging
from collections.abc import Sequence

import numpy as np

from dpm.features.extractor import Extractor
from dpm.features.learned.networks import Network
from dpm.pose.labelled import PoseLabels
from dpm.pose.training.views.augmentation import Crop, cut_out
from dpm.runtime.parallel import Workers
from dpm.training.images import TrainingImage, map_readable
from dpm.training.initialisation.projection import with_patch_maps

_CROP_BYTES = 300_000
_BACKGROUND_SIDE = 400
# A network must tell an object's parts apart, so it sees this many patches across the object.
_PATCHES_ACROSS = 10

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


def with_network(
    network: Network,
    images: list[PoseLabels],
    label: str,
    budget: float,
    seed: int,
    workers: Workers,
) -> tuple[Extractor, list[PoseLabels]]:
    """Fit learned features to the readable images, and give each of those its maps."""
    shapes = map_readable(_shape, images, workers, "Checking images")
    images = [image for image, shape in zip(images, shapes, strict=True) if shape]
    plain = [TrainingImage(image.sample) for image in images]
    extractor, seen = with_patch_maps(
        network, plain, [label], budget, seed, workers, _PATCHES_ACROSS
    )
    return extractor, [a._replace(maps=b.maps) for a, b in zip(images, seen, strict=True)]


def _shape(image: PoseLabels) -> tuple[int, ...]:
    return image.sample.read().shape


def load_crops(
    images: Sequence[PoseLabels], cell_sizes: Sequence[np.ndarray], workers: Workers
) -> list[list[Crop]]:
    """List each image's crops: one for each object of known size, or else the whole background."""
    jobs = list(zip(images, cell_sizes, strict=True))
    return [own or [] for own in map_readable(_load, jobs, workers, "Reading images")]


def whole_image(image: PoseLabels, pixels: np.ndarray, first: int = 0) -> Crop:
    """Make a crop of all of an image, with one of its objects first."""
    corners = image.ignored[:, [(0, 1), (2, 1), (0, 3), (2, 3)]]
    return Crop(
        pixels, np.roll(image.points, -first, axis=0), corners, image.hidden[first], image.maps
    )


def _load(job: tuple[PoseLabels, np.ndarray]) -> list[Crop]:
    image, cell_sizes = job
    pixels = image.sample.read()
    if not len(image.points):
        size = np.array(pixels.shape[1::-1])
        whole = Crop(pixels, image.points, np.empty((0, 4, 2)), np.empty(0, bool), image.maps)
        small = np.ceil(size * min(_BACKGROUND_SIDE / size.max(), 1)).astype(int)
        return [whole.piece(0 * size, size, small)]
    return [
        cut_out(whole_image(image, pixels, at), cell_size)
        for at, cell_size in enumerate(cell_sizes.tolist())
        if cell_size > 0
    ]
