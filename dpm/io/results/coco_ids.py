"""The ids that tie COCO results to their ground truth."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Sample
from dpm.io.sources import Source
from dpm.structures.skeleton import Skeleton, keypoint_order

log = logging.getLogger("dpm")


@dataclass(frozen=True)
class CocoIds:
    images: dict[str, int | str | None]
    """The id for each `Source.name`. An image that is not listed has its name as its id."""
    categories: dict[str, int]
    keypoints: np.ndarray | None = None
    """The `keypoint_order` of the ground truth, if it has keypoints."""


def ids_from_names(sources: Sequence[Source], labels: Sequence[str]) -> CocoIds:
    """Number the images as COCO does, where 000139.jpg is image 139. Classes count from 1."""
    numbers = {each.name: int(each.path.stem) for each in sources if each.path.stem.isdecimal()}
    distinct = len(set(numbers.values())) == len(numbers)  # 1.jpg and 01.jpg would clash.
    categories = {label: number for number, label in enumerate(labels, 1)}
    legend = ", ".join(f"{number} is {label}" for label, number in categories.items())
    log.info("Category %s. For the ids of your ground truth, use --ids-from.", legend)
    return CocoIds({**numbers} if distinct else {}, categories)


def ids_from_ground_truth(
    path: Path, sources: Sequence[Source], labels: Sequence[str], skeleton: Skeleton | None = None
) -> CocoIds:
    """Match classes and keypoints by name, and images by file name, or else by path."""
    from dpm.io.datasets.layouts import load_dataset

    dataset = load_dataset(path)
    if not dataset.category_ids:
        raise DpmError(f"{path}: has no ids to take; name a COCO JSON file")
    if missing := [label for label in labels if label not in dataset.category_ids]:
        known = ", ".join(dataset.category_ids)
        raise DpmError(f"{path}: no category {missing[0]!r}; choose models (-m) among: {known}")

    namesakes: defaultdict[str, list[Sample]] = defaultdict(list)
    for sample in dataset:
        namesakes[sample.image.name].append(sample)
    claimed: dict[Sample, Source] = {}
    for source in sources:
        samples = namesakes[source.path.name]
        if len(samples) > 1:
            samples = [each for each in samples if each.image.resolve() == source.path.resolve()]
        if len(samples) != 1:
            raise DpmError(f"{source}: has no image id of its own in {path}")
        if (rival := claimed.setdefault(samples[0], source)) is not source:
            raise DpmError(f"{source.path}: would share its image id in {path} with {rival.path}")
    images = {source.name: sample.image_id for sample, source in claimed.items()}
    theirs = dataset.skeletons.get(labels[0])
    order = keypoint_order(skeleton, theirs, path) if skeleton and theirs else None
    return CocoIds(images, dataset.category_ids, order)
