"""The images of a training run: checked once, and shrunk where that loses nothing."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from dpm.detection.matches import Regions
from dpm.errors import DpmError
from dpm.features.patch_maps import PatchMaps
from dpm.io.datasets.dataset import Sample
from dpm.io.images import IMAGE_SUFFIXES, as_rgb
from dpm.io.sources import find_sources
from dpm.runtime.parallel import Item, Result, Workers
from dpm.runtime.progress import with_progress
from dpm.structures.boxes import areas, upside_down
from dpm.training.calibration.near_duplicates import duplicate_groups, thumbnails
from dpm.training.initialisation.design import ROOT_AREAS

# A larger photo is halved, while its smallest object still fills a root.
_COMFORTABLE_PIXELS = 1 << 20
# The images of a set up to this size are visited so often that they stay in memory.
_SMALL_SET = 500
# The frames of a long video are near-duplicates, and still teach more than one of them does.
_LEAST_WEIGHT = 0.2

log = logging.getLogger("dpm")


class Guesses(NamedTuple):
    """The look-alikes of a class in one image, which may be objects that nobody labelled."""

    boxes: np.ndarray
    corners: np.ndarray | None
    sure: np.ndarray
    """(n,) bool: these count as positives, and the others as neither positives nor negatives."""


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """A sample as training sees it. Its pixels and boxes are reduced by `shrink` on each side."""

    sample: Sample
    shrink: int = 1
    kept: np.ndarray | None = None
    """The pixels, if they stay in memory to save decoding the file in every round."""
    group: int = 0
    """A number that near-duplicates share."""
    weight: float = 1.0
    """How much its objects count. Near-duplicates share one image's weight."""
    maps: PatchMaps | None = None
    """What a network saw in it, if the features are learned."""

    def read(self) -> np.ndarray:
        return _shrunk(self.sample.read(), self.shrink) if self.kept is None else self.kept

    @cached_property
    def labels(self) -> Sample:
        """The sample with its boxes in the pixels that `read` gives."""
        boxes, corners = self.sample.boxes, self.sample.corners
        corners = None if corners is None else corners / self.shrink
        return replace(self.sample, boxes=boxes / self.shrink, corners=corners, unclipped=None)

    def with_guesses(self, label: str, guesses: Guesses) -> "TrainingImage":
        """Add look-alikes to the labels. The doubtful ones become difficult objects."""
        sample, corners = self.sample, None
        if guesses.corners is not None or sample.corners is not None:
            corners = np.full((len(sample.boxes) + len(guesses.boxes), 4, 2), np.nan)
            if sample.corners is not None:
                corners[: len(sample.boxes)] = sample.corners
            if guesses.corners is not None:
                corners[len(sample.boxes) :] = self.shrink * guesses.corners
        sample = replace(
            sample,
            boxes=np.vstack([sample.boxes, self.shrink * guesses.boxes]),
            labels=np.append(sample.labels, [label] * len(guesses.boxes)),
            difficult=np.append(sample.difficult, ~guesses.sure),
            corners=corners,
        )
        return replace(self, sample=sample)

    def turned(self, quarters: int) -> "TrainingImage":
        """Give the image and its boxes turned anticlockwise by that many right angles."""
        if not quarters:
            return self
        pixels, boxes, maps = self.read(), self.labels.boxes, self.maps
        for _ in range(quarters):
            maps = maps and maps.warped(
                np.array([[0, -1], [1, 0]]), np.array([0, -pixels.shape[1]])
            )
            pixels, boxes = np.rot90(pixels), upside_down(boxes[:, [1, 0, 3, 2]], pixels.shape[1])
        sample = replace(self.sample, boxes=boxes, corners=None)
        return TrainingImage(sample, kept=pixels.copy(), maps=maps)

    def objects(self, label: str) -> tuple[Regions, np.ndarray]:
        """Give the objects of a class and its ignore regions, and say which are difficult."""
        sample = self.labels
        rows = (sample.labels == label) | (sample.labels == "")
        return Regions(sample.boxes, sample.corners).take(rows), sample.difficult[rows]

    def positive_regions(self, label: str) -> Regions:
        regions, difficult = self.objects(label)
        return regions.take(~difficult)

    def positives(self, label: str) -> np.ndarray:
        return self.positive_regions(label).boxes


def background_samples(folder: Path) -> list[Sample]:
    if not folder.is_dir():
        raise DpmError(f"{folder}: no such folder of background photos")
    sources, problems = find_sources([folder])
    if problems:
        raise problems[0]
    nothing = np.empty((0, 4)), np.empty(0, str), np.empty(0, bool)
    return [
        Sample(source.name, source.path, *nothing)
        for source in sources
        if source.path.suffix.lower() in IMAGE_SUFFIXES
    ]


def prepare_images(
    samples: Sequence[Sample], labels: Sequence[str], budget: float, workers: Workers
) -> list[TrainingImage]:
    """Decode every image once, naming those that fail. Up to `budget` bytes stay in memory."""
    images, pictures = [], []
    keep = len(samples) <= _SMALL_SET and workers.scheduler is None
    prepared = map_readable(partial(_prepare, labels, keep), samples, workers, "Checking images")
    for sample, outcome in zip(samples, prepared, strict=True):
        if outcome is not None:
            image = replace(outcome[0], sample=sample)  # A cluster sends back a copy.
            budget -= 0 if image.kept is None else image.kept.nbytes
            images.append(image if budget >= 0 else replace(image, kept=None))
            pictures.append(outcome[1])
    groups = duplicate_groups(pictures, [image.sample.image for image in images])
    weights = np.maximum(1 / np.bincount(groups)[groups], _LEAST_WEIGHT)
    return [
        replace(image, group=group, weight=weight)
        for image, group, weight in zip(images, groups.tolist(), weights.tolist(), strict=True)
    ]


def _prepare(labels: Sequence[str], keep: bool, sample: Sample) -> tuple[TrainingImage, np.ndarray]:
    image = prepare_image(labels, sample)
    described = thumbnails(image.read(), image.labels.boxes)
    return image if keep or image.shrink > 1 else replace(image, kept=None), described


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
    return TrainingImage(sample, shrink, _shrunk(pixels, shrink))


def _shrunk(pixels: np.ndarray, factor: int) -> np.ndarray:
    return pixels if factor == 1 else as_rgb(Image.fromarray(pixels).reduce(factor))
