"""What a user gets at the operating point: counts in each image, and confused classes."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from dpm.evaluation.matching import MIN_OVERLAP, Objects, Outcome, pair_by_overlap
from dpm.io.results.reader import Results


@dataclass(frozen=True, eq=False)
class Counts:
    """One class's detections at the operating point, compared with its labels.

    Difficult objects, and the detections on them, are not counted.

    Attributes
    ----------
    min_confidence : float
        The operating point. Detections of at least this confidence are shown.
    labelled, shown : (images,) int arrays
        The number of objects and the number of detections in each image of the data set.
    right : int
        How many of the detections are true positives.

    Examples
    --------
    >>> import numpy as np
    >>> from dpm.evaluation.counts import Counts
    >>> counts = Counts(0.5, labelled=np.array([3, 2]), shown=np.array([1, 3]), right=3)
    >>> counts.precision, counts.recall, counts.error, counts.bias
    (0.75, 0.6, 1.5, -0.5)
    """

    min_confidence: float
    labelled: np.ndarray
    shown: np.ndarray
    right: int

    @classmethod
    def of(
        cls, results: Results, outcome: np.ndarray, objects: Objects, cut: float, images: int
    ) -> Self:
        """Count the matched detections whose confidence reaches `cut`."""
        counted = (results.confidence >= cut) & (outcome != Outcome.IGNORED.value)
        return cls(
            cut,
            np.bincount(objects.image[~objects.difficult], minlength=images),
            np.bincount(results.image[counted], minlength=images),
            int(np.count_nonzero(outcome[counted] == Outcome.TRUE.value)),
        )

    @property
    def precision(self) -> float:
        """The fraction of the detections that are right, or 0 if there are none."""
        return self.right / max(int(self.shown.sum()), 1)

    @property
    def recall(self) -> float:
        """The fraction of the objects that are found."""
        return self.right / max(int(self.labelled.sum()), 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.right / max(int(self.shown.sum() + self.labelled.sum()), 1)

    @property
    def error(self) -> float:
        """The mean absolute error of the count, in objects per image."""
        return float(np.abs(self.shown - self.labelled).mean())

    @property
    def bias(self) -> float:
        """The mean signed error of the count. It is positive if too many objects are shown."""
        return float((self.shown - self.labelled).mean())


def taken_for(label: str, false_positives: Results, objects: Objects) -> Counter[str]:
    """Count, by their class, the objects of other classes on which false positives lie."""
    others = objects[(objects.label != label) & (objects.label != "")]
    overlaps = others.overlaps(false_positives.image, false_positives.boxes, MIN_OVERLAP)
    return Counter(others.label[pair_by_overlap(overlaps, len(others)) >= 0].tolist())
