"""Learning a model's masks: logistic regression from where its filters lie to the pixels."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dpm.blas import one_blas_thread
from dpm.data.boxes import clipped, iou
from dpm.data.dataset import Dataset, Sample
from dpm.data.masks import Cutout
from dpm.detection.exact_search import ExactSearch
from dpm.detection.matches import Matches
from dpm.detection.scales import SizeRange
from dpm.detection.selection import predict_boxes
from dpm.errors import DpmError
from dpm.model.loading import ModelSource, load_models
from dpm.model.masks import PART_KNOTS, ROOT_KNOTS, Masks, knot_weights, with_margin
from dpm.model.star import Model
from dpm.parallel import Workers
from dpm.progress import with_progress
from dpm.training.images import prepare_image

_MOST_IMAGES = 150
_LEAST_SCORE = -1.4
_LEAST_OVERLAP = 0.55
# Each object teaches through its best few windows, of whichever components, on a grid this fine.
_WINDOWS, _GRID = 4, 20
# The weights of a class as a whole are the freest. Components and parts see fewer objects.
_CLASS_GAIN, _ROOT_GAIN, _PART_GAIN = 1.0, 0.4, 0.4
_COST = 0.3

log = logging.getLogger("dpm")


class Lesson(NamedTuple):
    """One window on a segmented object."""

    component: int
    box: np.ndarray
    parts: np.ndarray
    x: np.ndarray
    y: np.ndarray
    on_object: np.ndarray
    """(len(y), len(x)) bool."""
    weight: np.ndarray
    """Likewise: 0 where it is not known."""


def add_masks(
    models: ModelSource | Iterable[ModelSource],
    dataset: Dataset,
    *,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Any:
    """One model, or a list, with masks from the data set's segmentations. Nothing else changes."""
    bare = load_models(models)
    masked = with_masks(bare, dataset, Workers(threads, scheduler))
    if all(new is old for new, old in zip(masked, bare, strict=True)):
        labels = ", ".join(model.label for model in bare)
        raise DpmError(f"{dataset.path}: no segmented objects to learn masks from, of: {labels}")
    return masked[0] if isinstance(models, ModelSource) and len(masked) == 1 else masked


def with_masks(models: Sequence[Model], dataset: Dataset, workers: Workers) -> list[Model]:
    """A model whose class has no segmented object comes back as it is."""
    segmented, result = [sample for sample in dataset if sample.segmented], []
    for model in models:
        samples = [sample for sample in segmented if model.label in sample.labels][:_MOST_IMAGES]
        lessons = []
        if samples:
            teach = partial(_lessons, model, ExactSearch([model], SizeRange()))
            for outcome in with_progress(
                workers.map(teach, samples), "Learning masks", len(samples)
            ):
                if isinstance(outcome, DpmError):
                    log.warning("%s; masks are learned without it", outcome)
                else:
                    lessons += outcome
        if segmented and not lessons:
            log.warning("%s: it finds no segmented object, so it gets no masks", model.label)
        result.append(replace(model, masks=fit_masks(model, lessons)) if lessons else model)
    return result


