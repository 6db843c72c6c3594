"""Which detections are right, by the rules of the PASCAL VOC development kit."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from dpm.io.datasets.dataset import Dataset
from dpm.structures.boxes import iou

MIN_OVERLAP = 0.5
"""The intersection over union at which a detection counts as being on an object."""


class Outcome(IntEnum):
    FALSE = 0
    TRUE = 1
    IGNORED = 2


@dataclass(frozen=True, eq=False)
class Objects:
    """m labelled boxes of a data set, in the order of its images."""

    image: np.ndarray
    """(m,) int: index into the data set's samples."""
    boxes: np.ndarray
    """(m, 4)."""
    difficult: np.ndarray
    """(m,) bool."""

    @classmethod
    def of(cls, dataset: Dataset, label: str | None) -> Self:
        """The objects of one class, or with None, of every class."""
        listed = [(s.boxes, s.difficult) if label is None else s.objects(label) for s in dataset]
        boxes, difficult = zip(*listed, strict=True)
        image = np.repeat(np.arange(len(dataset)), [len(each) for each in boxes])
        return cls(image, np.concatenate(boxes), np.concatenate(difficult))

    @property
    def to_find(self) -> int:
        """The number that recall divides by."""
        return int(np.count_nonzero(~self.difficult))

    def chosen(self, mask: np.ndarray) -> Self:
        return type(self)(self.image[mask], self.boxes[mask], self.difficult[mask])

    def overlapping(
        self,
        image: np.ndarray,
        boxes: np.ndarray,
        least: float,
        measure: Callable[[np.ndarray, np.ndarray], np.ndarray] = iou,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Detection index, object index and overlap of each pair that overlaps by `least`."""
        by_image = np.argsort(image, kind="stable")
        images, firsts, counts = np.unique(self.image, return_index=True, return_counts=True)
        starts, stops = np.searchsorted(image, [images, images + 1], sorter=by_image)
        pairs = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
        for first, count, start, stop in zip(firsts, counts, starts, stops, strict=True):
            here = by_image[start:stop]
            overlap = measure(boxes.take(here, axis=0), self.boxes[first : first + count, None])
            rows, columns = np.nonzero(overlap >= least)
            pairs.append((here[columns], first + rows, overlap[rows, columns]))
        detection, target, overlap = map(np.concatenate, zip(*pairs, strict=True))
        return detection, target, overlap

    def nearest(self, image: np.ndarray, boxes: np.ndarray, least: float) -> np.ndarray:
        """(n,) int: the object that each box overlaps most, or -1 if none reaches `least`."""
        detection, target, overlap = self.overlapping(image, boxes, least)
        most = np.zeros(len(image))
        np.maximum.at(most, detection, overlap)
        best = overlap == most[detection]
        # Of equally good objects, the development kit takes the one listed first.
        matched, first = np.unique(detection[best], return_index=True)
        nearest = np.full(len(image), -1)
        nearest[matched] = target[best][first]
        return nearest


def match(objects: Objects, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each detection's `Outcome`, and the object that it is on (or -1). The best come first.

    A detection belongs to the object that it overlaps most, even if that one is difficult or
    already claimed: there is no second choice.
    """
    target = objects.nearest(image, boxes, MIN_OVERLAP)
    return outcomes(target, objects.difficult), target


def outcomes(target: np.ndarray, difficult: np.ndarray) -> np.ndarray:
    """From the object that each ranked detection is on, or -1, and which objects are difficult."""
    on_object = np.flatnonzero(target >= 0)
    _, first_claims = np.unique(target[on_object], return_index=True)
    outcome = np.full(len(target), Outcome.FALSE, np.int8)
    outcome[on_object[first_claims]] = Outcome.TRUE
    outcome[on_object[difficult[target[on_object]]]] = Outcome.IGNORED
    return outcome
