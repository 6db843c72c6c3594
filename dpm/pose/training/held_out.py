"""Judging a pose model on images that it has not seen, and calibrating it on them."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from dpm.pose.detector import PoseDetector
from dpm.pose.evaluation.accuracy import PCK_TOLERANCE, keypoint_errors, pair_up
from dpm.pose.inference.refinement import refined
from dpm.pose.labelled import Labelled
from dpm.pose.model import FULL_RECALL_THRESHOLD, PoseModel, Refiner
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import around, iou, upside_down
from dpm.training.calibration.confidence import logistic_fit

_USELESS_PCK = 0.3
# The second pass stays if it leaves no more than this share of the error.
_WORTHWHILE = 0.97
_APART = 0.1

log = logging.getLogger("dpm")


def judged(model: PoseModel, images: list[Labelled], workers: Workers) -> PoseModel:
    """With its confidence and operating point set, and its second pass only if that helps."""
    objects = sum(len(image.points) for image in images)
    if not objects or not model.refiner:
        log.warning("%s: too few images to hold some out; its confidence is a guess", model.label)
        return model
    judge = partial(_judge, PoseDetector(replace(model, refiner=None)), model.refiner)
    score, right, coarse, fine = map(np.concatenate, zip(*workers.map(judge, images), strict=True))
    before, after = (np.nanmean(np.minimum(each, PCK_TOLERANCE)) for each in (coarse, fine))
    refiner, errors = (model.refiner, fine) if after < _WORTHWHILE * before else (None, coarse)
    pck = float(np.mean(errors[~np.isnan(errors)] <= PCK_TOLERANCE))
    log.info("%s: PCK %.1f on %d held-out objects", model.label, 100 * pck, objects)
    if pck < _USELESS_PCK:
        log.warning("%s: this model misplaces most points; check the labels", model.label)
    calibration = logistic_fit(score, right, objects)
    return replace(
        model,
        refiner=refiner,
        calibration=calibration,
        training={"held_out_pck": round(pck, 4)},
    )


def _judge(detector: PoseDetector, refiner: Refiner, image: Labelled) -> tuple[np.ndarray, ...]:
    """Detections' scores and whether they are right; and errors before and after the second pass.

    Keypoint sets often label one object of several. So only the detections on those count, and
    false alarms are taken from the image turned upside down, where the others are clutter too.
    """
    pixels, truth = image.sample.read(), image.points
    boxes = np.concatenate([around(truth), image.avoided])
    turned = detector.detect_alone(pixels[::-1] if len(truth) else pixels, FULL_RECALL_THRESHOLD)
    overlaps = iou(upside_down(turned.xyxy, len(pixels))[:, None], boxes)
    alarms = turned.score[overlaps.max(axis=1, initial=0) < _APART]

    found = detector.detect_alone(pixels, FULL_RECALL_THRESHOLD) if len(truth) else turned
    rows, guesses = pair_up(found, truth)
    paired, finer = rows >= 0, guesses.copy()
    for at in np.flatnonzero(paired):
        finer[at] = refined(refiner, detector.model.extractor, pixels, guesses[at])
    coarse, fine = keypoint_errors(guesses, truth), keypoint_errors(finer, truth)
    # A pose is right if most of its points are roughly so.
    right = (coarse < 2 * PCK_TOLERANCE).sum(axis=1) >= (coarse >= 2 * PCK_TOLERANCE).sum(axis=1)
    score = np.append(found.score[rows[paired]], alarms)
    return score, np.append(right[paired], np.zeros(len(alarms), bool)), coarse, fine
