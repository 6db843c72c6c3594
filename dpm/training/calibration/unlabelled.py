"""Guessing which detections are objects that nobody labelled, for `--partial`.

Each image is searched by a model that has not learned from it. The labelled objects then show
how objects score, and the other detections are a mixture of such objects and of clutter.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special, stats

from dpm.detection.matches import Regions
from dpm.model.base import log_odds
from dpm.model.star import FULL_RECALL_THRESHOLD
from dpm.structures.boxes import areas
from dpm.structures.detections import Detections
from dpm.training.images import Guesses, TrainingImage
from dpm.training.mining.overlaps import overlaps

SURE, DOUBTFUL = 0.9, 0.1
"""A guess with the first chance becomes a positive. One with the second is no longer a negative."""
# An unlabelled object is at most this many times as wide, or as narrow, as any labelled one.
_SIZE_LEEWAY = 1.6
_LEAST_SPREAD = 0.15
_MOST_POSITIVES = 250
_LOOKED_AT = 6
_EM_ROUNDS = 60


def chances_of_objects(
    label: str, images: Sequence[TrainingImage], found: Mapping[int, Detections]
) -> dict[int, np.ndarray]:
    """Give the chance of each uncalibrated detection of a class to be an unlabelled object."""
    positives = np.concatenate([each.positives(label) for each in images])
    labelled, evidence, free = [], {}, {}
    for index, detections in found.items():
        own, sample = detections[detections.label == label], images[index].labels
        overlap = overlaps(Regions(own.xyxy, own.corners), Regions(sample.boxes, sample.corners))
        evidence[index] = log_odds(own.confidence)
        on_positives = overlap[:, (sample.labels == label) & ~sample.difficult] >= 0.5
        hits = np.where(on_positives, evidence[index][:, None], -np.inf)
        labelled.append(hits.max(axis=0, initial=FULL_RECALL_THRESHOLD))
        free[index] = plausible_size(own.xyxy, positives) & (overlap.max(axis=1, initial=0) < 0.3)
    unlabelled = np.concatenate([evidence[index][free[index]] for index in found])
    ranked = np.sort(unlabelled)
    chances = object_chances(np.concatenate(labelled), ranked)
    return {
        index: free[index]
        * np.interp(evidence[index], np.append(-9, ranked), np.append(0, chances))
        for index in found
    }


def plausible_size(boxes: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Say which boxes are near the labelled ones' range of sizes."""
    ratios = np.sqrt(areas(boxes)[:, None] / np.quantile(areas(labelled), [0, 1]))
    return (ratios[:, 0] > 1 / _SIZE_LEEWAY) & (ratios[:, 1] < _SIZE_LEEWAY)


def object_chances(labelled: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """Give the chance that each of the rising `unlabelled` scores is an object's, by EM.

    Objects' scores are normally distributed, and those of clutter fall off exponentially.
    """
    chances = (unlabelled > np.median(labelled)).astype(float)
    # About half of the objects beat the labelled ones' median. Far below those, all is clutter.
    first = max(len(unlabelled) - _LOOKED_AT * (int(chances.sum()) + len(labelled)), 0)
    floor = unlabelled[first] if first else FULL_RECALL_THRESHOLD
    labelled, unlabelled, chances = labelled[labelled > floor], unlabelled[first:], chances[first:]
    if not len(labelled):
        return np.zeros(first + len(unlabelled))
    excess = np.maximum(unlabelled - floor, 0)
    scores = np.append(labelled, unlabelled)
    for _ in range(_EM_ROUNDS):
        objects, clutter = chances.sum() + 0.1, (1 - chances).sum() + 1
        # The few labelled objects always have half of the say, so that clutter cannot outvote them.
        weights = np.append(np.full(len(labelled), max(objects / len(labelled), 1)), chances)
        mean = np.average(scores, weights=weights)
        spread = max(np.average((scores - mean) ** 2, weights=weights) ** 0.5, _LEAST_SPREAD)
        tail = ((1 - chances) @ excess + 0.1) / clutter
        odds = stats.norm.logpdf(np.minimum(unlabelled, mean), mean, spread)
        odds += np.log(objects / clutter) - stats.expon.logpdf(excess, scale=tail)
        chances = special.expit(odds)
    return np.append(np.zeros(first), chances)


def guesses(
    label: str, found: Mapping[int, Detections], chances: Mapping[int, np.ndarray]
) -> dict[int, Guesses]:
    """List each image's look-alikes, and say which of them are sure enough to be positives."""
    own = {index: each[each.label == label] for index, each in found.items()}
    sure = np.concatenate([own[index].confidence[chances[index] > SURE] for index in own])
    least = np.sort(sure)[-_MOST_POSITIVES:].min(initial=np.inf)
    result = {}
    for index, detections in own.items():
        if len(kept := detections[chances[index] > DOUBTFUL]):
            result[index] = Guesses(kept.xyxy, kept.corners, kept.confidence >= least)
    return result
