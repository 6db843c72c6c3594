"""`dpm.train`: from a data set's boxes to finished models."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import fields
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError
from dpm.features.extractor import HOG, HOG_WITH_COLOUR, Extractor
from dpm.features.learned.networks import NETWORKS
from dpm.io.datasets.layouts import DatasetLike, as_dataset
from dpm.model.plugins import hook
from dpm.model.star import Model
from dpm.runtime.blas import one_blas_thread
from dpm.runtime.keywords import forgiving
from dpm.runtime.parallel import Workers
from dpm.training.budget import example_budgets, maps_budget, pixel_budget
from dpm.training.checkpoint import Checkpoint, run_identity
from dpm.training.images import TrainingImage, background_samples, prepare_images
from dpm.training.initialisation.angles import first_angles
from dpm.training.initialisation.design import Design, design
from dpm.training.initialisation.projection import with_patch_maps
from dpm.training.initialisation.roots import blank_model
from dpm.training.initialisation.symmetries import lies_any_way, mirror_conflicts
from dpm.training.learner import Learner
from dpm.training.report import check_enough, report
from dpm.training.run import run_schedule
from dpm.training.settings import Settings, training_record

log = logging.getLogger("dpm")


@forgiving
def train(
    dataset: DatasetLike,
    classes: str | Sequence[str] | None = None,
    *,
    split: str | None = None,
    partial: bool | None = None,
    rotate: bool = False,
    features: str = "hog",
    backgrounds: str | PathLike[str] | None = None,
    components: int | None = None,
    parts: int | None = None,
    root_cells: int | None = None,
    overlap: float | None = None,
    upsample: int | None = None,
    c: float | None = None,
    mirror: bool | None = None,
    colour: bool = True,
    memory: float = 4.0,
    seed: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    save: Callable[[list[Model]], None] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Any:
    """Train detectors from labelled boxes. Whatever is left as None adapts to the data.

    Parameters
    ----------
    dataset : Dataset or path
        The labelled images. Classes that have segmentations also get masks.
    classes : str or list of str, optional
        One class, or several, which then share their work and compete. By default, all.
    split : str, optional
        The part of a path's data set to use. By default it is the training split, if there is one.
    partial : bool, optional
        Whether only some of the objects are labelled. By default, training looks for signs of it.
    rotate : bool
        Whether the objects lie at any angle. Detections then have `corners`.
    features : {"hog", "mobilenet", "dinov2"}
        The last two add channels from a pretrained network. They need the extra `learned`, and
        download the network's weights once.
    backgrounds : path, optional
        A folder of extra photos without the objects.
    components : int, optional
        The number of shapes of the object, mirror images aside.
    parts : int, optional
        The number of parts in each component. 0 gives a rigid template.
    root_cells : int, optional
        The area of a root filter, in cells of 8 x 8 pixels.
    overlap : float, optional
        The model drops a detection when a better one covers more than this share of it.
    upsample : {1, 2, 4}, optional
        How much the model enlarges images, in order to find small objects.
    c : float, optional
        The SVM's cost of a misjudged example. A higher one fits the training set more closely.
    mirror : bool, optional
        Whether an object's mirror image is the object too. By default it is, unless it looks like
        another class.
    colour : bool
        Whether colour and texture join HOG. Without them, detection is a third faster.
        A network's features take their place.
    memory : float
        The budget for the whole run, in gigabytes.
    seed : int
        The same data and seed give the same models, for any `jobs` or `scheduler`.
    checkpoint : path, optional
        A folder in which the run is saved after each stage. The same call resumes from it.
    save : callable, optional
        It is called with the finished models, before the checkpoint is removed.
    jobs : int, optional
        The number of threads. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then search the images.

    Returns
    -------
    Model or list of Model
        One model if `classes` is a name, and otherwise a list.

    Examples
    --------
    >>> import dpm, numpy as np
    >>> image = np.zeros((100, 600), np.uint8)
    >>> boxes = [[x, 25, x + 50, 75] for x in range(25, 600, 100)]
    >>> for x1, y1, x2, y2 in boxes:
    ...     image[y1:y2, x1:x2] = 255
    >>> model = dpm.train(dpm.Dataset.from_arrays([image], [boxes], "square"), "square", parts=0)
    >>> len(dpm.Detector(model).detect(image[:, :300]))
    3
    """
    given = locals()
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    dataset, workers = as_dataset(dataset, "train", split), Workers(jobs, scheduler)
    wanted = (
        [classes] if isinstance(classes, str) else dataset.classes if classes is None else classes
    )
    if not (labels := list(dict.fromkeys(map(dataset.require_class, wanted)))):
        raise DpmError(f"{dataset.path}: there is no class to train")
    if network := NETWORKS.get(features):
        network.check_available()
    samples = [*dataset, *(background_samples(Path(backgrounds)) if backgrounds else ())]
    images = prepare_images(samples, labels, pixel_budget(memory), workers)
    samples = [image.sample for image in images]
    counts = {label: sum(len(image.positives(label)) for image in images) for label in labels}
    for label, count in counts.items():
        check_enough(dataset, label, count)

    extractor: Extractor = HOG_WITH_COLOUR if colour else HOG
    if network:
        with one_blas_thread():
            budget = maps_budget(memory)
            extractor, images = with_patch_maps(network, images, labels, budget, seed, workers)
    kept = sum(
        each.nbytes for image in images for each in (image.kept, image.maps) if each is not None
    )
    groups = example_budgets(counts, memory, kept)
    if len(groups) > 1:
        log.info("To fit in %g GB, the classes train as %d sets", memory, len(groups))
    saved: list[Checkpoint] = []
    if checkpoint is not None:
        identity = run_identity(samples, labels, settings)
        saved = [Checkpoint(Path(checkpoint), identity, number) for number in range(len(groups))]
    record, models = training_record(dataset, settings, samples), []
    with one_blas_thread():
        designs = _designs(labels, images, settings, workers)
        for budgets, progress in zip_longest(groups, saved):
            learners = [
                Learner(blank_model(label, designs[label], extractor), designs[label], budget)
                for label, budget in budgets.items()
            ]
            run_schedule(learners, images, settings, workers, progress)
            for learner in learners:
                report(learner, images)
                learner.note(c=learner.design.cost, mirror=learner.design.mirror, **record)
                models.append(learner.model)
            del learners, learner  # Their memory goes to the next set.
    models = hook("learn masks")(models, dataset, workers)
    if save:
        save(models)
    for progress in saved:
        progress.remove()
    return models[0] if isinstance(classes, str) else models


def _designs(
    labels: list[str], images: list[TrainingImage], settings: Settings, workers: Workers
) -> dict[str, Design]:
    """Choose the shape of each class's model."""
    rng, weights = np.random.default_rng(settings.seed), np.array([each.weight for each in images])
    conflicts = mirror_conflicts(images, workers, rng) if settings.mirror is None else {}
    designs = {}
    for label in labels:
        if label in conflicts:
            log.info(
                "%s: its mirror image looks like %s, so it is not mirrored", label, conflicts[label]
            )
        mirror = label not in conflicts and settings.mirror is not False
        angles = first_angles(images, label, workers, rng) if settings.rotate else None
        any_way = not angles and lies_any_way(images, label, workers, rng)
        boxes = [image.positives(label) for image in images]
        designs[label] = design(boxes, weights, settings, mirror, angles, any_way)
    return designs
