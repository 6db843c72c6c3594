"""Precision/recall curves, their average precision and their best threshold."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from dpm.evaluation.matching import Objects, Outcome, match
from dpm.io.datasets.dataset import Dataset

Rule = Literal["11-point", "all-point"]

# Divided, not stepped: 3 × 0.1 is more than 0.3, which would fail a recall of exactly 3 in 10.
_ELEVEN_RECALLS = np.arange(11) / 10


class OperatingPoint(NamedTuple):
    """What keeping the detections above `threshold` achieves."""

    threshold: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, eq=False)
class Curve:
    """One point after each detection that is not ignored, from the highest score down."""

    score: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @classmethod
    def of(cls, outcome: np.ndarray, score: np.ndarray, to_find: int) -> Self:
        """From the outcomes and scores of ranked detections, and the number of objects."""
        counted = outcome != Outcome.IGNORED.value
        found = np.cumsum(outcome[counted] == Outcome.TRUE.value)
        return cls(score[counted], found / np.arange(1, len(found) + 1), found / max(to_find, 1))

    def ap(self, rule: Rule = "11-point") -> float:
        """Average precision: VOC2007's mean at 11 recalls, or VOC2010's area under the curve."""
        if rule == "11-point":
            return float(self.precision_at(_ELEVEN_RECALLS).mean())
        return float(np.sum(self.precision_at(self.recall) * np.diff(self.recall, prepend=0)))

    def precision_at(self, recalls: np.ndarray) -> np.ndarray:
        """The highest precision at each recall or beyond it; 0 where it is never reached."""
        envelope = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return envelope[np.searchsorted(self.recall, recalls)]

    def best(self) -> OperatingPoint | None:
        """The point of highest F1, or None if nothing was found.

        Its threshold lies midway between the last score kept and the first one dropped.
        """
        if not self.recall.any():
            return None
        f1 = 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)
        # No threshold separates equal scores.
        cuts = np.flatnonzero(np.diff(self.score, append=-np.inf))
        at = cuts[f1[cuts].argmax()]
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
    ranked, _ = match(objects, image[ranking], boxes[ranking])
    outcome = np.empty_like(ranked)
    outcome[ranking] = ranked
    return outcome, Curve.of(ranked, score[ranking], objects.to_find)
