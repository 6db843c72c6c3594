"""Learning a model's masks: logistic regression from where its filters lie to the pixels."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from dpm.detection.exact.search import ExactSearch
from dpm.detection.scales import SizeRange
from dpm.errors import DpmError
from dpm.io.datasets.dataset import Dataset
from dpm.model.loading import ModelSource, load_models
from dpm.model.star import Model
from dpm.runtime.blas import one_blas_thread
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import with_progress
from dpm.segmentation.model import PART_KNOTS, ROOT_KNOTS, Masks, knot_weights, with_margin
from dpm.segmentation.samples import GRID, Lesson, lessons_in

_MOST_IMAGES = 200
# The weights of a class as a whole are the freest. Components and parts see fewer objects.
_CLASS_GAIN, _ROOT_GAIN, _PART_GAIN = 1.0, 0.4, 0.4
_COST = 0.3

log = logging.getLogger("dpm")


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
    return masked[0] if isinstance(models, Model | str | PathLike) and len(masked) == 1 else masked


def with_masks(models: Sequence[Model], dataset: Dataset, workers: Workers) -> list[Model]:
    """A model whose class has no segmented object comes back as it is."""
    segmented, result = [sample for sample in dataset if sample.segmented], []
    for model in models:
        samples = [sample for sample in segmented if model.label in sample.labels][:_MOST_IMAGES]
        lessons = []
        if samples:
            teach = partial(lessons_in, model, ExactSearch([model], SizeRange()))
            for outcome in with_progress(
                workers.map(teach, samples), "Learning masks", len(samples)
            ):
                if isinstance(outcome, DpmError):
                    log.warning("%s; masks are learned without it", outcome)
                else:
                    lessons += outcome
        if segmented and not lessons:
            log.warning("%s: it finds no segmented object, so it gets no masks", model.label)
        result.append(replace(model, masks=_fit(model, lessons)) if lessons else model)
    return result


@one_blas_thread()
def _fit(model: Model, lessons: Sequence[Lesson]) -> Masks:
    """A root's mask is the class's plus the component's own."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    components, root, parts = len(model.components), ROOT_KNOTS**2, model.part_count * PART_KNOTS**2

    def over_knots(boxes: np.ndarray, lesson: Lesson, knots: int) -> np.ndarray:
        weights = np.einsum("nyi,nxj->yxnij", *knot_weights(boxes, lesson.x, lesson.y, knots))
        return weights.reshape(GRID**2, len(boxes) * knots**2)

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
    weights = np.append([lesson.known for lesson in lessons], [1.0, 1.0])
    fit = LogisticRegression(C=_COST, max_iter=300, tol=3e-5).fit(inputs, targets, weights)
    shared, own = np.split(fit.coef_[0], [root])
    own = own.reshape(components, root + parts)
    roots = fit.intercept_ + _CLASS_GAIN * shared + _ROOT_GAIN * own[:, :root]
    return Masks(
        roots.reshape(components, ROOT_KNOTS, ROOT_KNOTS),
        _PART_GAIN * own[:, root:].reshape(components, model.part_count, PART_KNOTS, PART_KNOTS),
    )
