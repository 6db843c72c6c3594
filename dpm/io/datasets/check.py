"""What a data set holds, how well a model can match it, and what is wrong with it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset, Problem, Sample
from dpm.io.datasets.layouts import find_layout, read_leniently
from dpm.io.files import listing
from dpm.io.images import IMAGE_SUFFIXES
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import with_progress
from dpm.runtime.terminal import aligned, printable
from dpm.structures.boxes import areas, iou, sizes
from dpm.training.initialisation.design import (
    BOXES_FOR_COMPONENTS,
    MATCH_OVERLAP,
    MOST_UPSAMPLING,
    ROOT_AREAS,
)

# The smallest box that the smallest root matches.
_ROOT_SIDE = round((MATCH_OVERLAP * ROOT_AREAS[0]) ** 0.5)
_SHAPES = 1 + len(BOXES_FOR_COMPONENTS)

_LEGEND = f"""\
side, aspect  √(width × height) in pixels, and width / height: 5th, 50th and 95th percentile
small         side under {_ROOT_SIDE}: if many, images are enlarged up to {MOST_UPSAMPLING} times
tiny          side under {_ROOT_SIDE / MOST_UPSAMPLING:g}: too small even then
odd           matches none of the class's {_SHAPES} usual shapes at IoU {MATCH_OVERLAP}"""
_EXAMPLES = 3


class Instance(NamedTuple):
    """One labelled object."""

    sample: Sample
    box: np.ndarray
    difficult: bool


class ClassSurvey:
    """One class's boxes beside what a model can match. Difficult ones are only counted."""

    def __init__(self, label: str, instances: list[Instance]) -> None:
        self.label = label
        self.instances = instances
        self.usable = [each for each in instances if not each.difficult]
        boxes = np.reshape([each.box for each in self.usable], (-1, 4))
        self.sides = np.sqrt(areas(boxes))
        self.aspects = np.divide(*sizes(boxes).T)
        self.tiny = self.sides < _ROOT_SIDE / MOST_UPSAMPLING
        self.small = (self.sides < _ROOT_SIDE) & ~self.tiny
        self.odd = _best_overlaps(self.aspects) < MATCH_OVERLAP

    def cells(self) -> dict[str, object]:
        return {
            "class": self.label,
            "images": len({each.sample for each in self.instances}),
            "boxes": len(self.instances),
            "difficult": len(self.instances) - len(self.usable),
            "side": _percentiles(self.sides, "4.0f"),
            "aspect": _percentiles(self.aspects, ".2f"),
            "small": self.small.sum(),
            "tiny": self.tiny.sum(),
            "odd": self.odd.sum(),
        }

    def misfits(self) -> list[str]:
        """Lines that say where some of the tiny and the odd boxes are."""
        lines = []
        for kind, chosen in (("tiny", self.tiny), ("odd", self.odd)):
            images = [self.usable[at].sample.image.name for at in np.flatnonzero(chosen)]
            if names := list(dict.fromkeys(images)):
                more = f" and {len(names) - _EXAMPLES} more" if names[_EXAMPLES:] else ""
                lines.append(f"{self.label}: {kind} boxes in {', '.join(names[:_EXAMPLES])}{more}")
        return lines


