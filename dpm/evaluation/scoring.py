"""From the detections of each class to the figures of an evaluation."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dpm.evaluation.coco import USUAL_MAX_DETECTIONS, CocoMetric
from dpm.evaluation.counts import Counts, taken_for
from dpm.evaluation.curve import Curve, Rule
from dpm.evaluation.matching import MIN_OVERLAP, Objects, match
from dpm.evaluation.notes import Notes
from dpm.evaluation.summary import ClassEvaluation, Evaluation
from dpm.io.datasets.dataset import Dataset
from dpm.io.results.reader import Results


@dataclass(frozen=True)
class Cuts:
    """The operating point: the confidence from which each class's detections are counted."""

    by_class: dict[str, float]
    description: str
    """It completes a sentence that starts with "Counting"."""

    @classmethod
    def at(cls, confidence: float, labels: Iterable[str]) -> Self:
        """Use the same confidence for every class."""
        return cls(dict.fromkeys(labels, confidence), f"from a confidence of {confidence:g}")

    @classmethod
    def of_models(cls, models: Mapping[str, Any]) -> Self:
        """Use the default of each class's model."""
        cuts = {label: model.min_confidence for label, model in models.items()}
        return cls(cuts, "what dpm detect shows by default")


def score(
    dataset: Dataset, found: dict[str, Results], cuts: Cuts, rule: Rule, notes: Notes
) -> Evaluation:
    """Compare each class's detections, in any order, with the data set's labels."""
    every = Objects.of(dataset)
    coco = CocoMetric.of(dataset, every)
    if coco.max_detections > USUAL_MAX_DETECTIONS:
        notes.add(
            f"an image holds {coco.most_objects} objects of one class, so COCO AP's cap of "
            f"{USUAL_MAX_DETECTIONS} detections an image is raised to {coco.max_detections}"
        )
    classes, confusions = {}, {}
    for label, unranked in found.items():
        results = unranked[np.argsort(-unranked.confidence, kind="stable")]
        objects, cut = every.of_class(label), cuts.by_class[label]
        overlaps = objects.overlaps(results.image, results.boxes, MIN_OVERLAP)
        outcome, target = match(overlaps, len(results), objects.difficult)
        curve = Curve.of(outcome, results.confidence, objects.to_find)
        counts = Counts.of(results, outcome, objects, cut, len(dataset))
        aps = curve.ap(rule), coco.ap(objects, results)
        classes[label] = ClassEvaluation(
            label, *aps, curve, counts, results, objects, outcome, target
        )
        strays = results[(target < 0) & (results.confidence >= cut)]
        for labelled, count in taken_for(label, strays, every).items():
            confusions[labelled, label] = count
    confused = Counter(dict(sorted(confusions.items())))
    return Evaluation(dataset, rule, classes, cuts.description, confused, coco.max_detections)
