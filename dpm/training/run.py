"""Taking a set of classes through the schedule, stage by stage."""

import logging
from dataclasses import replace

import numpy as np

from dpm.runtime.parallel import Workers
from dpm.runtime.progress import progress_bar
from dpm.training.calibration.calibrate import calibrate, guess_unlabelled
from dpm.training.calibration.missing_labels import labels_seem_missing
from dpm.training.checkpoint import Checkpoint
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner, with_guesses
from dpm.training.rounds import Round
from dpm.training.schedule import Stage, Start, schedule
from dpm.training.settings import Settings

# With partial labels, the unlabelled objects are guessed anew after these stages.
_GUESSING = (1, 2, 4, 5)

log = logging.getLogger("dpm")


def run_schedule(
    learners: list[Learner],
    images: list[TrainingImage],
    settings: Settings,
    workers: Workers,
    checkpoint: Checkpoint | None,
) -> None:
    """Train and calibrate each learner's model."""
    stages = schedule(
        len(images), learners[0].model.extractor.learned, np.random.default_rng(settings.seed)
    )
    work = [len(images) + sum(map(len, stage.batches)) for stage in stages]
    work[-1] += min(len(images), 1000)
    if done := checkpoint.resume(learners) if checkpoint else 0:
        log.info("Resuming after stage %d of %d", done, len(stages))
    with progress_bar("Training", sum(work), sum(work[:done])) as bar:
        while done < len(stages):
            stage, done = stages[done], done + 1
            partial = bool(learners[0].model.training.get("partial"))
            bar.set_description(title := f"Stage {done}/{len(stages)}, {stage.name}")
            # Each stage is seeded anew, so that a resumed run draws what an unbroken one would.
            rng = np.random.default_rng([settings.seed, done])
            step = Round(learners, images, workers, rng, bar.update)
            undecided = settings.partial is not False and not partial
            if (
                undecided
                and stage.start is Start.ADD_PARTS
                and _switch_to_partial(step, bool(settings.partial))
            ):
                done = 0
                continue
            with_guessed = replace(step, images=with_guesses(images, learners))
            _run_stage(with_guessed, stage, done % 2, settings.seed, partial)
            log.info("%s: objective %.3f", title, with_guessed.objective)
            if done == len(stages):
                calibrate(step, partial)
            elif partial and done in _GUESSING:
                guess_unlabelled(step)
            if checkpoint:
                checkpoint.save(learners, done)
            bar.update(sum(work[:done]) - bar.n)


def _run_stage(step: Round, stage: Stage, parity: int, seed: int, partial: bool) -> None:
    """Choose the positives, and then alternate between mining hard negatives and solving."""
    if stage.start is Start.ADD_PARTS:
        for learner in step.learners:
            learner.add_parts(step.rng)
    if stage.start is Start.WARP:
        step.warp_positives()
    else:
        step.relabel(parity, seed, stage.start is Start.OWN_SHAPE, stage.start is Start.AUGMENT)
    for batch in stage.batches:
        # Until there are guesses, the hardest negatives would be the unlabelled objects.
        step.mine(batch.tolist(), at_random=partial and stage.start is Start.WARP)


def _switch_to_partial(step: Round, declared: bool) -> bool:
    """If any class seems to have unlabelled objects, prepare all to start again.

    Guessing at unlabelled objects where there are none would only spare the hardest negatives.
    """
    labels = [
        each.label for each in step.learners if labels_seem_missing(each, step.images, declared)
    ]
    if labels and not declared:
        log.warning(
            "%s: many objects seem to have no label, so training starts again as with --partial. "
            "If every object is labelled, say so with --no-partial",
            ", ".join(labels),
        )
    elif declared and not labels:
        log.info("Hardly anything unlabelled looks like the objects, so training goes on as usual")
    for learner in step.learners if labels else ():
        learner.start_again()
        learner.note(partial=True)
    return bool(labels)
