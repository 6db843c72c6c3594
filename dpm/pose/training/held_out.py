"""Validating a pose model on held-out images: its confidences, its refinement and its PCK."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dpm.detection.base import Request
from dpm.pose.detector import PoseDetector
from dpm.pose.evaluation.accuracy import PCK_TOLERANCE, keypoint_errors, pair_up
from dpm.pose.inference.refinement import second_pass
from dpm.pose.inference.visibility import GUESSED_WEIGHTS, RIGHTLY_PLACED
from dpm.pose.labelled import PoseLabels
from dpm.pose.model import (
    FULL_RECALL_THRESHOLD,
    KEYPOINT_FEATURES,
    KeypointCalibration,
    PoseModel,
    Refiner,
)
from dpm.pose.training.calibration import keypoint_weights
from dpm.pose.training.views.augmentation import Crop
from dpm.pose.training.views.crops import whole_image
from dpm.pose.training.views.obstruction import obstructed
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import iou, upside_down
from dpm.training.calibration.confidence import likely_range, logistic_fit

_USELESS_PCK = 0.3
# Refinement must leave less than this share of the error for each stage that it has.
_WORTHWHILE = 0.99
# A pose is a false alarm if its intersection over union with every object is below this.
_APART = 0.1
# Backgrounds are slow to search, so there is at most one for this many objects, or else a few.
_OBJECTS_A_BACKGROUND, _FEW_BACKGROUNDS = 4, 20
_EVERY_POSE = Request(FULL_RECALL_THRESHOLD, None, False)

log = logging.getLogger("dpm")


class _Trial(NamedTuple):
    """What was found on the labelled objects of one picture."""

    guesses: np.ndarray
    """(n, K, 2): the points that were found for each object, or infinity."""
    score: np.ndarray
    """(m,): the score of each of the m poses that lie on an object."""
    right: np.ndarray
    """(m,): whether the pose is right as a whole."""
    features: np.ndarray
    """(m, K, KEYPOINT_FEATURES)."""
    placed: np.ndarray
    """(m, K): whether each keypoint is visible and rightly placed."""


def validated(
    model: PoseModel,
    refiners: Iterable[Refiner],
    images: list[PoseLabels],
    covers: Sequence[Crop],
    workers: Workers,
    rng: np.random.Generator,
) -> PoseModel:
    """Calibrate the model and record its PCK. Refinement is dropped as soon as it does not pay."""
    if not (objects := sum(len(image.points) for image in images)):
        log.warning("%s: too few images to hold some out; its confidence is a guess", model.label)
        return replace(model, refiner=[None, *refiners][-1])
    posed = [image for image in images if len(image.points)]
    backgrounds = [image for image in images if not len(image.points)]
    images = posed + backgrounds[: max(objects // _OBJECTS_A_BACKGROUND, _FEW_BACKGROUNDS)]
    others = [covers[at] for at in rng.integers(len(covers), size=len(images))]
    jobs = zip(images, others, rng.spawn(len(images)), strict=True)
    alarms, by_image = zip(*workers.map(partial(_try, PoseDetector(model)), jobs), strict=True)

    trials = _Trial(*map(np.concatenate, zip(*(t for own in by_image for t in own), strict=True)))
    scores = np.concatenate([trials.score, *alarms])
    right = np.append(trials.right, np.zeros(len(scores) - len(trials.right), bool))
    weights = keypoint_weights(trials.features, trials.placed, GUESSED_WEIGHTS)
    model = replace(
        model,
        calibration=logistic_fit(scores, right, len(trials.guesses)),
        keypoint_calibration=KeypointCalibration(weights),
    )
    guesses = [own[0].guesses for own in by_image[: len(posed)]]
    model, errors = _with_best_refiner(model, refiners, posed, guesses, workers)
    pck = float(np.mean(errors <= PCK_TOLERANCE))
    record = {"held_out_pck": round(pck, 4), "held_out_pck_range": likely_range(pck, objects)}
    return replace(model, training=record | {"held_out_objects": objects})


def report(model: PoseModel) -> None:
    """Say how good a finished model is, if any of its images were held out."""
    if "held_out_pck" not in (record := model.training):
        return
    low, high = (round(100 * share) for share in record["held_out_pck_range"])
    log.info(
        "%s: expect a PCK of %d to %d on photos like these, judging by %d held-out objects",
        *(model.label, low, high, record["held_out_objects"]),
    )
    if record["held_out_pck"] < _USELESS_PCK:
        log.warning("%s: this model misplaces most points; check the labels", model.label)


def _try(
    detector: PoseDetector, job: tuple[PoseLabels, Crop, np.random.Generator]
) -> tuple[np.ndarray, list[_Trial]]:
    """Give the scores of an image's false alarms, and its trials: as it is, and then obstructed.

    Keypoint sets often label one object of several. So only the detections on those count, and
    false alarms are taken from the image turned upside down, where the others are clutter too.
    """
    image, other, rng = job
    pixels, boxes = image.sample.read(), np.concatenate([image.boxes, image.ignored])
    turned = detector.detect_alone(pixels[::-1] if len(boxes) else pixels, FULL_RECALL_THRESHOLD)
    overlaps = iou(upside_down(turned.xyxy, len(pixels))[:, None], boxes)
    alarms = turned.score[overlaps.max(axis=1, initial=0) < _APART]
    if not len(image.points):
        return alarms, []
    whole = whole_image(image, pixels)
    views = [whole, *(obstructed(whole, other, rng) for _ in range(rng.integers(1, 3)))]
    return alarms, [_trial(detector, image, view) for view in views]


def _trial(detector: PoseDetector, image: PoseLabels, view: Crop) -> _Trial:
    found, objects = detector._objects(view.pixels, 1, _EVERY_POSE, 1)
    shape = -1, view.points.shape[1]
    points = np.reshape([each.points[:, 0, :2] for each in objects], (*shape, 2))
    truth = np.where(view.in_sight(view.points)[..., None], view.points, np.nan)
    rows, guesses = pair_up(points, truth, image.spans)
    errors, rows, hidden = (
        each[rows >= 0]
        for each in (keypoint_errors(guesses, truth, image.spans), rows, image.hidden)
    )
    # A pose is right if at least half of its points in sight are rightly placed.
    right = (errors <= RIGHTLY_PLACED).sum(axis=1) >= (errors > RIGHTLY_PLACED).sum(axis=1)
    features = np.reshape(
        [objects[row].features[:, 0] for row in rows], (*shape, KEYPOINT_FEATURES)
    )
    return _Trial(guesses, found.score[rows], right, features, (errors <= RIGHTLY_PLACED) & ~hidden)


def _with_best_refiner(
    model: PoseModel,
    refiners: Iterable[Refiner],
    images: list[PoseLabels],
    guesses: list[np.ndarray],
    workers: Workers,
) -> tuple[PoseModel, np.ndarray]:
    """Add stages for as long as they pay, and give the model with its errors."""

    def errors_of(model: PoseModel) -> np.ndarray:
        errors = workers.map(partial(_errors, model), zip(images, guesses, strict=True))
        return np.concatenate([each[~np.isnan(each)] for each in errors])

    best = unrefined = model, errors_of(model)
    for stages, refiner in enumerate(refiners, 1):
        best = (candidate := replace(model, refiner=refiner)), errors_of(candidate)
        after, before = (np.minimum(each[1], PCK_TOLERANCE).mean() for each in (best, unrefined))
        if after >= _WORTHWHILE**stages * before:
            return unrefined
    return best


def _errors(model: PoseModel, job: tuple[PoseLabels, np.ndarray]) -> np.ndarray:
    """Give the errors of an image's (n, K, 2) points, after the model's refinement."""
    image, guesses = job[0], job[1].copy()
    if model.refiner and len(found := np.flatnonzero(np.isfinite(guesses[:, 0, 0]))):
        pixels = image.sample.read()
        for at in found:
            guesses[at] = second_pass(model, pixels, guesses[at])
    return keypoint_errors(guesses, image.points, image.spans)
