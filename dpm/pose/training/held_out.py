"""Judging a pose model on images that it has not seen, and calibrating it on them."""

import logging
from dataclasses import replace

import numpy as np

from dpm.data.boxes import iou
from dpm.parallel import Workers
from dpm.pose.accuracy import PCK_TOLERANCE, keypoint_errors, pair_up
from dpm.pose.detector import PoseDetector
from dpm.pose.model import FULL_RECALL_THRESHOLD, PoseModel
from dpm.pose.refinement import refined
from dpm.pose.training.pictures import Labelled
from dpm.training.calibration import logistic_fit

# A detection is right if this share of its labelled keypoints is within twice PCK's tolerance.
_RIGHT_SHARE = 0.5
_THRESHOLDS = (-1.0, 1.0)

log = logging.getLogger("dpm")


def judged(model: PoseModel, images: list[Labelled], workers: Workers) -> PoseModel:
    """With its confidence and operating point set, and its second pass only if that helps."""
    objects = sum(len(image.points) for image in images)
    if not objects:
        log.warning("%s: too few images to hold some out; its confidence is a guess", model.label)
        return model
    detector, refiner = PoseDetector(replace(model, refiner=None)), model.refiner

    def judge(image: Labelled) -> tuple[np.ndarray, ...]:
        pixels = image.sample.read()
        found = detector.detect_alone(pixels, FULL_RECALL_THRESHOLD)
        assert refiner and found.keypoints is not None
        rows, guesses = pair_up(found, image.points)
        finer = [
            refined(refiner, pixels, each) if row >= 0 else each
            for row, each in zip(rows, guesses, strict=True)
        ]
        coarse, fine = (
            keypoint_errors(np.reshape(each, guesses.shape), image.points)
            for each in (guesses, finer)
        )
        close = (coarse < 2 * PCK_TOLERANCE).sum(axis=1) >= _RIGHT_SHARE * np.isfinite(
            image.points[..., 0]
        ).sum(axis=1)
        right = np.isin(np.arange(len(found)), rows[close])
        counted = right | (iou(found.xyxy[:, None], image.avoided).max(axis=1, initial=0) < 0.1)
        return found.score[counted], right[counted], coarse, fine

    score, right, coarse, fine = map(np.concatenate, zip(*workers.map(judge, images), strict=True))
    helps = np.nanmean(np.minimum(fine, PCK_TOLERANCE)) < 0.97 * np.nanmean(
        np.minimum(coarse, PCK_TOLERANCE)
    )
    errors = fine if helps else coarse
    pck = float(np.mean(errors[~np.isnan(errors)] <= PCK_TOLERANCE))
    log.info("%s: PCK %.1f on %d held-out objects", model.label, 100 * pck, objects)
    if pck < 0.3:
        log.warning(
            "%s: this model misplaces most points; check the labels, or label more", model.label
        )
    slope, intercept = logistic_fit(score, right, objects)
    return replace(
        model,
        refiner=refiner if helps else None,
        calibration=(slope, intercept),
        threshold=round(float(np.clip(-intercept / slope, *_THRESHOLDS)), 3),
        training={"held_out_pck": round(pck, 4)},
    )