@dataclass(frozen=True)
class Report:
    """The outcome of `check_dataset`. It prints as text."""

    dataset: Dataset
    """Only the samples that can be used, with the problems of all."""
    layout: str
    splits: list[str]
    classes: list[ClassSurvey]
    images: list[Path]
    """All that are in the samples' folders, whether usable and labelled or not."""
    mask_counts: list[int]
    """For each usable sample, how many of its objects have a sound mask."""

    @property
    def broken(self) -> int:
        return sum(problem.broken for problem in self.dataset.problems)

    def __str__(self) -> str:
        dataset = self.dataset
        backgrounds = sum(len(sample.boxes) == 0 for sample in dataset)
        heading = [
            f"{dataset.path}: {self.layout}, splits: {', '.join(self.splits) or 'none'}",
            f"usable images{f' in {dataset.split}' if dataset.split else ''}: {len(dataset)}, "
            f"of which backgrounds (no objects): {backgrounds}",
        ]
        if self.classes and not backgrounds:
            heading.append("Negatives come from around the objects, and from other classes.")
        heading += [*_keypoint_lines(dataset), *_mask_lines(self.mask_counts)]
        problems = [
            f"{'error' if problem.broken else 'warning'}: {problem.message}"
            for problem in sorted(dataset.problems, key=lambda problem: problem.broken)
        ]
        paragraphs = [
            heading,
            _table([survey.cells() for survey in self.classes]),
            _LEGEND.splitlines() if self.classes else [],
            [line for survey in self.classes for line in survey.misfits()],
            [*problems, f"errors: {self.broken}, warnings: {len(problems) - self.broken}"],
        ]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def check_dataset(path: Path, split: str | None = None, threads: int | None = None) -> Report:
    """Read every annotation and decode every image and mask, going on past the broken ones."""
    layout = find_layout(path)
    dataset = read_leniently(path, layout, split)
    readings = Workers(threads).map(_try_reading, dataset)
    outcomes = list(with_progress(readings, "checking", len(dataset)))
    usable = tuple(each.sample for each in outcomes if each.usable)
    mask_counts = [each.masks for each in outcomes if each.usable]
    problems = [*dataset.problems, *(each.problem for each in outcomes if each.problem)]

    by_label = defaultdict(list)
    for sample in usable:
        for box, label, difficult in zip(
            sample.boxes, sample.labels.tolist(), sample.difficult.tolist(), strict=True
        ):
            by_label[label].append(Instance(sample, box, difficult))
    classes = [ClassSurvey(label, by_label[label]) for label in sorted(by_label) if label]
    if not classes and not any(problem.broken for problem in problems):
        problems.append(Problem(f"{path}: no image has a labelled box", broken=True))

    checked = replace(dataset, samples=usable, problems=tuple(problems))
    folders = {sample.image.parent for sample in dataset}
    images = [image for folder in folders for image in listing(folder, IMAGE_SUFFIXES)]
    return Report(checked, layout.name, layout.splits, classes, images, mask_counts)


class _Outcome(NamedTuple):
    """Of decoding one sample."""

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
    except DpmError as error:  # Only a warning, since the boxes are still of use.
        return _Outcome(sample, problem=Problem(str(error)))


def _keypoint_lines(dataset: Dataset) -> list[str]:
    points = [sample.keypoints for sample in dataset if sample.keypoints is not None]
    if not points:
        return []
    counts = np.isfinite(np.concatenate(points)[..., 0]).sum(axis=1)
    lengths = ", ".join(
        f"{label} has {len(each.names)}" for label, each in dataset.skeletons.items()
    )
    return [f"keypoints: {counts.sum()} on {np.count_nonzero(counts)} objects ({lengths})"]


def _mask_lines(counts: list[int]) -> list[str]:
    images = np.count_nonzero(counts)
    return [f"segmentations: {sum(counts)} in {images} images"] if images else []


def _best_overlaps(aspects: np.ndarray) -> np.ndarray:
    """Each shape's best IoU, at equal areas, with the middle shapes of equally large groups."""
    if not len(aspects):
        return aspects
    usual = np.quantile(aspects, (np.arange(_SHAPES) + 0.5) / _SHAPES, method="nearest")
    return iou(_unit_boxes(aspects)[:, None], _unit_boxes(usual)).max(axis=1)


def _unit_boxes(aspects: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros((len(aspects), 2)), aspects**0.5, aspects**-0.5])


def _percentiles(values: np.ndarray, style: str) -> str:
    if not len(values):
        return "-"
    return " ".join(format(value, style) for value in np.percentile(values, (5, 50, 95)))


def _table(records: list[dict[str, object]]) -> list[str]:
    if not records:
        return []
    rows = [list(records[0]), *([str(cell) for cell in each.values()] for each in records)]
    return aligned(rows, gap=3)
