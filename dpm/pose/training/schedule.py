"""The schedule of pose training: parts, refinement and validation, and parts again."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dpm.pose.labelled import PoseLabels
from dpm.pose.model import PoseModel, load_model
from dpm.pose.training.held_out import validated
from dpm.pose.training.learner import PartLearner
from dpm.pose.training.refinement import ZOOMS, fit_refiners
from dpm.pose.training.views.augmentation import Crop
from dpm.pose.training.views.obstruction import covers_among
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import progress_bar
from dpm.training.calibration.folds import hold_out
from dpm.training.calibration.near_duplicates import duplicate_groups, thumbnails
from dpm.training.checkpoint import Checkpoint

# Each stage learns the parts from this share of the views. The one with none validates, and after
# it the held-out images join the others.
_STAGES = (0.35, 0.3, 0, 0.35)
_MOST_REFINER_VIEWS = 4000

log = logging.getLogger("dpm")


@dataclass
class Run:
    """All that changes as training goes on, which is what a checkpoint saves."""

    model: PoseModel
    learner: PartLearner

    def save(self, folder: Path, name: str) -> None:
        self.model.save(folder / f"{name}.model")
        self.learner.save(folder, name)

    def load(self, folder: Path, name: str) -> None:
        self.model = load_model(folder / f"{name}.model")
        self.learner.load(folder, name)


def run_schedule(
    run: Run,
    images: list[PoseLabels],
    crops: list[list[Crop]],
    views: int,
    seed: int,
    workers: Workers,
    checkpoint: Checkpoint | None,
) -> None:
    """Train without some images, validate on those, and then train on all. `crops` is by image."""
    held_out = _held_out(images, crops, np.random.default_rng(seed))
    others = [crop for at, own in enumerate(crops) if at not in held_out for crop in own]
    everything = [crop for own in crops for crop in own]
    refiner_views = min(views * 2 // 3, _MOST_REFINER_VIEWS)
    work = [round(share * views) or refiner_views * len(ZOOMS) for share in _STAGES]
    if done := checkpoint.resume([run]) if checkpoint else 0:
        log.info("Resuming after stage %d of %d", done, len(_STAGES))
    with progress_bar("Training", sum(work), sum(work[:done]), unit="view") as bar:
        for stage in range(done, len(_STAGES)):
            # Each stage is seeded anew, so that a resumed run draws what an unbroken one would.
            rng, learner = np.random.default_rng([seed, stage + 1]), run.learner
            if _STAGES[stage]:
                own = everything if stage > _STAGES.index(0) else others
                learner.fit(own, work[stage], workers, rng, bar.update)
                log.info("Stage %d/%d: objective %.3f", stage + 1, len(_STAGES), learner.objective)
                run.model = replace(run.model, parts=learner.parts)
            else:
                task = run.model.parts, others, learner.symmetry, refiner_views
                refiners = fit_refiners(*task, workers, rng.spawn(1)[0], bar.update)
                unseen, covers = [images[at] for at in sorted(held_out)], covers_among(others)
                run.model = validated(run.model, refiners, unseen, covers, workers, rng)
            if checkpoint and stage + 1 < len(_STAGES):
                checkpoint.save([run], stage + 1)
            bar.update(sum(work[: stage + 1]) - bar.n)


def _held_out(
    images: list[PoseLabels], crops: list[list[Crop]], rng: np.random.Generator
) -> set[int]:
    """Choose among the readable images, so that near-duplicates stay together."""
    readable = [at for at, own in enumerate(crops) if own]
    counts = np.array([[len(images[at].points)] for at in readable])
    pictures = [thumbnails(crops[at][0].pixels, np.empty((0, 4))) for at in readable]
    groups = duplicate_groups(pictures, [images[at].sample.image for at in readable])
    return {readable[at] for at in hold_out(counts, groups, rng)}
