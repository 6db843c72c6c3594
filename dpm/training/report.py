"""What training tells the user about their data."""

import logging

import numpy as np

from dpm.errors import DpmError
from dpm.features.geometry import CELL
from dpm.io.datasets.dataset import Dataset
from dpm.structures.boxes import areas, iou
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner
from dpm.training.mining.latent_positives import LEAST_OVERLAP

_FEWEST_BOXES = 5
_FEW_BOXES = 10
_USELESS_AP, _WEAK_AP = 0.12, 0.7
_SUSPECTS = 5
_SAME_PLACE = 0.5

log = logging.getLogger("dpm")


def check_enough(dataset: Dataset, label: str, boxes: int) -> None:
    if boxes < _FEWEST_BOXES:
        raise DpmError(
            f"{dataset.path}: too little data: {label!r} has {boxes} usable boxes; "
            f"training needs {_FEWEST_BOXES}, and does better from a dozen"
        )
    if boxes < _FEW_BOXES:
        log.warning("%s: %d boxes are few, and a dozen or more make a better model", label, boxes)


def report(learner: Learner, images: list[TrainingImage]) -> None:
    """Say how good a finished model is, and what in the labels may be holding it back."""
    label, record = learner.label, learner.model.training
    low, high = (round(100 * share) for share in record["held_out_ap_range"])
    log.info(
        "%s: expect an AP of %d to %d on photos like these, judging by %d held-out objects",
        *(label, low, high, record["held_out_objects"]),
    )
    if record["held_out_ap"] < _USELESS_AP:
        log.warning(
            "%s: this model finds next to nothing; run `dpm check`, or label more. "
            "If only some of the objects are labelled, train with --partial",
            label,
        )
    if record["held_out_ap"] < _WEAK_AP and not learner.model.extractor.learned:
        log.info("%s: `--features dinov2` or `--features mobilenet` may do much better", label)
    _count_unused(learner, images)
    if learner.guesses:
        sure = sum(each.sure.sum() for each in learner.guesses.values())
        log.info("%s: it also learned from %d unlabelled objects that it was sure of", label, sure)
    elif suspects := _suspects(learner, images):
        log.info("%s: the likeliest unlabelled ones; label any that is real:", learner.label)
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
    """List the most object-like negatives that lie clear of the labels, one from each image.

    Training pushes their scores down, so they are ranked by their dual variables, which say how
    hard it had to push.
    """
    cache, found = learner.cache, []
    supports = learner.clear_negatives(images)
    supports = supports[cache.alpha[supports] > 0]
    for index in np.unique(cache.image[supports]):
        rows, image = supports[cache.image[supports] == index], images[index]
        push = (iou(cache.box[rows, None], cache.box[rows]) > _SAME_PLACE) @ cache.alpha[rows]
        corners = (cache.box[rows[push.argmax()]] * image.shrink).clip(0).round().astype(int)
        found.append((push.max(), f"{image.sample.image}: box {corners.tolist()}"))
    return [line for _, line in sorted(found, reverse=True)[:_SUSPECTS]]
