"""Carrying a calibration across the last stage, after which no image is unseen.

That stage adds boxes, and the model that fits them scores clutter higher. Training images
turned upside down are clutter that neither model has seen, and show by how much.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dpm.detection.detector import Detector
from dpm.model.base import log_odds
from dpm.model.star import FULL_RECALL_THRESHOLD, Model
from dpm.runtime.parallel import Workers
from dpm.structures.boxes import iou, upside_down
from dpm.training.calibration.confidence import UNCALIBRATED
from dpm.training.images import TrainingImage

_MOST_IMAGES = 150
# The false alarms that matter are rare ones: about one in this many images, and a few at least.
_RARITY, _FEWEST = 8, 5


def without_drift(
    before: Sequence[Model],
    after: Sequence[Model],
    images: Sequence[TrainingImage],
    workers: Workers,
) -> list[Model]:
    """The models `after`, calibrated `before`, with confidence and threshold moved to suit."""
    old, new = (_clutter(models, images[:_MOST_IMAGES], workers) for models in (before, after))
    moved = []
    for model, drift in zip(after, np.maximum(new - old, 0).tolist(), strict=True):
        slope, intercept = model.calibration
        moved.append(replace(model, calibration=(slope, intercept - slope * drift)))
    return moved


def _clutter(
    models: Sequence[Model], images: Sequence[TrainingImage], workers: Workers
) -> np.ndarray:
    """The mean evidence of each model's worst false alarms."""
    plain = [replace(model, calibration=UNCALIBRATED) for model in models]
    found = list(workers.map(partial(_false_alarms, Detector(plain, context=False)), images))
    count = max(len(images) // _RARITY, _FEWEST)
    floor = np.full(count, FULL_RECALL_THRESHOLD)
    by_model = ([floor, *(each[index] for each in found)] for index in range(len(models)))
    return np.array([np.sort(np.concatenate(values))[-count:].mean() for values in by_model])


def _false_alarms(detector: Detector, image: TrainingImage) -> list[np.ndarray]:
    """Each model's evidence upside down, away from its objects, which may look the same so."""
    pixels = image.read()
    found = detector.detect_alone(pixels[::-1], FULL_RECALL_THRESHOLD)
    upright = upside_down(found.xyxy, len(pixels))
    evidence = []
    for model in detector.models:
        overlap = iou(upright[:, None], image.objects(model.label)[0]).max(axis=1, initial=0)
        evidence.append(log_odds(found.confidence[(found.label == model.label) & (overlap < 0.1)]))
    return evidence
