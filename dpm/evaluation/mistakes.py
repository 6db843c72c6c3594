"""Why detections are wrong and which objects are missed, at a class's best threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dpm.evaluation.curve import Curve, OperatingPoint
from dpm.evaluation.matching import Objects, Outcome, match
from dpm.evaluation.summary import ClassEvaluation
from dpm.io.datasets.dataset import Dataset
from dpm.structures.boxes import areas

TOUCHING = 0.1
"""The intersection over union from which an object is blamed for a false positive."""
KINDS = {
    "poor localisation": "on an object of its class, but overlapping it too little",
    "duplicate": "on an object that a better detection had found",
    "other class": "on an object of another class",
    "background": "on nothing that is labelled",
}


@dataclass(frozen=True, eq=False)
class Mistakes:
    """One class's f false positives, the highest score first, and its missed objects."""

    best: OperatingPoint | None
    """On the raw score, which is what `--threshold` applies to."""
    false: np.ndarray
    """(f,) int: rows of the class's results."""
    kind: np.ndarray
    """(f,) str: keys of `KINDS`."""
    above_best: np.ndarray
    """(f,) bool: whether the best threshold lets it through. All true if there is none."""
    missed: np.ndarray
    """The objects not found at the best threshold: the lowest scoring first, then the largest."""
    found_at: np.ndarray
    """The score at which each of those is found, or -inf."""

    @classmethod
    def of(cls, evaluation: ClassEvaluation, dataset: Dataset) -> Self:
        objects = evaluation.objects
        order = np.argsort(-evaluation.results.score, kind="stable")
        results = evaluation.results[order]
        outcome, target = match(objects, results.image, results.boxes)
        best = Curve.of(outcome, results.score, objects.to_find).best()
        threshold = best.threshold if best else -np.inf

        false = np.flatnonzero(outcome == Outcome.FALSE)
        wrong = results[false]

        def touches(label: str | None) -> np.ndarray:
            labelled = Objects.of(dataset, label)
            return labelled.nearest(wrong.image, wrong.boxes, TOUCHING) >= 0

        kind = np.select(
            [target[false] >= 0, touches(evaluation.label), touches(None)],
            ["duplicate", "poor localisation", "other class"],
            np.array("background"),
        )

        found_at = np.full(len(objects.image), -np.inf)
        found_at[target[outcome == Outcome.TRUE]] = results.score[outcome == Outcome.TRUE]
        worst = np.lexsort((-areas(objects.boxes), found_at))
        lost = (np.isinf(found_at) | (found_at < threshold)) & ~objects.difficult
        missed = worst[lost[worst]]
        return cls(best, order[false], kind, wrong.score >= threshold, missed, found_at[missed])
