"""Fitting the refinement, stage by stage, to the errors that the tree leaves."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np

from dpm.features.pyramid import at_own_size
from dpm.kernels.scratch import borrowed_scratch
from dpm.kernels.svm import CELL_SCALE
from dpm.pose.inference.matcher import OWN_SIZE, TreeMatcher, placements_in, to_pixels
from dpm.pose.inference.refinement import Patches, joint_features, patches_at, refined
from dpm.pose.model import POSE_CELL, Parts, Refiner
from dpm.pose.training.layout import centred, mean_shape
from dpm.pose.training.views.augmentation import Crop, Symmetry, random_view
from dpm.runtime.parallel import Workers

ZOOMS = (0.8, 1.0, 1.3)
"""The factor by which each stage enlarges the object."""
# A patch cannot show a point that is more cells away than this.
_REACH = 2.5
_LOCAL_RIDGE, _JOINT_RIDGE = 10.0, 30.0
# The tree errs more on new images than on its training images, by about this many cells.
_JITTER = 0.3


def fit_refiners(
    parts: Parts,
    crops: Sequence[Crop],
    symmetry: Symmetry,
    views: int,
    workers: Workers,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> Iterator[Refiner]:
    """Yield a refiner of one stage, then of two, and so on.

    A stage learns from that many new views, so that it meets the real errors of the earlier stages.
    A lone keypoint has no shape by which to turn and scale the object, and is not refined.
    """
    if len(parts.keypoints) == 1:
        return
    matcher, objects = TreeMatcher(parts), [crop for crop in crops if len(crop.points)]
    shape = centred(mean_shape(np.array([crop.points[0] for crop in objects]), symmetry.rotate))
    refiner, stages = None, []
    for zoom in ZOOMS:
        examples, example = [], partial(_example, matcher, refiner, shape * zoom, symmetry)
        for each in workers.map(example, zip(cycle(objects), rng.spawn(views))):
            examples.append(each)
            advance(1)
        stages.append((zoom, *_fit_stage(examples, Workers(workers.threads))))
        yield (refiner := Refiner(shape, *map(np.array, zip(*stages, strict=True))))


def _example(
    matcher: TreeMatcher,
    earlier: Refiner | None,
    shape: np.ndarray,
    symmetry: Symmetry,
    job: tuple[Crop, np.random.Generator],
) -> tuple[Patches, np.ndarray]:
    """Give the next stage's input for a random view, and the true positions in its frame."""
    crop, rng = job
    view = random_view(crop, symmetry, rng)
    with borrowed_scratch() as scratch:
        features = at_own_size(view.pixels, matcher.extractor, scratch, view.maps)
        rect = placements_in(features.geometry, OWN_SIZE)
        _, placement, _ = matcher.best(matcher.appearance(features, OWN_SIZE, rect))
    cells = placement[matcher.parts.keypoints, :2] + (rect.left, rect.top)
    points = to_pixels(cells, features.geometry, OWN_SIZE)
    points += rng.normal(0, _JITTER * POSE_CELL, cells.shape)
    if earlier:
        points = refined(earlier, matcher.extractor.plain, view.pixels, points)
    patches = patches_at(view.pixels, points, shape, matcher.extractor.plain)
    return patches, patches.from_image(view.points[0])


def _fit_stage(examples: list[tuple[Patches, np.ndarray]], workers: Workers) -> tuple:
    """Fit the `local` regression of each keypoint, and then the `joint` one of all."""
    inputs = [patches for patches, _ in examples]
    moves = np.array([truth - patches.points for patches, truth in examples])
    offsets = np.array([truth - patches.centres for patches, truth in examples])
    reachable = np.linalg.norm(moves, axis=2) < _REACH

    def fit_local(point: int) -> np.ndarray:
        rows = reachable[:, point]
        cells = np.array([each.cells[point] for each in inputs])[rows] / np.float32(CELL_SCALE)
        return _ridge(cells, offsets[rows, point], _LOCAL_RIDGE)

    local = np.array(list(workers.map(fit_local, range(moves.shape[1]))))
    features = np.array([joint_features(each, local)[:-1] for each in inputs])
    targets = np.where(reachable[..., None], moves, 0).reshape(len(inputs), -1)
    return local, _ridge(features, targets, _JOINT_RIDGE)


def _ridge(inputs: np.ndarray, targets: np.ndarray, strength: float) -> np.ndarray:
    """Give the weights, with the intercept as their last row. Too few inputs give zeros."""
    from sklearn.linear_model import Ridge

    if len(inputs) < 2:
        return np.zeros((inputs.shape[1] + 1, targets.shape[1]))
    fit = Ridge(strength).fit(inputs, targets.astype(inputs.dtype))
    return np.vstack([fit.coef_.T, fit.intercept_])
