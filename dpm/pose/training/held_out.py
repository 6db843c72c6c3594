"""Validating a pose model on held-out images: its confidence, its refinement and its PCK."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import betaincinv

from dpm.pose.detector import PoseDetector
from dpm.pose.evaluation.accuracy import PCK_TOLERANCE, keypoint_errors, pair_up
from dpm.pose.inference.refinement import refined
from dpm.pose.labelled import PoseLabels
from dpm.pose.model import FULL_RECALL_THRESHOLD, PoseModel, Refiner
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import around, iou, upside_down
from dpm.training.calibration.confidence import logistic_fit

_USELESS_PCK = 0.3
# Refinement must leave less than this share of the error for each stage that it has: 0.97 in all.
_WORTHWHILE = 0.97 ** (1 / 3)
# A pose is a false alarm if its intersection over union with every object is below this.
_APART = 0.1

log = logging.getLogger("dpm")


def validated(
    model: PoseModel, refiners: Iterable[Refiner], images: list[PoseLabels], workers: Workers
) -> PoseModel:
    """Calibrate the model and report its PCK. Refinement is dropped as soon as it does not pay."""
    if not (objects := sum(len(image.points) for image in images)):
        log.warning("%s: too few images to hold some out; its confidence is a guess", model.label)
        return replace(model, refiner=list(refiners)[-1])
    results = workers.map(partial(_detect, PoseDetector(model)), images)
    scores, right, guesses = zip(*results, strict=True)

    def errors_of(model: PoseModel) -> np.ndarray:
        errors = workers.map(partial(_errors, model), zip(images, guesses, strict=True))
        return np.concatenate([each[~np.isnan(each)] for each in errors])

    best = unrefined = model, errors_of(model)
    for stages, refiner in enumerate(refiners, 1):
        best = (candidate := replace(model, refiner=refiner)), errors_of(candidate)
        after, before = (np.minimum(each[1], PCK_TOLERANCE).mean() for each in (best, unrefined))
        if after >= _WORTHWHILE**stages * before:
            best = unrefined
            break
    model, errors = best
    pck = float(np.mean(errors <= PCK_TOLERANCE))
    low, high = likely_range(pck, objects)
    log.info("%s: PCK %d to %d, judging by %d held-out objects", model.label, low, high, objects)
    if pck < _USELESS_PCK:
        log.warning("%s: this model misplaces most points; check the labels", model.label)
    calibration = logistic_fit(np.concatenate(scores), np.concatenate(right), objects)
    record = {"held_out_pck": round(pck, 4), "held_out_pck_range": [low / 100, high / 100]}
    return replace(model, calibration=calibration, training=record)


def likely_range(share: float, objects: int) -> tuple[int, int]:
    """Give Jeffreys' 90% interval of a share, in whole per cent.

    An object's keypoints tend to be right or wrong together, so it counts as one observation.
    """
    low, high = 100 * betaincinv(share * objects + 0.5, (1 - share) * objects + 0.5, [0.05, 0.95])
    return int(low), int(np.ceil(high))


def _detect(detector: PoseDetector, image: PoseLabels) -> tuple[np.ndarray, ...]:
    """Give the detections' scores, whether each is right, and the points found for each object.

    Keypoint sets often label one object of several. So only the detections on those count, and
    false alarms are taken from the image turned upside down, where the others are clutter too.
    """
    pixels, truth = image.sample.read(), image.points
    boxes = np.concatenate([around(truth), image.ignored])
    turned = detector.detect_alone(pixels[::-1] if len(truth) else pixels, FULL_RECALL_THRESHOLD)
    overlaps = iou(upside_down(turned.xyxy, len(pixels))[:, None], boxes)
    alarms = turned.score[overlaps.max(axis=1, initial=0) < _APART]

    found = detector.detect_alone(pixels, FULL_RECALL_THRESHOLD) if len(truth) else turned
    rows, guesses = pair_up(found, truth)
    errors = keypoint_errors(guesses, truth)[rows >= 0]
    # A pose is right if at least half of its points are within twice the tolerance.
    right = (errors < 2 * PCK_TOLERANCE).sum(axis=1) >= (errors >= 2 * PCK_TOLERANCE).sum(axis=1)
    score = np.append(found.score[rows[rows >= 0]], alarms)
    return score, np.append(right, np.zeros(len(alarms), bool)), guesses


def _errors(model: PoseModel, job: tuple[PoseLabels, np.ndarray]) -> np.ndarray:
    """Give the errors of an image's (n, K, 2) points, after the model's refinement."""
    image, guesses = job[0], job[1].copy()
    if model.refiner and len(found := np.flatnonzero(np.isfinite(guesses[:, 0, 0]))):
        pixels = image.sample.read()
        for at in found:
            guesses[at] = refined(model.refiner, model.extractor, pixels, guesses[at])
    return keypoint_errors(guesses, image.points)
