"""Matching detections to labelled objects by their overlap.

There are two rules. In `match`, the rule of the PASCAL VOC development kit, a detection has no
second choice. In `pair_by_overlap`, COCO's rule, it takes the best object that is still free.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from dpm.io.datasets.dataset import Dataset
from dpm.structures.boxes import iou, sizes

MIN_OVERLAP = 0.5
"""The intersection over union at which a detection counts as being on an object."""
_PAIRS_AT_ONCE = 50_000


class Outcome(IntEnum):
    """A false positive, a true positive, or a detection of a difficult object."""

    FALSE = 0
    TRUE = 1
    IGNORED = 2


class Overlaps(NamedTuple):
    """The pairs of a detection and an object that overlap enough to be matched, as three columns.

    Detections are numbered from the most confident down.
    """

    detection: np.ndarray
    target: np.ndarray
    overlap: np.ndarray

    @classmethod
    def of_matrix(cls, overlaps: np.ndarray, least: float) -> Self:
        """Keep the entries of a (detections, objects) matrix that reach `least`."""
        detection, target = np.nonzero(overlaps >= least)
        return cls(detection, target, overlaps[detection, target])

    def where(self, chosen: np.ndarray) -> Self:
        """Select pairs by a mask or by their indices."""
        return type(self)(*(column[chosen] for column in self))

    def nearest(self, detections: int) -> np.ndarray:
        """Find the object that each detection overlaps most, or -1. In a tie, the first wins."""
        ordered = self.where(np.lexsort((self.target, -self.overlap)))
        matched, first = np.unique(ordered.detection, return_index=True)
        nearest = np.full(detections, -1)
        nearest[matched] = ordered.target[first]
        return nearest


def pair_by_overlap(overlaps: Overlaps, objects: int) -> np.ndarray:
    """Pair detections with objects one to one, and return each object's detection, or -1.

    The most confident first, each detection takes the free object that it overlaps most. In a tie
    it takes the last one, as in pycocotools.

    >>> import numpy as np
    >>> from dpm.evaluation.matching import Overlaps, pair_by_overlap
    >>> matrix = np.array([[0.9, 0.6, 0.0], [0.8, 0.7, 0.0]])
    >>> pair_by_overlap(Overlaps.of_matrix(matrix, least=0.5), objects=3).tolist()
    [0, 1, -1]
    """
    ordered = overlaps.where(np.lexsort((-overlaps.target, -overlaps.overlap, overlaps.detection)))
    partners, last_paired = [-1] * objects, -1
    for detection, target in zip(ordered.detection.tolist(), ordered.target.tolist(), strict=True):
        if detection != last_paired and partners[target] < 0:
            partners[target] = last_paired = detection
    return np.array(partners, int)


@dataclass(frozen=True, eq=False)
class Objects:
    """The m labelled objects of a data set, in the order of its images."""

    image: np.ndarray
    """(m,) int: the index of each object's sample."""
    row: np.ndarray
    """(m,) int: its index among that sample's objects."""
    label: np.ndarray
    """(m,) str: its class, or "" for a region that is ignored for every class."""
    difficult: np.ndarray
    """(m,) bool."""
    boxes: np.ndarray
    """(m, 4): its box, clipped to the image."""
    unclipped: np.ndarray
    """(m, 4): its box as it was labelled."""

    @classmethod
    def of(cls, dataset: Dataset, label: str | None = None) -> Self:
        """Collect the objects of one class, or of every class."""
        counts = [len(sample.boxes) for sample in dataset]
        unclipped = [
            s.boxes if s.unclipped is None or len(s.unclipped) != len(s.boxes) else s.unclipped
            for s in dataset
        ]
        every = cls(
            np.repeat(np.arange(len(dataset)), counts),
            places_in_groups(np.array(counts)),
            np.concatenate([sample.labels for sample in dataset]),
            np.concatenate([sample.difficult for sample in dataset]),
            np.concatenate([sample.boxes for sample in dataset]),
            np.concatenate(unclipped),
        )
        return every if label is None else every.of_class(label)

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    def of_class(self, label: str) -> Self:
        """Select one class, with the regions that are ignored for every class."""
        return self[(self.label == label) | (self.label == "")]

    @property
    def to_find(self) -> int:
        """The number of objects that are not difficult, which is the denominator of recall."""
        return int(np.count_nonzero(~self.difficult))

    def overlaps(
        self,
        image: np.ndarray,
        boxes: np.ndarray,
        least: float,
        measure: Callable[[np.ndarray, np.ndarray], np.ndarray] = iou,
    ) -> Overlaps:
        """Find the pairs that overlap by `least`, given detections' (n,) images and (n, 4) boxes.

        Some detectors clip their boxes and others do not. So an object that overhangs its image
        is compared both clipped and as labelled, and the greater overlap counts.
        """
        order, first, counts = self._candidates(image, boxes)
        overhang = not np.array_equal(self.boxes, self.unclipped)
        batches = np.searchsorted(counts.cumsum(), range(0, counts.sum(), _PAIRS_AT_ONCE)[1:])
        pairs = []
        for batch in np.split(np.arange(len(image)), batches):
            detection = np.repeat(batch, counts[batch])
            target = order[first[detection] + places_in_groups(counts[batch])]
            found = boxes.take(detection, axis=0)
            overlap = measure(found, self.boxes.take(target, axis=0))
            if overhang:
                overlap = np.maximum(overlap, measure(found, self.unclipped.take(target, axis=0)))
            pairs.append(Overlaps(detection, target, overlap).where(overlap >= least))
        return Overlaps(*map(np.concatenate, zip(*pairs, strict=True)))

    def _candidates(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Sort the objects by image and left edge, and find the run that each box could touch.

        This keeps an image with thousands of objects from needing the matrix of all pairs.
        Returns the order, and each run's start and length.
        """
        widest = np.zeros(max(image.max(initial=0), self.image.max(initial=0)) + 1)
        np.maximum.at(widest, self.image, sizes(self.unclipped)[:, 0])
        # NumPy orders complex numbers by their real part, and then by their imaginary part.
        keys = self.image + 1j * self.unclipped[:, 0]
        order = np.argsort(keys)
        first, counts = np.zeros((2, len(image)), int)
        rows = np.flatnonzero(widest[image])
        own = image[rows]
        first[rows] = np.searchsorted(keys[order], own + 1j * (boxes[rows, 0] - widest[own]))
        counts[rows] = np.searchsorted(keys[order], own + 1j * boxes[rows, 2]) - first[rows]
        return order, first, counts


def places_in_groups(counts: np.ndarray) -> np.ndarray:
    """Count from 0 within consecutive groups of these sizes: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def match(
    overlaps: Overlaps, detections: int, difficult: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each detection's `Outcome` and the object that it is on, or -1, by VOC's rule.

    A detection belongs to the object that it overlaps most, even if that object is `difficult`
    or a more confident detection has already claimed it.
    """
    target = overlaps.nearest(detections)
    on_object = np.flatnonzero(target >= 0)
    _, first_claims = np.unique(target[on_object], return_index=True)
    outcome = np.full(detections, Outcome.FALSE, np.int8)
    outcome[on_object[first_claims]] = Outcome.TRUE
    outcome[on_object[difficult[target[on_object]]]] = Outcome.IGNORED
    return outcome, target
