"""Fitting the second pass, stage by stage, to the errors that the tree leaves."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dpm.features.pyramid import at_own_size
from dpm.kernels.scratch import borrowed_scratch
from dpm.kernels.svm import CELL_SCALE
from dpm.pose.inference.matcher import TreeMatcher, placements_in, to_pixels
from dpm.pose.inference.refinement import Look, clues, look, refined
from dpm.pose.model import POSE_CELL, Parts, Refiner
from dpm.pose.training.design import centred, known_mean
from dpm.pose.training.mining import LEVEL
from dpm.pose.training.views import Picture, View
from dpm.runtime.parallel import Workers

ZOOMS = (0.8, 1.0, 1.3)
# A patch cannot show a point that is more cells away than this.
_REACH = 2.5
_LOCAL_RIDGE, _JOINT_RIDGE = 10.0, 30.0
# The tree errs more on new pictures than on these, by about this many cells.
_JITTER = 0.3


def fit_refiner(
    parts: Parts,
    pictures: Sequence[Picture],
    partners: np.ndarray | None,
    views: int,
    workers: Workers,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> Refiner:
    """Each stage learns from its own views, so that it meets the earlier ones' real errors."""
    matcher, count = TreeMatcher(parts), len(parts.keypoints)
    shape = known_mean(centred(np.array([picture.points[0] for picture in pictures])), 0)
    shape = centred(np.nan_to_num(shape))
    refiner = None
    stages: list[tuple[np.ndarray, np.ndarray]] = []
    for zoom in ZOOMS:
        jobs = zip(np.arange(views) % len(pictures), rng.spawn(views), strict=True)
        visit = partial(_visit, matcher, refiner, shape * zoom, pictures, partners)
        looks, truths = [], []
        for seen, truth in workers.map(visit, jobs):
            looks.append(seen)
            truths.append(truth)
            advance(1)
        stages.append(_fit_stage(looks, np.reshape(truths, (views, count, 2)), workers))
        refiner = Refiner(
            shape, np.array(ZOOMS[: len(stages)]), *map(np.array, zip(*stages, strict=True))
        )
    assert refiner
    return refiner


def _visit(
    matcher: TreeMatcher,
    earlier: Refiner | None,
    shape: np.ndarray,
    pictures: Sequence[Picture],
    partners: np.ndarray | None,
    job: tuple[int, np.random.Generator],
) -> tuple[Look, np.ndarray]:
    """What the next stage sees of a random view, and the true places in it."""
    index, rng = job
    view = View.random(partners is not None, rng).render(pictures[index], partners)
    with borrowed_scratch() as scratch:
        features = at_own_size(view.pixels, matcher.extractor, scratch)
        rect = placements_in(features.geometry, LEVEL)
        scores = matcher.appearance(features, LEVEL, rect)
        _, placement = matcher.best(scores)
    cells = placement[matcher.parts.keypoints, :2] + (rect.left, rect.top)
    points = to_pixels(cells, features.geometry, LEVEL) + rng.normal(
        0, _JITTER * POSE_CELL, cells.shape
    )
    if earlier:
        points = refined(earlier, matcher.extractor, view.pixels, points)
    seen = look(view.pixels, points, shape, matcher.extractor)
    return seen, seen.from_image(view.points[0])


def _fit_stage(
    looks: list[Look], truth: np.ndarray, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    points, centres = (
        np.array([each.points for each in looks]),
        np.array([each.centres for each in looks]),
    )
    reachable = np.linalg.norm(truth - points, axis=2) < _REACH

    offsets = truth - centres

    def fit_local(point: int) -> np.ndarray:
        rows = reachable[:, point]
        patches = np.array([each.patches[point] for each in looks])[rows] / np.float32(CELL_SCALE)
        return _ridge(patches, offsets[rows, point], _LOCAL_RIDGE)

    local = np.array(list(workers.map(fit_local, range(truth.shape[1]))))
    inputs = np.array([clues(each, local)[:-1] for each in looks])
    moves = np.where(reachable[..., None], truth - points, 0).reshape(len(looks), -1)
    return local, _ridge(inputs, moves, _JOINT_RIDGE)


def _ridge(inputs: np.ndarray, targets: np.ndarray, strength: float) -> np.ndarray:
    """The weights, and below them the intercept. All are zero where there is nothing to learn."""
    from sklearn.linear_model import Ridge

    if len(inputs) < 2:
        return np.zeros((inputs.shape[1] + 1, targets.shape[1]))
    fit = Ridge(strength).fit(inputs, targets.astype(inputs.dtype))
    return np.vstack([fit.coef_.T, fit.intercept_])
