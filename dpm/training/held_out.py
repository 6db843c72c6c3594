"""Keeping some images back until the last stage, to judge and calibrate the models on."""

import logging

import numpy as np

from dpm.data.dataset import Dataset
from dpm.detection.detector import Detector
from dpm.errors import DpmError
from dpm.evaluation.curve import judge
from dpm.evaluation.matching import Objects
from dpm.model.star import FULL_RECALL_THRESHOLD
from dpm.training.calibration import calibrated
from dpm.training.rounds import Round

SHARE = 0.2
_MOST_IMAGES = 1000
_USELESS_AP = 0.05

log = logging.getLogger("dpm")


def hold_out(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random share of the images, given their boxes by class, that takes no class's bulk."""
    wanted = min(int(SHARE * len(counts)), _MOST_IMAGES)
    spare = counts.sum(axis=0) // 3
    chosen: list[int] = []
    for index in rng.permutation(len(counts)):
        if len(chosen) < wanted and (counts[index] <= spare).all():
            spare -= counts[index]
            chosen.append(index)
    return np.array(chosen, np.int64)


def judge_models(step: Round, held_out: Dataset) -> None:
    """Report each model's AP, and set its confidence and operating point."""
    workers, found = step.workers, []
    models = [learner.model for learner in step.learners]
    detector = Detector(models, workers.threads, scheduler=workers.scheduler)
    for detections in detector.detect_each(held_out.samples, FULL_RECALL_THRESHOLD):
        if isinstance(detections, DpmError):
            raise detections
        found.append(detections)
        step.advance()
    for learner in step.learners:
        label = learner.label
        if not found or not (objects := Objects.of(held_out, label).to_find):
            log.warning("%s: too few images to hold some out; confidence is not calibrated", label)
            continue
        own = [detections[detections.label == label] for detections in found]
        image = np.repeat(np.arange(len(own)), [len(each) for each in own])
        boxes = np.concatenate([each.xyxy for each in own])
        _, curve = judge(
            held_out, label, image, boxes, np.concatenate([each.score for each in own])
        )
        learner.model = calibrated(learner.model, curve, objects)
        learner.note(held_out_ap=round(curve.ap(), 4))
        log.info(
            "%s: AP %.1f on %d held-out objects (11-point, IoU 0.5)",
            label,
            100 * curve.ap(),
            objects,
        )
        if curve.ap() < _USELESS_AP:
            log.warning(
                "%s: this model finds next to nothing; run `dpm check`, or label more", label
            )
