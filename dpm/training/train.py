"""`dpm.train`: from a data set's boxes to finished models."""

import logging
from collections.abc import Callable, Sequence
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any, overload

from dpm.errors import DpmError
from dpm.features.extractor import HOG, HOG_WITH_COLOUR
from dpm.io.datasets.dataset import Dataset
from dpm.model.plugins import hook
from dpm.model.star import Model
from dpm.runtime.blas import one_blas_thread
from dpm.runtime.parallel import Workers
from dpm.training.budget import example_budgets, pixel_budget
from dpm.training.checkpoint import Checkpoint, run_identity
from dpm.training.images import TrainingImage, background_samples, prepare_images
from dpm.training.initialisation.design import design
from dpm.training.initialisation.roots import blank_model
from dpm.training.learner import Learner
from dpm.training.report import check_enough, report
from dpm.training.run import run_schedule
from dpm.training.settings import Settings, training_record

log = logging.getLogger("dpm")


@overload
def train(dataset: Dataset, classes: str, **options: Any) -> Model: ...
@overload
def train(dataset: Dataset, classes: Sequence[str], **options: Any) -> list[Model]: ...
def train(
    dataset: Dataset,
    classes: str | Sequence[str],
    *,
    backgrounds: str | PathLike[str] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    save: Callable[[list[Model]], None] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Model | list[Model]:
    """Train a model for one class, or a list of models for a list of classes.

    The same data and `seed` give the same models, for any number of `threads` and on a Dask
    cluster at `scheduler`. `backgrounds` is a folder of extra photos without the objects.
    `checkpoint` is a folder in which the run is saved after each stage, and from which the same
    call resumes. It is cleared at the end, after `save` has been called with the models. Classes
    that have segmentations get masks. The other options are the fields of
    `dpm.training.settings.Settings`.
    """
    settings, workers = Settings(**options), Workers(threads, scheduler)
    labels = [classes] if isinstance(classes, str) else list(dict.fromkeys(classes))
    if not labels:
        raise DpmError("no class was given to train")
    for label in labels:
        dataset.require_class(label)
    samples = [*dataset, *(background_samples(Path(backgrounds)) if backgrounds else ())]
    images = prepare_images(samples, labels, pixel_budget(settings.memory), workers)
    counts = {label: sum(len(image.positives(label)) for image in images) for label in labels}
    for label, count in counts.items():
        check_enough(dataset, label, count)

    kept = sum(image.kept.nbytes for image in images if image.kept is not None)
    groups = example_budgets(counts, settings.memory, kept)
    if len(groups) > 1:
        log.info("To fit in %g GB, the classes train as %d sets", settings.memory, len(groups))
    saved: list[Checkpoint] = []
    if checkpoint is not None:
        identity = run_identity([image.sample for image in images], labels, settings)
        saved = [Checkpoint(Path(checkpoint), identity, number) for number in range(len(groups))]
    record = training_record(dataset, settings, [image.sample for image in images])
    models = []
    for budgets, progress in zip_longest(groups, saved):
        learners = [_learner(label, images, settings, budget) for label, budget in budgets.items()]
        with one_blas_thread():
            run_schedule(dataset, learners, images, settings.seed, workers, progress)
        for learner in learners:
            report(learner, images)
            learner.note(c=learner.design.cost, **record)
            models.append(learner.model)
        del learners, learner  # Their memory goes to the next set.
    models = hook("learn masks")(models, dataset, workers)
    if save:
        save(models)
    for progress in saved:
        progress.remove()
    return models[0] if isinstance(classes, str) else models


def _learner(label: str, images: list[TrainingImage], settings: Settings, budget: float) -> Learner:
    plan = design([image.positives(label) for image in images], settings)
    extractor = HOG_WITH_COLOUR if settings.colour else HOG
    return Learner(
        blank_model(label, plan, extractor, settings.mirror), plan, settings.mirror, budget
    )