def _lessons(model: Model, search: ExactSearch, sample: Sample) -> list[Lesson] | DpmError:
    try:
        image, (cutouts, void) = prepare_image([model.label], sample), sample.read_masks()
    except DpmError as error:
        return error
    pixels, lessons = image.read(), []
    height, width, _ = pixels.shape
    mirror = model.training.get("settings", {}).get("mirror", True)
    for flipped in (False, True)[: 1 + mirror]:
        seen = np.ascontiguousarray(pixels[:, ::-1]) if flipped else pixels
        (matches,) = search.find(seen, [_LEAST_SCORE], 1)
        windows = clipped(matches.windows(model), width, height)
        for box, label, cutout in zip(
            sample.boxes / image.shrink, sample.labels, cutouts, strict=True
        ):
            if label == model.label and cutout is not None and cutout.area:
                box = box[[2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0) if flipped else box
                for found in _best_on(model, matches, windows, box, (width, height)):
                    _, predicted, _ = found
                    x1, y1, x2, y2 = clipped(with_margin(predicted), width, height)
                    steps = (np.arange(_GRID) + 0.5) / _GRID
                    x, y = x1 + steps * (x2 - x1), y1 + steps * (y2 - y1)
                    truth = _truth(
                        cutout, void, (width - x if flipped else x) * image.shrink, y * image.shrink
                    )
                    lessons.append(Lesson(*found, x, y, *truth))
    return lessons


def _best_on(
    model: Model, matches: Matches, windows: np.ndarray, box: np.ndarray, size: tuple[int, int]
) -> Iterable[tuple[int, np.ndarray, np.ndarray]]:
    """The component, predicted box and parts of the best windows on a box, one to a scale."""
    rows = np.flatnonzero(iou(windows, box) >= _LEAST_OVERLAP)
    kinds = np.column_stack([matches.component[rows], matches.cell_size[rows]])
    rows = rows[np.sort(np.unique(kinds, axis=0, return_index=True)[1])[:_WINDOWS]]
    best = matches.take(rows)
    boxes = clipped(predict_boxes(model, best, windows[rows]), *size)
    found = zip(best.component.tolist(), boxes, best.part_boxes(), strict=True)
    return [each for each in found if iou(each[1], box) > 0]


def _truth(
    cutout: Cutout, void: np.ndarray | None, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = x.astype(int), y.astype(int)
    padded = np.pad(cutout.pixels, 1)
    on_object = padded.take(rows - cutout.top + 1, 0, mode="clip").take(
        columns - cutout.left + 1, 1, mode="clip"
    )
    if void is None:
        return on_object, np.ones(on_object.shape)
    return on_object, 1.0 - void.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


@one_blas_thread()
def fit_masks(model: Model, lessons: Sequence[Lesson]) -> Masks:
    """A root's mask is the class's plus the component's own."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    components, root, parts = len(model.components), ROOT_KNOTS**2, model.part_count * PART_KNOTS**2

    def over_knots(boxes: np.ndarray, lesson: Lesson, knots: int) -> np.ndarray:
        weights = np.einsum("nyi,nxj->yxnij", *knot_weights(boxes, lesson.x, lesson.y, knots))
        return weights.reshape(_GRID**2, len(boxes) * knots**2)

    rows = []
    for lesson in lessons:
        whole = over_knots(with_margin(lesson.box)[None], lesson, ROOT_KNOTS)
        own = np.hstack(
            [_ROOT_GAIN * whole, _PART_GAIN * over_knots(lesson.parts, lesson, PART_KNOTS)]
        )
        chosen = np.eye(1, components, lesson.component)
        rows.append(
            sparse.hstack(
                [sparse.csr_array(_CLASS_GAIN * whole), sparse.kron(chosen, sparse.csr_array(own))]
            )
        )
    # Two imagined points, on no knot, see to it that both answers occur.
    inputs = sparse.vstack([*rows, sparse.csr_array((2, rows[0].shape[1]))], "csr")
    targets = np.append([lesson.on_object for lesson in lessons], [False, True])
    weights = np.append([lesson.weight for lesson in lessons], [1, 1])
    fit = LogisticRegression(C=_COST, max_iter=300, tol=3e-5).fit(inputs, targets, weights)
    shared, own = np.split(fit.coef_[0], [root])
    own = own.reshape(components, root + parts)
    roots = fit.intercept_ + _CLASS_GAIN * shared + _ROOT_GAIN * own[:, :root]
    return Masks(
        roots.reshape(components, ROOT_KNOTS, ROOT_KNOTS),
        _PART_GAIN * own[:, root:].reshape(components, model.part_count, PART_KNOTS, PART_KNOTS),
    )
