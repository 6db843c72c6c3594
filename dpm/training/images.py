"""The images of a training run: checked once, and shrunk where that loses nothing."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.io.images import as_rgb
from dpm.io.sources import find_sources
from dpm.runtime.parallel import Item, Result, Workers
from dpm.runtime.progress import with_progress
from dpm.structures.boxes import areas
from dpm.training.initialisation.design import ROOT_AREAS

# A larger photo is halved, while its smallest object still fills a root.
_COMFORTABLE_PIXELS = 1 << 20

log = logging.getLogger("dpm")


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """A sample as training sees it: reduced by `shrink` on each side, boxes and all."""

    sample: Sample
    shrink: int = 1
    kept: np.ndarray | None = None
    """The pixels, where keeping them saves decoding a large file in every round."""

    def read(self) -> np.ndarray:
        return _shrunk(self.sample.read(), self.shrink) if self.kept is None else self.kept

    def objects(self, label: str) -> tuple[np.ndarray, np.ndarray]:
        boxes, difficult = self.sample.objects(label)
        return boxes / self.shrink, difficult

    def positives(self, label: str) -> np.ndarray:
        boxes, difficult = self.objects(label)
        return boxes[~difficult]


def background_samples(folder: Path) -> list[Sample]:
    if not folder.is_dir():
        raise DpmError(f"{folder}: no such folder of background photos")
    sources, problems = find_sources([folder])
    if problems:
        raise problems[0]
    nothing = np.empty((0, 4)), np.empty(0, str), np.empty(0, bool)
    return [Sample(source.name, source.path, *nothing) for source in sources if not source.is_video]


def prepare_images(
    samples: Sequence[Sample], labels: Sequence[str], budget: float, workers: Workers
) -> list[TrainingImage]:
    """Decode every image once, naming those that fail. Up to `budget` bytes stay in memory."""
    images = []
    prepared = map_readable(partial(prepare_image, labels), samples, workers, "Checking images")
    for sample, image in zip(samples, prepared, strict=True):
        if image is not None:
            image = replace(image, sample=sample)  # A cluster sends back a copy.
            budget -= 0 if image.kept is None else image.kept.nbytes
            images.append(image if budget >= 0 else replace(image, kept=None))
    return images


def map_readable(
    read: Callable[[Item], Result], items: Sequence[Item], workers: Workers, title: str
) -> Iterator[Result | None]:
    """Yield `read(item)` under a progress bar. An unreadable image gives a warning, and None."""
    outcomes = workers.map(partial(_result_or_error, read), items)
    for outcome in with_progress(outcomes, title, len(items)):
        if isinstance(outcome, DpmError):
            log.warning("%s; training goes on without it", outcome)
        yield None if isinstance(outcome, DpmError) else outcome


def _result_or_error(read: Callable[[Item], Result], item: Item) -> Result | DpmError:
    try:
        return read(item)
    except DpmError as error:
        return error


def prepare_image(labels: Sequence[str], sample: Sample) -> TrainingImage:
    pixels = sample.read()
    wanted = np.isin(sample.labels, labels) & ~sample.difficult
    smallest, shrink = areas(sample.boxes[wanted]).min(initial=np.inf), 1
    while (
        pixels.size / 3 > _COMFORTABLE_PIXELS * shrink**2
        and smallest > 8 * ROOT_AREAS[1] * shrink**2
    ):
        shrink *= 2
    return TrainingImage(sample, shrink, _shrunk(pixels, shrink) if shrink > 1 else None)


def _shrunk(pixels: np.ndarray, factor: int) -> np.ndarray:
    return pixels if factor == 1 else as_rgb(Image.fromarray(pixels).reduce(factor))
