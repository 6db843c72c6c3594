"""Evaluating models by running them on a data set's images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dpm.detection.detector import Detector
from dpm.errors import DpmError
from dpm.evaluation.curve import Rule
from dpm.evaluation.masks import MaskTally
from dpm.evaluation.notes import Notes, classes_with_objects, note_training_images
from dpm.evaluation.scoring import Cuts, score
from dpm.evaluation.summary import Evaluation
from dpm.io.datasets.dataset import Dataset
from dpm.io.results.class_names import match_classes
from dpm.io.results.reader import Results
from dpm.model.loading import ModelSource, load_models
from dpm.model.star import Model
from dpm.runtime.progress import with_progress

# A model for another class is harmless, so only a very similar name is taken for a misspelling.
_MISSPELT = 0.75


def evaluate_models(
    models: Detector | ModelSource | Sequence[ModelSource] | None,
    dataset: Dataset,
    wanted: list[str],
    rule: Rule,
    min_confidence: float | None,
    notes: Notes,
    masks: bool,
    search: dict[str, Any],
) -> Evaluation:
    """Evaluate the `wanted` classes, or those of all the models. `search` sets up a `Detector`."""
    if isinstance(models, Detector) and search:
        name, value = next(iter(search.items()))
        raise DpmError(
            f"{name}={value!r} cannot change a Detector that is already built; "
            "give it to the Detector, or evaluate `detector.models`"
        )
    loaded = models.models if isinstance(models, Detector) else load_models(models)
    chosen = _models_by_class(loaded, dataset, wanted, notes)
    note_training_images(list(chosen.values()), dataset, notes.add)
    detector = models if isinstance(models, Detector) else Detector(loaded, **search)
    # Models that are not evaluated still have to run if they give the others their context.
    if detector is not models and len(chosen) < len(loaded) and not detector.uses_context:
        detector = Detector(list(chosen.values()), **search)

    tally = MaskTally(list(chosen)) if masks else None
    found, unreadable = _detect(detector, chosen, dataset, notes, tally)
    cuts = Cuts.of_models(chosen) if min_confidence is None else Cuts.at(min_confidence, chosen)
    evaluation = score(dataset, found, cuts, rule, notes)
    return replace(evaluation, unreadable=unreadable, masks=tally.scores(rule) if tally else None)


def _models_by_class(
    models: Sequence[Model], dataset: Dataset, wanted: list[str], notes: Notes
) -> dict[str, Model]:
    """The model of each class to evaluate, under the data set's spelling of the class."""
    offered = list(dict.fromkeys(model.label for model in models))
    classes = match_classes(offered, dataset, wanted, "the models", notes.add, _MISSPELT)
    if missing := [label for label in wanted if label not in classes.values()]:
        raise DpmError(f"no model finds {missing[0]!r}; they find: {', '.join(offered)}")
    chosen = {}
    for label in classes_with_objects(wanted or dict.fromkeys(classes.values()), dataset, notes):
        chosen[label], *rivals = (model for model in models if classes.get(model.label) == label)
        if rivals:
            raise DpmError(f"several models find {label!r}; evaluate them one at a time")
    return chosen


def _detect(
    detector: Detector,
    models: dict[str, Model],
    dataset: Dataset,
    notes: Notes,
    tally: MaskTally | None,
) -> tuple[dict[str, Results], tuple[str, ...]]:
    """Each class's detections, weak ones included, and the names of the unreadable images."""
    pieces: dict[str, list[Results]] = {label: [] for label in models}
    spelling = {model.label: label for label, model in models.items()}
    unreadable = []
    threshold = detector.full_recall_threshold
    outcomes = detector.detect_each(dataset.samples, threshold, masks=bool(tally))
    for at, found in enumerate(with_progress(outcomes, "Evaluating", len(dataset))):
        if isinstance(found, DpmError):
            notes.add(f"{found}; its objects count as missed")
            unreadable.append(dataset.samples[at].name)
            continue
        labels = np.array([spelling.get(name, "") for name in found.label.tolist()], str)
        if tally:
            tally.add(dataset.samples[at], replace(found, label=labels))
        here = Results(np.full(len(found), at), found.xyxy, found.confidence, found.corners)
        for label in models:
            pieces[label].append(here[labels == label])
    return {label: Results.joined(pieces[label]) for label in models}, tuple(unreadable)
