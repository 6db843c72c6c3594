"""COCO's average precision over overlaps of 0.5 to 0.95.

The tests hold it equal to pycocotools' figure. That library is not called, because on a million
boxes it takes 13 s and 1.3 GB even for this one figure, where this module takes under 1 s.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dpm.evaluation.curve import Curve
from dpm.evaluation.matching import Objects, Outcome, pair_by_overlap, places_in_groups
from dpm.io.datasets.dataset import Dataset
from dpm.io.results.reader import Results
from dpm.structures.boxes import intersection, sizes

USUAL_MAX_DETECTIONS = 100
"""How many detections of one class in one image COCO counts."""

# These are computed as in pycocotools, because their rounding errors decide borderline cases.
_OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True, eq=False)
class CocoMetric:
    """COCO's AP, set up for one data set."""

    image_rank: np.ndarray
    """(images,) int: each image's place in the order of ids, which breaks ties between images."""
    most_objects: int
    """The largest number of objects of one class in one image."""

    @classmethod
    def of(cls, dataset: Dataset, objects: Objects) -> Self:
        """Set it up from a data set and the objects of all its classes."""
        ids = [sample.name if sample.image_id is None else sample.image_id for sample in dataset]
        order = sorted(range(len(ids)), key=lambda at: (isinstance(ids[at], str), ids[at]))
        _, classes = np.unique(objects.label, return_inverse=True)
        groups = (classes * len(dataset) + objects.image)[~objects.difficult]
        _, counts = np.unique(groups, return_counts=True)
        return cls(np.argsort(order), int(counts.max(initial=0)))

    @property
    def max_detections(self) -> int:
        """COCO's cap, raised where even perfect results could not find every object under it."""
        crowded = self.most_objects > USUAL_MAX_DETECTIONS
        return 2 * self.most_objects if crowded else USUAL_MAX_DETECTIONS

    def ap(self, objects: Objects, results: Results) -> float:
        """Compute one class's AP from its detections, the most confident first.

        As in pycocotools, no box is clipped. Difficult objects are treated as crowds.
        """
        by_image = np.argsort(results.image, kind="stable")
        kept = by_image[places_in_groups(np.bincount(results.image)) < self.max_detections]
        ranking = np.lexsort((self.image_rank[results.image[kept]], -results.confidence[kept]))
        results = results[kept[ranking]]

        objects = replace(objects, boxes=objects.unclipped)
        crowds, singles = objects[objects.difficult], objects[~objects.difficult]
        in_crowd = crowds.overlaps(results.image, results.boxes, _OVERLAPS[0], _share_covered)
        on_object = singles.overlaps(results.image, results.boxes, _OVERLAPS[0], _iou)
        # COCO's curve has a point after every detection, also among tied ones.
        place = -np.arange(len(results), dtype=float)
        precisions = []
        for least in _OVERLAPS:
            outcome = np.full(len(results), Outcome.FALSE, np.int8)
            outcome[in_crowd.detection[in_crowd.overlap >= least]] = Outcome.IGNORED
            partners = pair_by_overlap(on_object.where(on_object.overlap >= least), len(singles))
            outcome[partners[partners >= 0]] = Outcome.TRUE
            precisions.append(Curve.of(outcome, place, len(singles)).precision_at(_RECALLS))
        return float(np.mean(precisions))


def _iou(boxes: np.ndarray, objects: np.ndarray) -> np.ndarray:
    shared = intersection(boxes, objects)
    return shared / np.maximum(_areas(boxes) + _areas(objects) - shared, _TINY)


def _share_covered(boxes: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    return intersection(boxes, crowds) / np.maximum(_areas(boxes), _TINY)


def _areas(boxes: np.ndarray) -> np.ndarray:
    """Rounding gives back the exact sizes of a COCO file, on which borderline overlaps depend."""
    width, height = sizes(boxes).round(10).T
    return width * height
