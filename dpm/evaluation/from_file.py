"""Evaluating saved detections, and noticing when a file does not hold all that it should."""

from pathlib import Path
from statistics import fmean

import numpy as np

from dpm.evaluation.curve import Rule
from dpm.evaluation.notes import Notes, classes_with_objects
from dpm.evaluation.scoring import Cuts, score
from dpm.evaluation.summary import ClassEvaluation, Evaluation
from dpm.io.datasets.dataset import Dataset
from dpm.io.results.reader import SavedResults, read_results

# Detections that were saved for evaluation reach lower confidences than this.
_HIGH_THRESHOLD = 0.15
_MORE_LIKELY_THAN_NOT = 0.5


def evaluate_file(
    path: Path,
    dataset: Dataset,
    wanted: list[str],
    rule: Rule,
    min_confidence: float | None,
    notes: Notes,
) -> Evaluation:
    """Evaluate the `wanted` classes, or every class that the file could have detections of."""
    saved = read_results(path, dataset, wanted, notes.add)
    labels = classes_with_objects(saved.by_class, dataset, notes)
    found = {label: saved.by_class[label] for label in labels}
    cuts = _usual_cuts(saved) if min_confidence is None else Cuts.at(min_confidence, labels)
    evaluation = score(dataset, found, cuts, rule, notes)
    detected = [each for each in evaluation.classes.values() if len(each.results)]
    warnings = _undetected(evaluation), _coverage(saved, detected, dataset), _cut(saved, detected)
    for warning in filter(None, warnings):
        notes.add(f"{path}: {warning}")
    return evaluation


def _usual_cuts(saved: SavedResults) -> Cuts:
    """A file does not say what its models show by default, unless it holds just that."""
    if saved.are_probabilities and saved.lowest < _HIGH_THRESHOLD:
        return Cuts.at(_MORE_LIKELY_THAN_NOT, saved.by_class)
    return Cuts(dict.fromkeys(saved.by_class, saved.lowest), "every detection in the file")


def _undetected(evaluation: Evaluation) -> str | None:
    """The warning for classes that have objects but no detections."""
    classes = evaluation.classes.values()
    if not (names := ", ".join(repr(each.label) for each in classes if not each.results)):
        return None
    if not (others := [each.ap for each in classes if each.results]):
        return f"no detections of {names}"
    return (
        f"no detections of {names}, and each counts as AP 0; the mean of the other classes is "
        f"{100 * fmean(others):.1f}, and --class chooses among them"
    )


def _coverage(saved: SavedResults, detected: list[ClassEvaluation], dataset: Dataset) -> str | None:
    """The warning for results that leave out images."""
    # Most formats omit an image without detections, so only one with objects is expected in them.
    expected = np.full(len(dataset), saved.lists_every_image)
    for each in detected:
        expected |= each.counts.labelled > 0
    if not len(absent := np.flatnonzero(expected & ~saved.covered)):
        return None
    images = f"{len(absent)} of the {expected.sum()} images"
    fact = (
        f"covers only part of the data set, and leaves out {images}"
        if saved.lists_every_image
        else f"may cover only part of the data set, as it has nothing for {images} with objects"
    )
    return f"{fact} (first {dataset.samples[absent[0]].name}); their objects count as missed"


def _cut(saved: SavedResults, detected: list[ClassEvaluation]) -> str | None:
    """The warning for results whose weak detections, which could add recall, were not saved."""
    incomplete = [each.curve for each in detected if each.recall < 1]
    # Where the scores have an unknown scale, the sign is a curve that ends at a high precision.
    end_high = any((curve.precision[-1:] > _MORE_LIKELY_THAN_NOT).any() for curve in incomplete)
    cut_short = saved.lowest >= _HIGH_THRESHOLD if saved.are_probabilities else end_high
    if not (incomplete and cut_short):
        return None
    return (
        f"seems to be cut at a high threshold, as no confidence is under {saved.lowest:.2g}; "
        "that lowers AP, so save the weak detections too, as `dpm detect --min-confidence 0` does"
    )
