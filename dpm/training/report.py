"""What training tells the user about their data."""

import logging

import numpy as np

from dpm.data.boxes import areas, intersection
from dpm.data.dataset import Dataset
from dpm.errors import DpmError
from dpm.features.geometry import CELL
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner
from dpm.training.positives import LEAST_OVERLAP

_FEWEST_BOXES = 5
_FEW_BOXES = 30
_SUSPECTS = 10
# Training pushes even a true object, if it is unlabelled, down to about here.
_OBJECT_LIKE = -0.6

log = logging.getLogger("dpm")


def check_enough(dataset: Dataset, label: str, boxes: int) -> None:
    if boxes < _FEWEST_BOXES:
        raise DpmError(
            f"{dataset.path}: too little data: {label!r} has {boxes} usable boxes; "
            f"training needs {_FEWEST_BOXES}, and does well from about 100"
        )
    if boxes < _FEW_BOXES:
        log.warning("%s: %d boxes are few; expect a weak model, or label about 100", label, boxes)


def report(learner: Learner, images: list[TrainingImage]) -> None:
    _count_unused(learner, images)
    if suspects := _suspects(learner, images):
        log.info(
            "%s: these look like it but are not labelled; if they are, label them:", learner.label
        )
        for line in suspects:
            log.info("  %s", line)


def _count_unused(learner: Learner, images: list[TrainingImage]) -> None:
    cache, design = learner.cache, learner.design
    used = {(cache.image[row], cache.box[row].tobytes()) for row in learner.positives}
    boxes = [(at, box) for at, image in enumerate(images) for box in image.positives(learner.label)]
    unused = [box for at, box in boxes if (at, box.tobytes()) not in used]
    smallest = min(rows * columns for rows, columns in design.roots) * (CELL / design.upsample) ** 2
    small = sum(bool(areas(box) < (LEAST_OVERLAP + 0.1) * smallest) for box in unused)
    learner.note(boxes=len(boxes), unmatched_boxes=len(unused))
    crowded_out = max(len(boxes) - small - learner.most_boxes, 0)
    causes = {
        "too small for any component": small,
        "shaped or placed so that no component matches": len(unused) - small - crowded_out,
        "beyond the memory budget": crowded_out,
    }
    if unused:
        listed = ", ".join(f"{count} {cause}" for cause, count in causes.items() if count > 0)
        log.warning(
            "%s: %d of %d boxes are unused: %s", learner.label, len(unused), len(boxes), listed
        )


def _suspects(learner: Learner, images: list[TrainingImage]) -> list[str]:
    """The most object-like negatives that lie clear of the labelled objects, one to an image."""
    cache = learner.cache
    lines: dict[TrainingImage, str] = {}
    rows = np.flatnonzero((cache.kind < 0) & (-cache.margin > _OBJECT_LIKE))
    for row in rows[np.argsort(cache.margin[rows])]:
        image, window = images[cache.image[row]], cache.box[row]
        boxes, _ = image.objects(learner.label)
        shared = intersection(window, boxes) / np.minimum(areas(window), areas(boxes))
        if len(lines) < _SUSPECTS and image not in lines and shared.max(initial=0) < 0.3:
            corners = ", ".join(f"{max(side, 0):.0f}" for side in window * image.shrink)
            lines[image] = f"{image.sample.image}: box {corners}, score {-cache.margin[row]:.2f}"
    return list(lines.values())
