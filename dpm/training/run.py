"""Taking a set of classes through the schedule, stage by stage."""

import logging
from dataclasses import replace

import numpy as np

from dpm.runtime.parallel import Workers
from dpm.runtime.progress import progress_bar
from dpm.training.calibration.calibrate import calibrate, guess_unlabelled
from dpm.training.checkpoint import Checkpoint
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner
from dpm.training.rounds import Round
from dpm.training.schedule import Stage, Start, schedule
from dpm.training.settings import Settings

GUESSING = (1, 2, 4, 6)

log = logging.getLogger("dpm")


def run_schedule(
    learners: list[Learner],
    images: list[TrainingImage],
    settings: Settings,
    workers: Workers,
    checkpoint: Checkpoint | None,
) -> None:
    """Train and calibrate each learner's model."""
    seed, stages = settings.seed, schedule(len(images), np.random.default_rng(settings.seed))
    work = [len(images) + sum(map(len, stage.batches)) for stage in stages]
    work[-1] += min(len(images), 1000)
    done = checkpoint.resume(learners) if checkpoint else 0
    if done:
        log.info("Resuming after stage %d of %d", done, len(stages))
    with progress_bar("Training", sum(work), sum(work[:done])) as bar:
        for number, stage in list(enumerate(stages, 1))[done:]:
            title = f"Stage {number}/{len(stages)}, {stage.name}"
            bar.set_description(title)
            # Each stage is seeded anew, so that a resumed run draws what an unbroken one would.
            rng = np.random.default_rng([seed, number])
            step = Round(learners, with_guesses(images, learners), workers, rng, bar.update)
            _run_stage(step, stage, number % 2, settings)
            log.info("%s: objective %.3f", title, step.objective)
            if stage is stages[-1]:
                calibrate(replace(step, images=images), settings.partial)
            elif settings.partial and number in GUESSING:
                guess_unlabelled(replace(step, images=images))
            if checkpoint:
                checkpoint.save(learners, number)
            bar.update(sum(work[:number]) - bar.n)


def _run_stage(step: Round, stage: Stage, parity: int, settings: Settings) -> None:
    """Choose the positives, and then alternate between mining hard negatives and solving."""
    if stage.start is Start.ADD_PARTS:
        for learner in step.learners:
            learner.add_parts(step.rng)
    if stage.start is Start.WARP:
        step.warp_positives()
    else:
        step.relabel(
            parity, settings.seed, stage.start is Start.OWN_SHAPE, stage.start is Start.AUGMENT
        )
    for batch in stage.batches:
        step.mine(batch.tolist(), at_random=settings.partial and stage.start is Start.WARP)


def with_guesses(images: list[TrainingImage], learners: list[Learner]) -> list[TrainingImage]:
    """Give the images with each class's unlabelled look-alikes among their labels."""
    images = list(images)
    for learner in learners:
        for index, guesses in learner.guesses.items():
            images[index] = images[index].with_guesses(learner.label, guesses)
    return images
