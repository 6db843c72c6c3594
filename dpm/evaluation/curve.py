"""Precision/recall curves, their average precision and their best threshold."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from dpm.evaluation.matching import MIN_OVERLAP, Objects, Outcome, match
from dpm.io.datasets.dataset import Dataset

Rule = Literal["11-point", "all-point"]

# Stepping by 0.1 would give slightly more than 0.3, which a recall of 3 in 10 would not reach.
_ELEVEN_RECALLS = np.arange(11) / 10


class OperatingPoint(NamedTuple):
    """The precision, recall and F1 of the detections that reach a threshold."""

    threshold: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, eq=False)
class Curve:
    """A precision/recall curve, with a point for each distinct score from the highest down.

    No threshold can separate tied detections, so they make one point and their order is of no
    account.

    Attributes
    ----------
    score : (k,) float64 array
        The values that rank the detections. In an evaluation these are the confidences.
    precision, recall : (k,) float64 arrays
        The fractions achieved by the detections that reach each score.

    Examples
    --------
    >>> import numpy as np
    >>> from dpm.evaluation.curve import Curve
    >>> curve = Curve.of(np.array([1, 0, 1]), np.array([0.9, 0.8, 0.8]), to_find=2)
    >>> curve.score.tolist(), curve.recall.tolist()
    ([0.9, 0.8], [0.5, 1.0])
    """

    score: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @classmethod
    def of(cls, outcome: np.ndarray, score: np.ndarray, to_find: int) -> Self:
        """Make the curve of detections that have been matched to objects.

        Parameters
        ----------
        outcome : (n,) int array
            0 for a false positive, 1 for a true positive, and 2 for a detection to ignore.
        score : (n,) array
            The detections' scores, the highest first.
        to_find : int
            The number of objects.

        Examples
        --------
        >>> import numpy as np
        >>> from dpm.evaluation.curve import Curve
        >>> Curve.of(np.array([1, 2, 0]), np.array([3.0, 2.0, 1.0]), 1).precision.tolist()
        [1.0, 0.5]
        """
        counted = outcome != Outcome.IGNORED.value
        score, found = score[counted], np.cumsum(outcome[counted] == Outcome.TRUE.value)
        ends = np.flatnonzero(np.diff(score, append=-np.inf))
        return cls(score[ends], found[ends] / (ends + 1), found[ends] / max(to_find, 1))

    def ap(self, rule: Rule = "11-point") -> float:
        """Compute the average precision, as a fraction.

        Parameters
        ----------
        rule : {"11-point", "all-point"}
            VOC2007's mean precision at 11 recalls, or VOC2010's area under the curve.

        Examples
        --------
        >>> import numpy as np
        >>> from dpm.evaluation.curve import Curve
        >>> Curve.of(np.array([1, 0]), np.array([0.9, 0.8]), to_find=2).ap("all-point")
        0.5
        """
        if rule == "11-point":
            return float(self.precision_at(_ELEVEN_RECALLS).mean())
        return float(np.sum(self.precision_at(self.recall) * np.diff(self.recall, prepend=0)))

    def precision_at(self, recalls: np.ndarray) -> np.ndarray:
        """Find the interpolated precision, which is the highest at a recall or beyond it.

        Parameters
        ----------
        recalls : array of fractions

        Returns
        -------
        array of the same shape
            The precision is 0 at a recall that is never reached.

        Examples
        --------
        >>> import numpy as np
        >>> from dpm.evaluation.curve import Curve
        >>> curve = Curve.of(np.array([0, 1]), np.array([0.9, 0.8]), to_find=2)
        >>> curve.precision_at(np.array([0.1, 0.9])).tolist()
        [0.5, 0.0]
        """
        envelope = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return envelope[np.searchsorted(self.recall, recalls)]

    def best(self) -> OperatingPoint | None:
        """Find the point with the highest F1.

        Returns
        -------
        (threshold, precision, recall, f1), or None if no object was found
            The threshold lies midway between the last score kept and the first one dropped.

        Examples
        --------
        >>> import numpy as np
        >>> from dpm.evaluation.curve import Curve
        >>> Curve.of(np.array([1, 0]), np.array([0.75, 0.25]), to_find=1).best()
        OperatingPoint(threshold=0.5, precision=1.0, recall=1.0, f1=1.0)
        """
        if not self.recall.any():
            return None
        f1 = 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)
        at = f1.argmax()
        threshold = self.score[at : at + 2].mean()
        return OperatingPoint(*map(float, (threshold, self.precision[at], self.recall[at], f1[at])))


def judge(
    dataset: Dataset, label: str, image: np.ndarray, boxes: np.ndarray, score: np.ndarray
) -> tuple[np.ndarray, Curve]:
    """Compare n detections of one class, in any order, with a data set's labels.

    `image` (n,) indexes `dataset.samples`, `boxes` is (n, 4), and `score` (n,) ranks them.
    Returns each one's `Outcome` (n,), in the order given, and their curve.
    """
    objects = Objects.of(dataset, label)
    ranking = np.argsort(-score, kind="stable")
    overlaps = objects.overlaps(image[ranking], boxes[ranking], MIN_OVERLAP)
    ranked, _ = match(overlaps, len(score), objects.difficult)
    outcome = np.empty_like(ranked)
    outcome[ranking] = ranked
    return outcome, Curve.of(ranked, score[ranking], objects.to_find)
