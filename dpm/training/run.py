"""Taking a set of classes through the schedule, stage by stage."""

import logging
from dataclasses import replace

import numpy as np

from dpm.io.datasets.dataset import Dataset
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import progress_bar
from dpm.training.calibration.held_out import hold_out, judge_models
from dpm.training.calibration.score_offset import without_drift
from dpm.training.checkpoint import Checkpoint
from dpm.training.images import TrainingImage
from dpm.training.learner import Learner
from dpm.training.rounds import Round
from dpm.training.schedule import Stage, Start, schedule

log = logging.getLogger("dpm")


def run_schedule(
    dataset: Dataset,
    learners: list[Learner],
    images: list[TrainingImage],
    seed: int,
    workers: Workers,
    checkpoint: Checkpoint | None,
) -> None:
    rng = np.random.default_rng(seed)
    counts = np.array([[len(image.positives(each.label)) for each in learners] for image in images])
    held_out = hold_out(counts, rng)
    unseen = replace(dataset, samples=tuple(images[index].sample for index in held_out))
    training = np.setdiff1d(np.arange(len(images)), held_out)
    stages = schedule(training, held_out, rng)
    labelled = np.flatnonzero(counts.any(axis=1))

    def with_boxes(stage: Stage) -> list[int]:
        last = stage.start is Start.FINISH
        return (labelled if last else np.intersect1d(labelled, training)).tolist()

    work = [len(with_boxes(stage)) + sum(map(len, stage.batches)) for stage in stages]
    work[-1] += len(held_out)
    done = checkpoint.resume(learners) if checkpoint else 0
    if done:
        log.info("Resuming after stage %d of %d", done, len(stages))
    with progress_bar("Training", sum(work), sum(work[:done])) as bar:
        for number, stage in list(enumerate(stages, 1))[done:]:
            title = f"Stage {number}/{len(stages)}, {stage.name}"
            bar.set_description(title)
            # Seeded anew, so that a resumed run draws what an unbroken one would.
            step = Round(
                learners, images, workers, np.random.default_rng([seed, number]), bar.update
            )
            if stage.start is Start.FINISH:
                judge_models(step, unseen, training.tolist())
                judged = [learner.model for learner in learners]
            elif stage.start is Start.ADD_PARTS:
                for learner in learners:
                    learner.add_parts(step.rng)
            if stage.start is Start.WARP:
                step.warp_positives(with_boxes(stage))
            else:
                step.relabel(with_boxes(stage), number % 2, stage.start is Start.OWN_SHAPE)
            for batch in stage.batches:
                step.mine(batch.tolist())
            if stage.start is Start.FINISH:
                finished, some = (
                    [learner.model for learner in learners],
                    [images[i] for i in held_out],
                )
                for learner, model in zip(
                    learners, without_drift(judged, finished, some, workers), strict=True
                ):
                    learner.model = model
            if checkpoint:
                checkpoint.save(learners, number)
            log.info("%s: objective %.3f", title, step.objective)
