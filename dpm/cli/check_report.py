"""The text of `dpm check`: what a data set holds, and how well a model can match its boxes."""

from pathlib import Path

import numpy as np

from dpm.io.datasets.check import Inspection, Instance
from dpm.io.datasets.dataset import Dataset
from dpm.runtime.terminal import aligned, printable
from dpm.structures.boxes import areas, iou, sizes
from dpm.training.initialisation.design import (
    BOXES_FOR_COMPONENTS,
    MATCH_OVERLAP,
    MOST_UPSAMPLING,
    ROOT_AREAS,
)

# This is the side of the smallest box that the smallest root filter matches.
_ROOT_SIDE = round((MATCH_OVERLAP * ROOT_AREAS[0]) ** 0.5)
_SHAPES = 1 + len(BOXES_FOR_COMPONENTS)

_LEGEND = f"""\
side, aspect  √(width × height) in pixels, and width / height: 5th, 50th and 95th percentile
small         side under {_ROOT_SIDE}: if many, images are enlarged up to {MOST_UPSAMPLING} times
tiny          side under {_ROOT_SIDE / MOST_UPSAMPLING:g}: too small even then
odd           matches none of the class's {_SHAPES} usual shapes at IoU {MATCH_OVERLAP}"""
_EXAMPLES = 3


class ClassStatistics:
    """The sizes and shapes of one class's boxes. Difficult boxes are only counted."""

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
        """Lines that name some of the images with tiny or oddly shaped boxes."""
        lines = []
        for kind, chosen in (("tiny", self.tiny), ("odd", self.odd)):
            images = [self.usable[at].sample.image.name for at in np.flatnonzero(chosen)]
            if names := list(dict.fromkeys(images)):
                more = f" and {len(names) - _EXAMPLES} more" if names[_EXAMPLES:] else ""
                lines.append(f"{self.label}: {kind} boxes in {', '.join(names[:_EXAMPLES])}{more}")
        return lines


def describe(inspection: Inspection) -> str:
    dataset = inspection.dataset
    classes = [ClassStatistics(*each) for each in inspection.classes.items()]
    backgrounds = sum(len(sample.boxes) == 0 for sample in dataset)
    heading = [
        f"{dataset.path}: {inspection.layout}, splits: {', '.join(inspection.splits) or 'none'}",
        f"usable images{f' in {dataset.split}' if dataset.split else ''}: {len(dataset)}, "
        f"of which backgrounds (no objects): {backgrounds}",
    ]
    if classes and not backgrounds:
        heading.append("Negatives come from around the objects, and from other classes.")
    reason = f"that are not in {dataset.split}" if dataset.split else "without labels"
    heading += [
        *_passed_over(f"images {reason}", inspection.passed_over),
        *_passed_over("hidden folders", inspection.hidden_folders),
        *_box_lines(dataset),
        *_keypoint_lines(dataset),
        *_mask_lines(inspection.mask_counts),
    ]
    errors = inspection.broken
    problems = [
        f"{'error' if problem.broken else 'warning'}: {problem.message}"
        for problem in sorted(dataset.problems, key=lambda problem: problem.broken)
    ]
    paragraphs = [
        heading,
        _table([each.cells() for each in classes]),
        _LEGEND.splitlines() if classes else [],
        [line for each in classes for line in each.misfits()],
        [*problems, f"errors: {errors}, warnings: {len(problems) - errors}"],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _passed_over(kind: str, paths: list[Path]) -> list[str]:
    return [f"passed over, {kind}: {len(paths)}, first {paths[0]}"] if paths else []


def _box_lines(dataset: Dataset) -> list[str]:
    counts = {"oriented boxes": 0, "boxes clipped to the image": 0}
    for sample in dataset:
        if sample.corners is not None:
            counts["oriented boxes"] += np.isfinite(sample.corners[:, 0, 0]).sum()
        if sample.unclipped is not None:
            counts["boxes clipped to the image"] += (sample.unclipped != sample.boxes).any(1).sum()
    return [f"{kind}: {count}" for kind, count in counts.items() if count]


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
    """Each aspect ratio's best IoU with the class's usual ones, between boxes of equal area."""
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
