"""The last step of training: each model's accuracy, confidence, context and default cut."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm.detection.model_sets import after_competition
from dpm.evaluation.curve import Curve, judge
from dpm.evaluation.matching import Outcome
from dpm.io.datasets.dataset import Dataset
from dpm.model.base import log_odds
from dpm.model.plugins import hook
from dpm.structures.detections import Detections
from dpm.training.calibration.confidence import (
    EVIDENCE_PRIOR,
    likely_range,
    logistic_fit,
    operating_point,
)
from dpm.training.calibration.cross_validation import out_of_fold_detections
from dpm.training.calibration.folds import Folds
from dpm.training.calibration.rivals import rival_overlaps
from dpm.training.calibration.unlabelled import chances_of_objects, guesses
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner, with_guesses
from dpm.training.rounds import Round
from dpm.training.verification import with_verifiers

# Held-out images score a little higher than new ones, since the whole set chose the parts' places
# and the cached negatives. The excess is about this, over the root of the number of objects.
# A verifier makes up for it, since it is better for having learned from all folds.
_OPTIMISM, _FEWEST_MEASURED = 0.6, 11
# With fewer held-out objects, context would fit their noise. A lone class has less of it to learn.
_OBJECTS_FOR_CONTEXT, _OBJECTS_FOR_FRAMING = 50, 10


class Judged(NamedTuple):
    """One class's detections in the held-out images, image after image."""

    confidence: np.ndarray
    right: np.ndarray
    """The chance that each is right, which is 0 or 1 if all objects are labelled.

    It is NaN for a detection of a difficult object.
    """
    weight: np.ndarray
    """The weight of each detection's image."""
    ap: float
    objects: float
    """The number of objects in those images, with the unlabelled ones estimated."""
    distinct_labels: float
    """The number of labelled ones, with those in near-duplicates counted once."""


def guess_unlabelled(step: Round) -> None:
    """Give each learner new guesses at the objects that nobody labelled."""
    _, found = _cross_validated(step, everywhere=True)
    for learner in step.learners:
        chances = chances_of_objects(learner.label, step.images, found)
        learner.adopt_guesses(guesses(learner.label, found, chances))


def calibrate(step: Round, partial: bool) -> None:
    """Finish the learners' models, from what they find in images that they have not seen."""
    learners, labels = step.learners, [learner.label for learner in step.learners]
    folds, by_image = _cross_validated(step, everywhere=False)
    by_image = with_verifiers(
        replace(step, images=with_guesses(step.images, learners)), folds, by_image
    )
    images, found = [step.images[index] for index in by_image], list(by_image.values())
    unlabelled = dict.fromkeys(labels, np.zeros(1))
    for label in labels if partial else ():
        unlabelled[label] = np.concatenate(
            list(chances_of_objects(label, step.images, by_image).values())
        )
    judged = {label: _judge(label, images, found, unlabelled[label]) for label in labels}
    for learner in learners:
        _fit_confidence(learner, judged[learner.label], found)
        rivals = rival_overlaps(learner.label, labels, step.images)
        learner.model = replace(learner.model, rivals=rivals)

    labelled = sum(each.distinct_labels for each in judged.values())
    if len(learners) > 1:
        enough = labelled >= _OBJECTS_FOR_CONTEXT
    else:  # Its context is only its framing, which means nothing in a view from above.
        enough = labelled >= _OBJECTS_FOR_FRAMING and not learners[0].model.rotate
    guessed = sum(map(np.sum, unlabelled.values()))
    if enough and not folds.divided and guessed < labelled / 2:
        right = {label: each.right for label, each in judged.items()}
        contexts, found = hook("learn context")(step, folds.of_image, by_image, right)
        for learner in learners:
            learner.model = replace(learner.model, context=contexts[learner.label])

    found = [after_competition(each, [learner.model for learner in learners]) for each in found]
    for learner in learners:
        _set_cut(learner, _judge(learner.label, images, found, unlabelled[learner.label]))


def _cross_validated(step: Round, everywhere: bool) -> tuple[Folds, dict[int, Detections]]:
    folds = Folds.of(step.images, [learner.label for learner in step.learners], step.rng)
    return folds, out_of_fold_detections(step, folds, everywhere)


def _judge(
    label: str, images: Sequence[TrainingImage], found: Sequence[Detections], unlabelled: np.ndarray
) -> Judged:
    """Match detections to labels. `unlabelled` is each one's chance to be an unlabelled object."""
    own = [detections[detections.label == label] for detections in found]
    image = np.repeat(np.arange(len(own)), list(map(len, own)))
    every, truth = Detections.joined(own), Dataset(Path(), tuple(each.labels for each in images))
    outcome, _ = judge(truth, label, image, every.xyxy, every.confidence)
    right = np.choose(outcome, [unlabelled, 1, np.nan])
    weights = np.array([each.weight for each in images])
    counts = np.array([len(each.positives(label)) for each in images])

    # Only the labelled objects are certain, so they measure recall. The others add to precision.
    order = np.argsort(-every.confidence, kind="stable")
    order = order[~np.isnan(right[order])]
    precision = np.cumsum(right[order]) / np.arange(1, len(order) + 1)
    recall = np.cumsum(outcome[order] == Outcome.TRUE) / max(counts.sum(), 1)
    ap = Curve(every.confidence[order], precision, recall).ap()
    objects = counts.sum() + np.sum(unlabelled)
    return Judged(every.confidence, right, weights[image], ap, objects, counts @ weights)


def _fit_confidence(learner: Learner, judged: Judged, found: Sequence[Detections]) -> None:
    """Calibrate a model, and its detections in place."""
    known = ~np.isnan(judged.right)
    optimism = 0 if learner.model.verifier else _OPTIMISM
    offset = optimism / max(judged.distinct_labels, _FEWEST_MEASURED) ** 0.5
    evidence, right = log_odds(judged.confidence[known]) - offset, judged.right[known]
    fitted = logistic_fit(
        evidence, right, round(judged.objects), judged.weight[known], EVIDENCE_PRIOR
    )
    learner.model = model = replace(learner.model, calibration=fitted)
    for detections in found:
        own = detections.label == learner.label
        detections.confidence[own] = model.confidence(log_odds(detections.confidence[own]) - offset)


def _set_cut(learner: Learner, judged: Judged) -> None:
    cut = operating_point(judged.confidence[~np.isnan(judged.right)], judged.objects)
    learner.model = replace(learner.model, min_confidence=cut)
    learner.note(
        held_out_ap=round(judged.ap, 4),
        held_out_ap_range=likely_range(judged.ap, judged.distinct_labels),
        held_out_objects=round(judged.distinct_labels),
    )
