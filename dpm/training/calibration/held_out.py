"""Keeping some images back until the last stage, to judge and calibrate the models on."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpm.detection.detector import Detector
from dpm.errors import DpmError
from dpm.evaluation.curve import judge
from dpm.evaluation.matching import Objects, Outcome
from dpm.io.datasets.dataset import Dataset
from dpm.model.base import log_odds
from dpm.model.plugins import hook
from dpm.model.star import FULL_RECALL_THRESHOLD
from dpm.structures.detections import Detections
from dpm.training.calibration.confidence import UNCALIBRATED, calibrated
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner
from dpm.training.rounds import Round

SHARE = 0.2
_MOST_IMAGES = 1000
_USELESS_AP = 0.12
# With fewer held-out objects, context would fit their noise.
_OBJECTS_FOR_CONTEXT = 50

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


def judge_models(step: Round, held_out: Dataset, training: Sequence[int]) -> None:
    """Report each model's AP, and set its confidence, its operating point and its context."""
    found = _detect(step, held_out)
    outcomes = {each.label: _calibrate(each, held_out, found) for each in step.learners}
    objects = sum(Objects.of(held_out, label).to_find for label in outcomes) if found else 0
    if len(outcomes) > 1 and objects >= _OBJECTS_FOR_CONTEXT:
        images = [step.images[i] for i in training], list(map(TrainingImage, held_out))
        extractor = step.learners[0].model.extractor
        contexts = hook("learn context")(
            *images, found, outcomes, extractor, step.workers, step.rng
        )
        for learner in step.learners:
            learner.model = replace(learner.model, context=contexts[learner.label])


def _detect(step: Round, held_out: Dataset) -> list[Detections]:
    """Their confidences are uncalibrated, and so give back the evidence."""
    models = [replace(learner.model, calibration=UNCALIBRATED) for learner in step.learners]
    detector = Detector(models, step.workers.threads, scheduler=step.workers.scheduler)
    found = []
    for detections in detector.detect_each(held_out.samples, FULL_RECALL_THRESHOLD):
        if isinstance(detections, DpmError):
            raise detections
        found.append(replace(detections, parts=detections.parts[:, :0].copy()))
        step.advance()
    return found


def _calibrate(learner: Learner, held_out: Dataset, found: list[Detections]) -> np.ndarray:
    """Calibrate a model, and its detections in place. Returns their `Outcome`s, by image."""
    label = learner.label
    if not found:
        log.warning("%s: too few images to hold some out; its confidence is a guess", label)
        return np.empty(0)
    rows = [detections.label == label for detections in found]
    own = [detections[chosen] for detections, chosen in zip(found, rows, strict=True)]
    image = np.repeat(np.arange(len(own)), [len(each) for each in own])
    every = Detections.joined(own)
    evidence = log_odds(every.confidence)
    outcome, curve = judge(held_out, label, image, every.xyxy, evidence)
    if objects := Objects.of(held_out, label).to_find:
        counted, score = outcome != Outcome.IGNORED, every.score
        right = outcome[counted] == Outcome.TRUE
        learner.model = calibrated(learner.model, evidence[counted], score[counted], right, objects)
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
    else:
        log.warning("%s: none of it was held out; its confidence is a guess", label)
    for detections, chosen in zip(found, rows, strict=True):
        detections.confidence[chosen] = learner.model.confidence(
            log_odds(detections.confidence[chosen])
        )
    return outcome
