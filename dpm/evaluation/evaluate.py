"""Scoring models, or a results file, on a data set."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from dpm.errors import DpmError
from dpm.evaluation.curve import Rule
from dpm.evaluation.masks import MaskTally
from dpm.evaluation.summary import ClassEvaluation, Evaluation
from dpm.io.datasets.dataset import Dataset
from dpm.io.results.reader import Results, read_results
from dpm.model.loading import ModelSource, load_models
from dpm.model.star import FULL_RECALL_THRESHOLD
from dpm.runtime.progress import with_progress

if TYPE_CHECKING:
    from dpm.detection.detector import Detector

Note = Callable[[str], None]

log = logging.getLogger("dpm")


def evaluate(
    models: "Detector | ModelSource | Sequence[ModelSource] | None",
    dataset: Dataset,
    *,
    results: str | PathLike[str] | None = None,
    classes: str | Sequence[str] = (),
    rule: Rule = "11-point",
    masks: bool = False,
    **search: Any,
) -> Evaluation:
    """Measure average precision by the rules of the PASCAL VOC development kit.

    Give `models`, or None and `results`: a file of detections, or a folder with a text file per
    class. `classes` chooses among theirs; by default, all that the data set has are evaluated.
    With `masks`, those are judged too, and only the segmented images are used. Other options,
    such as `threads`, `fast` and `context`, are the `Detector`'s, unless `models` is one already.
    """
    if (models is None) == (results is None):
        raise DpmError("give either models or results to evaluate")
    if rule not in get_args(Rule):
        raise DpmError(f"no rule {rule!r}; use {' or '.join(get_args(Rule))}")
    if masks:
        dataset = _segmented(dataset, results)
    wanted = [classes] if isinstance(classes, str) else list(dict.fromkeys(classes))
    for label in wanted:
        dataset.require_class(label)
    notes: list[str] = []

    def note(text: str) -> None:
        log.warning(text)
        notes.append(text)

    unreadable: list[str] = []
    tally = None
    if results is not None:
        found = read_results(Path(results), dataset, wanted)
        labels = _applicable(found, dataset, note)
    else:
        detector, labels = _prepare_detector(models, dataset, wanted, note, search)
        tally = MaskTally(labels) if masks else None
        found, unreadable = _detect(detector, labels, dataset, note, tally)
    evaluated = {label: ClassEvaluation.of(label, found[label], dataset, rule) for label in labels}
    scores = tally.scores(rule) if tally else None
    return Evaluation(dataset, rule, evaluated, tuple(unreadable), tuple(notes), scores)


def _segmented(dataset: Dataset, results: object) -> Dataset:
    if results is not None:
        raise DpmError(f"{results}: masks are judged from models, not from a results file")
    if not (samples := tuple(sample for sample in dataset if sample.segmented)):
        raise DpmError(f"{dataset.path}: no segmentations in {dataset.split or 'the data set'}")
    return replace(dataset, samples=samples)


def _prepare_detector(
    models: "Detector | ModelSource | Sequence[ModelSource] | None",
    dataset: Dataset,
    wanted: Sequence[str],
    note: Note,
    search: dict[str, Any],
) -> tuple["Detector", list[str]]:
    """A detector of the models that can be judged on the data set, and their classes."""
    from dpm.context.rescoring import complete_sets
    from dpm.detection.detector import Detector

    loaded = models.models if isinstance(models, Detector) else load_models(models)
    offered = Counter(model.label for model in loaded)
    if missing := [label for label in wanted if label not in offered]:
        raise DpmError(f"no model finds {missing[0]!r}; they find: {', '.join(offered)}")
    labels = _applicable(wanted or offered, dataset, note)
    if shared := [label for label in labels if offered[label] > 1]:
        raise DpmError(f"several models find {shared[0]!r}; evaluate them one at a time")
    chosen = [model for model in loaded if model.label in labels]
    note_training_images(chosen, dataset, note)
    if isinstance(models, Detector):
        return models, labels
    # A set's other models still have a say in its context.
    helping = [
        s for s in complete_sets(loaded) if search.get("context", True) and set(s) & set(labels)
    ]
    needed = set(labels).union(*helping)
    running = [model for model in loaded if model.label in needed]
    return Detector(running, **search), labels


def _applicable(offered: Iterable[str], dataset: Dataset, note: Note) -> list[str]:
    """The classes that have objects to find, without which recall has no meaning."""
    present = {label for sample in dataset for label in sample.labels[~sample.difficult].tolist()}
    labels = [label for label in offered if label in present]
    absent = ", ".join(repr(label) for label in offered if label not in present)
    if not labels:
        known = ", ".join(sorted(present)) or "none"
        raise DpmError(f"{dataset.path}: no objects to find of {absent}; its classes are: {known}")
    if absent:
        note(f"{dataset.path}: not evaluated, as it has no objects to find of them: {absent}")
    return labels


def note_training_images(models: Sequence[Any], dataset: Dataset, note: Note) -> None:
    fingerprints = [sample.fingerprint for sample in dataset]
    for model in models:
        trained_on = set(model.training.get("images", ()))
        if seen := sum(fingerprint in trained_on for fingerprint in fingerprints):
            note(
                f"the {model.label} model was trained on {seen} of these {len(dataset)} images, "
                "so these figures flatter it"
            )


def _detect(
    detector: "Detector", labels: list[str], dataset: Dataset, note: Note, tally: MaskTally | None
) -> tuple[dict[str, Results], list[str]]:
    """Each class's detections at full recall, and the names of the unreadable images."""
    pieces = {label: [Results.empty()] for label in labels}
    unreadable = []
    outcomes = detector.detect_each(dataset.samples, FULL_RECALL_THRESHOLD, masks=bool(tally))
    for at, found in enumerate(with_progress(outcomes, "Evaluating", len(dataset))):
        if isinstance(found, DpmError):
            note(f"{found}; its objects count as missed")
            unreadable.append(dataset.samples[at].name)
            continue
        if tally:
            tally.add(dataset.samples[at], found)
        here = Results(np.full(len(found), at), found.xyxy, found.score, found.confidence)
        for label in labels:
            pieces[label].append(here[found.label == label])
    return {label: Results.joined(pieces[label]) for label in labels}, unreadable
