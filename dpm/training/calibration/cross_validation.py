"""Searching each training image with a model that has not learned from it.

The cached examples make this cheap: the SVM is solved again without one fold's examples.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dpm.detection.base import Request
from dpm.detection.detector import Detector
from dpm.io.images import as_rgb
from dpm.model.star import FULL_RECALL_THRESHOLD
from dpm.runtime.parallel import Workers
from dpm.structures.detections import Detections
from dpm.training.calibration.folds import Folds
from dpm.training.images import TrainingImage
from dpm.training.rounds import Round

UNCALIBRATED = (1.0, 0.0)
"""With this calibration, the log-odds of a detection's confidence are its evidence."""
# No more folds are searched once each class has this many objects in them, or at this many images.
_ENOUGH_OBJECTS, _MOST_IMAGES = 100, 1000
_ENOUGH_IMAGES = 150


def out_of_fold_detections(step: Round, folds: Folds, everywhere: bool) -> dict[int, Detections]:
    """Give the uncalibrated detections in each image of enough folds, or else `everywhere`."""
    pieces: dict[int, list[Detections]] = {}
    for fold in range(folds.count):
        for index, found in _search_fold(step, folds, fold):
            pieces.setdefault(index, []).append(found)
        objects = min(
            sum(len(step.images[index].positives(learner.label)) for index in pieces)
            for learner in step.learners
        )
        enough = len(pieces) >= (_ENOUGH_IMAGES if objects >= _ENOUGH_OBJECTS else _MOST_IMAGES)
        if enough and not (everywhere or folds.divided):
            break
    return {index: Detections.joined(pieces[index]) for index in sorted(pieces)}


def _search_fold(step: Round, folds: Folds, fold: int) -> Iterator[tuple[int, Detections]]:
    if not (chosen := folds.images(fold)):
        return
    models = Workers(step.workers.threads).map(
        lambda learner: learner.model_without(lambda *boxes: folds.of_boxes(*boxes) == fold),
        step.learners,
    )
    # The cut is set for the default search, and the fast one would miss weak windows.
    detector = Detector(
        [replace(model, calibration=UNCALIBRATED) for model in models], step.workers.threads
    )
    pieces = ((step.images[index], folds.region(index, fold)) for index in chosen)
    # One image alone is shared among the threads.
    results = step.workers.map(partial(_search, detector, len(chosen) == 1), pieces)
    for index, found in zip(chosen, results, strict=True):
        yield index, found[folds.of_boxes(np.full(len(found), index), found.xyxy) == fold]
        step.advance()


def _search(
    detector: Detector, all_threads: bool, piece: tuple[TrainingImage, tuple[slice, slice]]
) -> Detections:
    image, (rows, columns) = piece
    pixels, corner = image.read(), np.array([columns.start, rows.start])
    maps = image.maps and image.maps.warped(np.eye(2), corner)
    family = detector.models[0].extractor.family
    threads = detector.workers.local_threads if all_threads else 1
    request = Request(FULL_RECALL_THRESHOLD, None, masks=False)
    found = detector.detect_with(as_rgb(pixels[rows, columns]), {family: maps}, threads, request)
    return replace(
        found,
        xyxy=found.xyxy + np.tile(corner, 2),
        corners=None if found.corners is None else found.corners + corner,
        parts=found.parts[:, :0].copy(),
        image_size=(pixels.shape[1], pixels.shape[0]),
    )
