"""Why a class's false positives are wrong, and which of its objects are missed."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from dpm.evaluation.curve import Curve, OperatingPoint
from dpm.evaluation.matching import Objects, Outcome
from dpm.evaluation.summary import ClassEvaluation
from dpm.structures.boxes import areas

TOUCHING = 0.1
"""The intersection over union from which a false positive counts as being on an object."""
KINDS = {
    "poor localisation": "on an object of its class, but overlapping it too little",
    "duplicate": "on an object that a more confident detection has found",
    "other class": "on an object of another class",
    "background": "on nothing that is labelled",
}


@dataclass(frozen=True, eq=False)
class Mistakes:
    """One class's f false positives, the most confident first, and its m missed objects."""

    best: OperatingPoint | None
    """The confidence with the highest F1, in few digits. It is None if no object was found."""
    false: np.ndarray
    """(f,) int: the false positives' rows in the class's results."""
    kind: np.ndarray
    """(f,) str: the key of each one in `KINDS`."""
    missed: np.ndarray
    """(m,) int: the objects missed at the operating point, by confidence and then by size."""
    found_at: np.ndarray
    """(m,): the confidence at which each of those is found, or -inf."""

    @classmethod
    def of(cls, evaluation: ClassEvaluation, every: Objects) -> Self:
        """Analyse one class, given the objects of every class."""
        objects, results, target = evaluation.objects, evaluation.results, evaluation.target
        false = np.flatnonzero(evaluation.outcome == Outcome.FALSE)
        wrong = results[false]
        kind = np.full(len(false), "background", object)
        for name, labelled in [("other class", every), ("poor localisation", objects)]:
            kind[labelled.overlaps(wrong.image, wrong.boxes, TOUCHING).detection] = name
        kind[target[false] >= 0] = "duplicate"

        true = evaluation.outcome == Outcome.TRUE
        found_at = np.full(len(objects), -np.inf)
        found_at[target[true]] = results.confidence[true]
        worst = np.lexsort((-areas(objects.boxes), found_at))
        lost = (found_at < evaluation.counts.min_confidence) & ~objects.difficult
        missed = worst[lost[worst]]
        return cls(_rounded_best(evaluation.curve), false, kind, missed, found_at[missed])


def _rounded_best(curve: Curve) -> OperatingPoint | None:
    """The best point, its threshold cut to the fewest digits that keep the same detections."""
    if (best := curve.best()) is None:
        return None
    kept = np.count_nonzero(curve.score >= best.threshold)
    for digits in range(2, 12):
        shorter = math.floor(round(best.threshold * 10**digits, 3)) / 10**digits
        if np.count_nonzero(curve.score >= shorter) == kept:
            return best._replace(threshold=shorter)
    return best
