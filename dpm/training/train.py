"""`dpm.train`: from a data set's boxes to finished models."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
from threadpoolctl import threadpool_limits

from dpm.data.dataset import Dataset
from dpm.errors import DpmError
from dpm.kernels.hog import HOG_CHANNELS
from dpm.kernels.surface import ALL_CHANNELS
from dpm.model.star import Model
from dpm.parallel import Workers
from dpm.progress import progress_bar
from dpm.training.checkpoint import Checkpoint, run_identity
from dpm.training.design import design
from dpm.training.held_out import hold_out, judge_models
from dpm.training.images import TrainingImage, background_samples, prepare_images
from dpm.training.learner import Learner
from dpm.training.report import check_enough, report
from dpm.training.roots import blank_model
from dpm.training.rounds import Round
from dpm.training.schedule import Stage, Start, schedule
from dpm.training.settings import Settings

# Shares of the memory budget. The rest is for the program itself and for searching images.
_FOR_EXAMPLES = 0.76
_FOR_PIXELS = 0.08
# Classes share the memory by their needs: about this many examples, and more for each box.
_EXAMPLES, _EXAMPLES_A_BOX = 3500, 7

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
    threads: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Model | list[Model]:
    """Train a model for one class, or a list of models for a list of classes.

    The same data and `seed` give the same models, for any number of `threads` and on a Dask
    cluster at `scheduler`. `backgrounds` is a folder of extra photos without the objects.
    `checkpoint` is a folder in which the run is saved after each stage, and from which the same
    call resumes. The other options are the fields of `dpm.training.settings.Settings`.
    """
    settings, workers = Settings(**options), Workers(threads, scheduler)
    labels = [classes] if isinstance(classes, str) else list(dict.fromkeys(classes))
    if not labels:
        raise DpmError("no class was given to train")
    for label in labels:
        dataset.require_class(label)
    samples = [*dataset, *(background_samples(Path(backgrounds)) if backgrounds else ())]
    images = prepare_images(samples, labels, _FOR_PIXELS * settings.memory * 1e9, workers)
    learners = _learners(dataset, images, labels, settings)
    saved = None
    if checkpoint is not None:
        identity = run_identity([image.sample for image in images], labels, settings)
        saved = Checkpoint(Path(checkpoint), identity)
    # BLAS's own threads would fight ours, and make the result depend on their number.
    with threadpool_limits(1):
        _run(dataset, learners, images, settings.seed, workers, saved)
    models = []
    for learner in learners:
        report(learner, images)
        chosen = {name: value for name, value in asdict(settings).items() if value is not None}
        learner.note(
            dataset=dataset.path.resolve().name,
            split=dataset.split,
            settings=chosen | {"c": learner.design.cost},
            images=[image.sample.fingerprint for image in images],
        )
        models.append(learner.model)
    if saved:
        saved.remove()
    return models[0] if isinstance(classes, str) else models


def _learners(
    dataset: Dataset, images: list[TrainingImage], labels: list[str], settings: Settings
) -> list[Learner]:
    boxes = {label: [image.positives(label) for image in images] for label in labels}
    counts = {label: sum(map(len, boxes[label])) for label in labels}
    needs = {label: _EXAMPLES + _EXAMPLES_A_BOX * count for label, count in counts.items()}
    learners = []
    for label in labels:
        check_enough(dataset, label, counts[label])
        plan = design(boxes[label], settings)
        channels = ALL_CHANNELS if settings.colour else HOG_CHANNELS
        budget = _FOR_EXAMPLES * settings.memory * 1e9 * needs[label] / sum(needs.values())
        model = blank_model(label, plan, channels, settings.mirror)
        learners.append(Learner(model, plan, settings.mirror, budget))
    return learners


def _run(
    dataset: Dataset,
    learners: list[Learner],
    images: list[TrainingImage],
    seed: int,
    workers: Workers,
    saved: Checkpoint | None,
) -> None:
    rng = np.random.default_rng(seed)
    counts = np.array([[len(image.positives(each.label)) for each in learners] for image in images])
    held_out = hold_out(counts, rng)
    training = np.setdiff1d(np.arange(len(images)), held_out)
    stages = schedule(training, held_out, rng)
    labelled = np.flatnonzero(counts.any(axis=1))

    def positives(stage: Stage) -> list[int]:
        last = stage.start is Start.FINISH
        return (labelled if last else np.intersect1d(labelled, training)).tolist()

    work = [len(positives(stage)) + sum(map(len, stage.batches)) for stage in stages]
    work[-1] += len(held_out)
    done = saved.resume(learners) if saved else 0
    if done:
        log.info("Resuming after stage %d of %d", done, len(stages))
    with progress_bar("Training", sum(work), sum(work[:done])) as bar:
        for number, stage in list(enumerate(stages, 1))[done:]:
            title = f"Stage {number}/{len(stages)}, {stage.name}"
            bar.set_description(title)
            step = Round(
                learners, images, workers, np.random.default_rng([seed, number]), bar.update
            )
            if stage.start is Start.FINISH:
                judge_models(
                    step, replace(dataset, samples=tuple(images[i].sample for i in held_out))
                )
            if stage.start is Start.ADD_PARTS:
                for learner in learners:
                    learner.add_parts(step.rng)
            if stage.start is Start.WARP:
                step.warp_positives(positives(stage))
            else:
                step.relabel(
                    positives(stage), number % 2, own_shape_only=stage.start is Start.OWN_SHAPE
                )
            for batch in stage.batches:
                step.mine(batch.tolist())
            if saved and number < len(stages):
                saved.save(learners, number)
            log.info("%s: objective %.3f", title, step.objective)
