"""Decoding a whole data set, to find every fault in it and to count what it holds."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset, Problem, Sample
from dpm.io.datasets.layouts import LabelledFolder
from dpm.io.datasets.tree import Tree
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import with_progress


class Instance(NamedTuple):
    """One labelled object."""

    sample: Sample
    row: int

    @property
    def box(self) -> np.ndarray:
        return self.sample.boxes[self.row]

    @property
    def difficult(self) -> bool:
        return bool(self.sample.difficult[self.row])


@dataclass(frozen=True)
class Inspection:
    """The outcome of `check_dataset`."""

    dataset: Dataset
    """It has only the samples that can be used, but the problems of all."""
    layout: str
    splits: list[str]
    classes: dict[str, list[Instance]]
    images: list[Path]
    """Every image that the labels name or that is in the data set's folders."""
    passed_over: list[Path]
    """The images in the data set's folders that no label refers to."""
    hidden_folders: list[Path]
    mask_counts: list[int]
    """For each usable sample, the number of its objects that have a readable mask."""

    @property
    def broken(self) -> int:
        return sum(problem.broken for problem in self.dataset.problems)


def check_dataset(path: Path, split: str | None = None, jobs: int | None = None) -> Inspection:
    """Read every annotation and decode every image and mask, going on past the broken ones."""
    found = LabelledFolder(path)
    dataset = found.read(split)
    readings = Workers(jobs).map(_try_reading, dataset)
    outcomes = list(with_progress(readings, "checking", len(dataset)))
    usable = tuple(each.sample for each in outcomes if each.usable)
    problems = [*dataset.problems, *(each.problem for each in outcomes if each.problem)]
    problems += [problem for sample in usable if (problem := _repeated_boxes(sample))]

    classes = defaultdict(list)
    for sample in usable:
        for row, label in enumerate(sample.labels.tolist()):
            if label:
                classes[label].append(Instance(sample, row))
    if not classes and not any(problem.broken for problem in problems):
        problems.append(Problem(f"{path}: no image has a labelled box", broken=True))

    labelled = [sample.image for sample in dataset]
    if path.is_dir():
        present, hidden = found.tree.images, _hidden_folders(found.tree)
    else:  # A file of labels may lie in any folder, so only those of its images are searched.
        folders = {image.parent for image in labelled}
        present = [image for folder in folders for image in listing(folder, IMAGE_SUFFIXES)]
        hidden = []
    named = set(map(os.path.realpath, labelled))
    return Inspection(
        replace(dataset, samples=usable, problems=tuple(problems)),
        found.layout.name,
        found.layout.splits,
        dict(sorted(classes.items())),
        [*labelled, *present],
        sorted(
            image for image in set(present) - {*labelled} if os.path.realpath(image) not in named
        ),
        hidden,
        [each.masks for each in outcomes if each.usable],
    )


def _hidden_folders(tree: Tree) -> list[Path]:
    return [each for folder in tree.folders for each in sorted(folder.glob(".*")) if each.is_dir()]


def _repeated_boxes(sample: Sample) -> Problem | None:
    distinct = set(zip(sample.labels.tolist(), map(tuple, sample.boxes.tolist()), strict=True))
    count = len(sample.boxes) - len(distinct)
    return Problem(f"{sample.image}: boxes that repeat another: {count}") if count else None


class _Outcome(NamedTuple):
    """The result of decoding one sample."""

    sample: Sample
    masks: int = 0
    problem: Problem | None = None

    @property
    def usable(self) -> bool:
        return not (self.problem and self.problem.broken)


def _try_reading(sample: Sample) -> _Outcome:
    try:
        sample.read()
    except DpmError as error:
        return _Outcome(sample, problem=Problem(str(error), broken=True))
    try:
        return _Outcome(sample, sum(each is not None for each in sample.read_masks().objects))
    except DpmError as error:  # This is only a warning, since the boxes are still of use.
        return _Outcome(sample, problem=Problem(str(error)))
