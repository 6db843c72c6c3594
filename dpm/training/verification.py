"""Learning each model's verifier, from its held-out detections and from boxes near the labels.

It is kernel ridge regression, with a sample of the boxes as its basis (the Nyström method).
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from dpm.detection.verification import corrected, worth_a_look
from dpm.features.box_descriptions import described
from dpm.features.warp import Halvings
from dpm.model.base import log_odds, logistic
from dpm.model.star import Model
from dpm.model.verifier import Verifier
from dpm.structures.boxes import clipped, iou, sizes
from dpm.structures.detections import Detections
from dpm.structures.oriented_boxes import corners_of_upright
from dpm.training.calibration.folds import Folds
from dpm.training.images import TrainingImage
from dpm.training.rounds import Round

# A verifier keeps up to this many examples, and as few as the first in a set of many classes.
_EXAMPLES, _EXAMPLES_IN_ALL = (600, 1200), 3600
# It is fitted to at most this many boxes, so that crowded sets stay within the memory budget.
_MOST_FITTED = 8000
# A class gets about this many shaken boxes, within these limits for each object.
_SHAKEN, _SHAKEN_AN_OBJECT = 1200, (2, 40)
# The sides of a shaken box move by up to this share of its size, as a standard deviation.
_SHAKE = 0.27
# Between these overlaps with an object, a box's quality rises from 0 to 1.
_WRONG, _RIGHT = 0.3, 0.7
# From this overlap on, a box learns to move onto its object.
_NEAR = 0.4
# The kernel falls e-fold over a squared distance of the examples' variance divided by the first.
_SHARPNESS, _RIDGE = 1.5, 0.3
# The evidence that a quality of 1 is worth, and how far shifts are followed, come from held-out
# detections. The usual values count as much as this many objects.
_USUAL_WORTH, _USUAL_TRUST, _USUAL_OBJECTS = 1.5, 0.3, 40
_USUAL_LEARNED_WORTH = 0.6
_MOST_WORTH = 3.0


class Boxes(NamedTuple):
    """n described boxes, as columns."""

    box: np.ndarray
    description: np.ndarray
    overlap: np.ndarray
    """With the nearest object. It is NaN if that one is difficult."""
    shift: np.ndarray
    """(n, 4): what moves its sides onto that object, as shares of its size."""
    evidence: np.ndarray
    """It is NaN for a box that is no detection."""


def with_verifiers(
    step: Round, folds: Folds, found: Mapping[int, Detections]
) -> dict[int, Detections]:
    """Give the learners verifiers, and correct the uncalibrated, held-out detections by them.

    No detection is corrected by a verifier that has learned from its fold.
    """
    pieces: dict[int, list[Detections]] = {index: [] for index in found}
    for learner in step.learners:
        own = {index: each[each.label == learner.label] for index, each in found.items()}
        if not learner.model.rotate:
            verifier, own = _learn(learner.model, step, folds, own)
            learner.model = replace(learner.model, verifier=verifier)
        for index, detections in own.items():
            pieces[index].append(detections)
    return {index: Detections.joined(each) for index, each in pieces.items()}


def _learn(
    model: Model, step: Round, folds: Folds, found: dict[int, Detections]
) -> tuple[Verifier | None, dict[int, Detections]]:
    looked = {at: worth_a_look(each.score, log_odds(each.confidence)) for at, each in found.items()}
    counts = np.array([len(image.positives(model.label)) for image in step.images])
    shakes = int(np.clip(_SHAKEN / counts.sum(), *_SHAKEN_AN_OBJECT))
    order = step.rng.permutation(np.flatnonzero(counts))
    shaken = set(order[np.cumsum(counts[order]) - counts[order] < 2 * _SHAKEN / shakes].tolist())
    chosen = sorted(shaken | {at for at, rows in looked.items() if rows.any()})
    visits = (
        (
            step.images[at],
            found[at][looked[at]] if at in found else None,
            shakes * (at in shaken),
            at,
        )
        for at in chosen
    )
    mirror = next(each.design.mirror for each in step.learners if each.label == model.label)
    by_image = list(step.workers.map(partial(_boxes, model, mirror), visits))
    image = np.repeat(chosen, [len(each.box) for each in by_image])
    boxes = Boxes(*map(np.concatenate, zip(*by_image, strict=True)))
    del by_image
    detected = ~np.isnan(boxes.evidence)
    if not (boxes.overlap[detected] >= 0.5).any() or not (boxes.overlap[detected] < 0.5).any():
        return None, found  # Nothing could show whether a verifier helps.

    count = int(np.clip(_EXAMPLES_IN_ALL / len(step.learners), *_EXAMPLES))
    verifier, held_out = _fitted(boxes, folds.of_boxes(image, boxes.box), count, step.rng)
    usual = _USUAL_LEARNED_WORTH if model.extractor.learned else _USUAL_WORTH
    detections = Boxes(*(column[detected] for column in boxes))
    scaling, constants = _blend(detections, held_out[detected], usual)
    verifier = Verifier(
        verifier.examples, verifier.weights * scaling, np.append(verifier.constants[0], constants)
    )
    result = {}
    for at, each in found.items():
        verdicts = np.zeros((len(each), 5))
        verdicts[looked[at]] = held_out[detected & (image == at)] * scaling
        before = each.xyxy, log_odds(each.confidence)
        kept, moved, evidence = corrected(
            verifier, *before, verdicts, each.image_size, model.overlap
        )
        result[at] = replace(each[kept], xyxy=moved, confidence=logistic(evidence))
    return verifier, result


def _boxes(
    model: Model, mirror: bool, visit: tuple[TrainingImage, Detections | None, int, int]
) -> Boxes:
    """Describe one image's detections, and then `shakes` boxes around each of its objects."""
    image, found, shakes, seed = visit
    pixels, rng, objects = image.read(), np.random.default_rng(seed), image.positives(model.label)
    moves = (
        rng.normal(size=(shakes, *objects.shape)) * np.linspace(0, _SHAKE, shakes)[:, None, None]
    )
    shaken = (objects + moves * np.tile(sizes(objects), 2)).reshape(-1, 4)
    shaken = clipped(shaken, *pixels.shape[1::-1])
    boxes = shaken[sizes(shaken).min(axis=1) > 2]
    evidence = np.full(len(boxes), np.nan)
    if found is not None:
        boxes, evidence = (
            np.vstack([found.xyxy, boxes]),
            np.append(log_odds(found.confidence), evidence),
        )

    regions, difficult = image.objects(model.label)
    targets = np.vstack([np.zeros(4), regions.boxes])
    overlaps = iou(boxes[:, None], targets)
    nearest, overlap = overlaps.argmax(axis=1), overlaps.max(axis=1)
    overlap[np.append(False, difficult)[nearest] & (overlap > _WRONG)] = np.nan
    shift = (targets[nearest] - boxes) / np.tile(sizes(boxes), 2)

    corners = corners_of_upright(boxes)
    flipped = mirror & np.isnan(evidence) & (rng.random(len(boxes)) < 0.5)
    corners[flipped] = corners[flipped][:, [1, 0, 3, 2]]
    shift[flipped] = shift[flipped][:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    descriptions = described(corners, Halvings(pixels), model.extractor, image.maps)
    return Boxes(boxes, descriptions, overlap, shift, evidence)


def _fitted(
    boxes: Boxes, fold: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[Verifier, np.ndarray]:
    """Fit qualities and shifts. Also give each detection's verdict from a fit without its fold."""
    # Good boxes are the likelier examples, since they must be told apart most finely.
    priority = rng.exponential(size=len(fold)) / (_WRONG + np.nan_to_num(boxes.overlap))
    ranking = np.argsort(priority)
    examples, rows = boxes.description[ranking[:count]], ranking[:_MOST_FITTED]
    width = (examples.var(axis=0, dtype=np.float32).sum() / _SHARPNESS + 1) ** 0.5
    blank = Verifier(examples, np.zeros((len(examples), 5)), np.array([width, 1, 0]))
    kernel, overlap = blank.likeness(boxes.description[rows]), boxes.overlap[rows]
    penalty = _RIDGE * kernel[: len(examples)].astype(np.float64) + 1e-4 * np.eye(len(examples))
    quality, names = np.interp(overlap, (_WRONG, _RIGHT), (0, 1))[:, None], np.unique(fold)

    def regression(used: np.ndarray, targets: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the weights from all folds, and then those without each fold."""

        def products(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = kernel[chosen].astype(np.float64)
            return own.T @ own, own.T @ targets[chosen]

        left, right = products(used)
        for out in (np.zeros_like(used), *(fold[rows] == name for name in names)):
            less_left, less_right = products(used & out)
            factor = linalg.cho_factor(left - less_left + penalty)
            yield linalg.cho_solve(factor, right - less_right)

    fits = regression(overlap >= 0, quality), regression(overlap > _NEAR, boxes.shift[rows])
    weights, *without = map(np.hstack, zip(*fits, strict=True))
    held_out = np.zeros((len(fold), 5))
    for name, own in zip(names, without, strict=True):
        members = (fold == name) & ~np.isnan(boxes.evidence)
        held_out[members] = blank.likeness(boxes.description[members]) @ own.astype(np.float32)
    return replace(blank, weights=weights), held_out


def _blend(
    found: Boxes, verdicts: np.ndarray, usual_worth: float
) -> tuple[np.ndarray, tuple[float, float]]:
    """Give the factors of the five verdicts, and the old evidence's share and the offset.

    The new evidence keeps the scale of the old, on which the calibration's prior relies.
    """
    from sklearn.linear_model import LogisticRegression

    known = ~np.isnan(found.overlap)
    evidence, quality = found.evidence[known], verdicts[known, 0].clip(0)
    right = found.overlap[known] >= 0.5
    fit = LogisticRegression(C=10).fit(np.column_stack([evidence, quality]), right)
    old, new = fit.coef_[0].clip(1e-6)
    near = found.overlap > _NEAR
    shifts = verdicts[near, 1:]
    followed = np.sum(shifts * found.shift[near]) / (np.square(shifts).sum() + 1e-9)
    say = right.sum() / (right.sum() + _USUAL_OBJECTS)
    worth = say * min(new / old, _MOST_WORTH) + (1 - say) * usual_worth
    trust = say * np.clip(followed, 0, 1) + (1 - say) * _USUAL_TRUST
    blended = evidence + worth * quality
    share = min((evidence.std() + 0.01) / (blended.std() + 0.01), 1)
    return np.array([share * worth, *[trust] * 4]), (
        share,
        evidence.mean() - share * blended.mean(),
    )
