"""The order of pose training: parts, the second pass, judging, and parts again."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dpm.pose.labelled import Labelled
from dpm.pose.model import PoseModel
from dpm.pose.training.held_out import judged
from dpm.pose.training.learner import PartLearner
from dpm.pose.training.refiner import ZOOMS, fit_refiner
from dpm.pose.training.views import Picture
from dpm.runtime.parallel import Workers
from dpm.runtime.progress import progress_bar
from dpm.training.calibration.held_out import hold_out

# The held-out images join the others for this share of the views.
_LAST_SHARE = 0.35
_MOST_REFINER_VIEWS = 4000

log = logging.getLogger("dpm")


def run_schedule(
    model: PoseModel,
    learner: PartLearner,
    images: list[Labelled],
    pictures: list[list[Picture]],
    partners: np.ndarray | None,
    views: int,
    workers: Workers,
    rng: np.random.Generator,
) -> PoseModel:
    """Learn without some images, judge and calibrate on them, and then learn from them too."""
    readable = [at for at, own in enumerate(pictures) if own]
    held_out = {
        readable[at]
        for at in hold_out(np.array([[len(images[at].points)] for at in readable]), rng)
    }

    def split(chosen: Iterable[int]) -> tuple[list[Picture], list[Picture]]:
        own = [picture for at in chosen for picture in pictures[at]]
        return [p for p in own if len(p.points)], [p for p in own if not len(p.points)]

    last, refiner_views = int(views * _LAST_SHARE), min(views * 2 // 3, _MOST_REFINER_VIEWS)
    with progress_bar("Training", views + refiner_views * len(ZOOMS), unit="view") as bar:
        objects, backgrounds = split(at for at in readable if at not in held_out)
        learner.study(objects, backgrounds, views - last, workers, rng, bar.update)
        log.info("Parts: objective %.3f", learner.objective)
        refiner = fit_refiner(
            learner.parts, objects, partners, refiner_views, workers, rng, bar.update
        )
        model = replace(model, parts=learner.parts, refiner=refiner)
        model = judged(model, [images[at] for at in sorted(held_out)], workers)
        learner.study(*split(readable), last, workers, rng, bar.update)
    return replace(model, parts=learner.parts)
