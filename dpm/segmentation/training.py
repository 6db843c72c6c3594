"""Learning a model's masks, by logistic regression on each pixel's position under its filters."""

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
from dpm.io.datasets.dataset import Dataset, matching_names
from dpm.io.datasets.layouts import DatasetLike, as_dataset
from dpm.model.loading import ModelSource, load_models
from dpm.model.star import Model
from dpm.runtime.blas import one_blas_thread
from dpm.runtime.keywords import forgiving
from dpm.runtime.parallel import Workers
from dpm.segmentation.model import PART_KNOTS, ROOT_KNOTS, Masks, knot_weights, with_margin
from dpm.segmentation.samples import GRID, MaskExample, mask_examples
from dpm.training.images import map_readable

_MOST_IMAGES = 200
# A component sees fewer objects than its class, so its features are scaled down by this factor,
# which regularises its weights more.
_COMPONENT_GAIN = 0.4
_COST = 0.3

log = logging.getLogger("dpm")


@forgiving
def add_masks(
    models: ModelSource | Iterable[ModelSource],
    dataset: DatasetLike,
    *,
    split: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Any:
    """Teach finished models which pixels are their object. Their boxes and scores do not change.

    Parameters
    ----------
    models : Model, str, path or a list of those
        A model, a bundled model's name, a model file or a folder of them.
    dataset : Dataset, str or path
        Images in which some objects of the models' classes have an outline or a mask.
    split : str, optional
        The part of a path's data set to use. By default it is the training split, or every image.
    jobs : int, optional
        The number of threads. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, on whose workers the images are then searched.

    Returns
    -------
    Model or list of Model
        Copies with masks, as a list if several were given. A model whose class has no segmented
        object is returned as it is.

    Examples
    --------
    >>> import dpm, json, PIL.Image, skimage.data
    >>> PIL.Image.fromarray(skimage.data.astronaut()[::4, ::4]).save("a.png")
    >>> outline = [45, 5, 70, 5, 70, 50, 92, 65, 85, 128, 5, 128, 8, 50, 42, 40]
    >>> labels = {
    ...     "images": [{"id": 1, "file_name": "a.png"}],
    ...     "categories": [{"id": 1, "name": "person"}],
    ...     "annotations": [{"image_id": 1, "category_id": 1, "bbox": [5, 5, 87, 123],
    ...                      "segmentation": [outline]}],
    ... }
    >>> with open("labels.json", "w") as file:
    ...     json.dump(labels, file)
    >>> model = dpm.add_masks("person", "labels.json")
    >>> dpm.Detector(model).detect("a.png", masks=True).mask.shape[1:]
    (128, 128)
    """
    bare, dataset = load_models(models), as_dataset(dataset, "train", split)
    if grammars := [model.label for model in bare if model.grammar]:
        raise DpmError(f"the {grammars[0]!r} model is a grammar, and those cannot learn masks")
    masked = with_masks(bare, dataset, Workers(jobs, scheduler))
    if all(new is old for new, old in zip(masked, bare, strict=True)):
        labels = ", ".join(model.label for model in bare)
        raise DpmError(f"{dataset.path}: no segmented objects to learn masks from, of: {labels}")
    return masked[0] if isinstance(models, Model | str | PathLike) and len(masked) == 1 else masked


def with_masks(models: Sequence[Model], dataset: Dataset, workers: Workers) -> list[Model]:
    """Give each model masks. One whose class has no segmented object is returned as it is."""
    segmented, result = [sample for sample in dataset if sample.segmented], []
    for model in models:
        label = next(iter(matching_names(model.label, dataset.classes)), model.label)
        samples = [sample for sample in segmented if label in sample.labels][:_MOST_IMAGES]
        examples = []
        if samples:
            find = partial(mask_examples, model, label, ExactSearch([model], SizeRange()))
            for own in map_readable(find, samples, workers, "Learning masks"):
                examples += own or []
        if segmented and not examples:
            log.warning("%s: it finds no segmented object, so it gets no masks", model.label)
        result.append(replace(model, masks=_fit(model, examples)) if examples else model)
    return result


@one_blas_thread()
def _fit(model: Model, examples: Sequence[MaskExample]) -> Masks:
    """Fit all masks at once. A root's mask is the sum of its class's and its component's."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    components, root, parts = len(model.components), ROOT_KNOTS**2, model.part_count * PART_KNOTS**2

    def over_knots(boxes: np.ndarray, example: MaskExample, knots: int) -> np.ndarray:
        weights = np.einsum("nyi,nxj->yxnij", *knot_weights(boxes, example.x, example.y, knots))
        return weights.reshape(GRID**2, len(boxes) * knots**2)

    rows = []
    for example in examples:
        whole = over_knots(with_margin(example.box)[None], example, ROOT_KNOTS)
        own = _COMPONENT_GAIN * np.hstack([whole, over_knots(example.parts, example, PART_KNOTS)])
        by_component = sparse.kron(np.eye(1, components, example.component), sparse.csr_array(own))
        rows.append(sparse.hstack([sparse.csr_array(whole), by_component]))
    # Two extra rows without features make sure that both classes occur, which the solver needs.
    inputs = sparse.vstack([*rows, sparse.csr_array((2, rows[0].shape[1]))], "csr")
    targets = np.append([example.on_object for example in examples], [False, True])
    weights = np.append([example.known for example in examples], [1.0, 1.0])
    fit = LogisticRegression(C=_COST, max_iter=300, tol=3e-5).fit(inputs, targets, weights)
    shared, own = np.split(fit.coef_[0], [root])
    own = _COMPONENT_GAIN * own.reshape(components, root + parts)
    roots = fit.intercept_ + shared + own[:, :root]
    return Masks(
        roots.reshape(components, ROOT_KNOTS, ROOT_KNOTS),
        own[:, root:].reshape(components, model.part_count, PART_KNOTS, PART_KNOTS),
    )
