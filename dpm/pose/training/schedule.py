"""The schedule of pose training: parts, refinement, validation, and parts again."""

import logging
from dataclasses import replace

import numpy as np

from dpm.pose.labelled import PoseLabels
from dpm.pose.model import PoseModel
from dpm.pose.training.augmentation import Crop
from dpm.pose.training.held_out import validated
from dpm.pose.training.learner import PartLearner
from dpm.pose.training.refinement import ZOOMS, fit_refiners
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import progress_bar
from dpm.training.calibration.folds import hold_out
from dpm.training.calibration.near_duplicates import duplicate_groups, thumbnails

# The held-out images join the others for this share of the views.
_LAST_SHARE = 0.35
_MOST_REFINER_VIEWS = 4000

log = logging.getLogger("dpm")


def run_schedule(
    model: PoseModel,
    learner: PartLearner,
    images: list[PoseLabels],
    crops: list[list[Crop]],
    partners: np.ndarray | None,
    views: int,
    workers: Workers,
    rng: np.random.Generator,
) -> PoseModel:
    """Train without some images, validate on those, and then train on all. `crops` is by image."""
    readable = [at for at, own in enumerate(crops) if own]
    counts = np.array([[len(images[at].points)] for at in readable])
    pictures = [thumbnails(crops[at][0].pixels, np.empty((0, 4))) for at in readable]
    groups = duplicate_groups(pictures, [images[at].sample.image for at in readable])
    held_out = {readable[at] for at in hold_out(counts, groups, rng)}
    training = [crop for at in readable if at not in held_out for crop in crops[at]]

    last, refiner_views = int(views * _LAST_SHARE), min(views * 2 // 3, _MOST_REFINER_VIEWS)
    with progress_bar("Training", views + refiner_views * len(ZOOMS), unit="view") as bar:
        learner.fit(training, views - last, workers, rng, bar.update)
        log.info("Parts: objective %.3f", learner.objective)
        model = replace(model, parts=learner.parts)
        # All are drawn now, so that the parts do not depend on how many stages are fitted.
        generators = [rng.spawn(refiner_views) for _ in ZOOMS]
        refiners = fit_refiners(model.parts, training, partners, generators, workers, bar.update)
        model = validated(model, refiners, [images[at] for at in sorted(held_out)], workers)
        bar.total = bar.n + last
        learner.fit([crop for own in crops for crop in own], last, workers, rng, bar.update)
    return replace(model, parts=learner.parts)
