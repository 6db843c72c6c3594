"""From a data set to the pictures that training looks at, which are kept in memory."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from dpm.data.dataset import Sample
from dpm.errors import DpmError
from dpm.parallel import Workers
from dpm.pose.training.views import Picture, cut_out
from dpm.progress import with_progress

LEAST_POINTS = 2
"""An object with fewer labelled points has no size."""
_BACKGROUND_SIDE = 400
_BACKGROUND_CROP = 240

log = logging.getLogger("dpm")


class Labelled(NamedTuple):
    """The objects of one class in one image."""

    sample: Sample
    points: np.ndarray
    """(n, K, 2): of those that have enough keypoints."""
    avoided: np.ndarray
    """(m, 4): the boxes of the others."""

    @classmethod
    def of(cls, sample: Sample, label: str, count: int) -> "Labelled":
        points = np.full((len(sample.boxes), count, 2), np.nan)
        if sample.keypoints is not None:
            points = sample.keypoints[:, :count]
        enough = np.isfinite(points[..., 0]).sum(axis=1) >= LEAST_POINTS
        usable = (sample.labels == label) & ~sample.difficult & enough
        return cls(
            sample, points[usable], sample.boxes[np.isin(sample.labels, [label, ""]) & ~usable]
        )


def load_pictures(
    images: Sequence[Labelled], cell_sizes: Sequence[np.ndarray], workers: Workers
) -> list[list[Picture]]:
    """For each image, a picture of each object of known size, or of itself if it has none."""
    pictures = []
    outcomes = workers.map(_load, zip(images, cell_sizes, strict=True))
    for outcome in with_progress(outcomes, "Reading images", len(images)):
        if isinstance(outcome, DpmError):
            log.warning("%s; training goes on without it", outcome)
        pictures.append([] if isinstance(outcome, DpmError) else outcome)
    return pictures


def _load(job: tuple[Labelled, np.ndarray]) -> list[Picture] | DpmError:
    (sample, points, avoided), cell_sizes = job
    try:
        pixels = sample.read()
    except DpmError as error:
        return error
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
