"""Learning the weights of stereo with a structured SVM.

The truth should have less energy than any other labelling, by a margin that grows with that
labelling's bad pixels. Each round finds every scene's most violated labelling. That is cut into
tiles, which join those of earlier rounds as the examples of a linear SVM.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dpm.grids.pairs import Pair
from dpm.grids.random_field import RULED_OUT, UNTRAINED, RandomField, Weights
from dpm.grids.stereo import coarse_pass
from dpm.kernels.grids.matching import TERMS, described
from dpm.kernels.svm import Problem
from dpm.training.svm.solver import solve

_TILE = 48
_MARGIN = 16.0  # This is the energy that one bad pixel is worth.
_COST = 10.0
_SPARE_DISPARITIES = 8


def learn(scenes: Sequence[tuple[Pair, np.ndarray]], rounds: int) -> Iterator[Weights]:
    """Yield the weights after each round.

    A scene is a pair and its true disparities, which are NaN where they are unknown or occluded.
    """
    views = [
        [described(image) for image in pair.planes(1, coarse_pass(pair, UNTRAINED).matches)]
        for pair, _ in scenes
    ]
    weights, start, examples = UNTRAINED, UNTRAINED.vector(), []
    for _ in range(rounds):
        for (left, right), (_, truth) in zip(views, scenes, strict=True):
            examples.append(_violations(left, right, truth, weights))
        gaps, margins = map(np.concatenate, zip(*examples, strict=True))
        # The SVM finds each weight's relative change, and so is regularised towards the start.
        change = _fit(gaps * start, margins - gaps @ start, _COST / len(scenes))
        data, smoothness = np.split(start * (1 + change), [TERMS])
        weights = Weights(data, smoothness.reshape(UNTRAINED.smoothness.shape))
        yield weights


def _violations(
    left: np.ndarray, right: np.ndarray, truth: np.ndarray, weights: Weights
) -> tuple[np.ndarray, np.ndarray]:
    """Give each tile's features and loss in the most violated labelling, less those of the truth.

    The truth is taken to be the best labelling without bad pixels, which also fills its holes.
    """
    low = int(np.nanmin(truth)) - _SPARE_DISPARITIES
    field = RandomField(left, right, low, int(np.nanmax(truth)) + _SPARE_DISPARITIES, weights)
    costs, sides = field.costs, []
    disparities = np.arange(low, low + costs.shape[2], dtype=np.float32)
    bad = abs(disparities - truth.astype(np.float32)[..., None]) > 1
    y, x = np.indices(truth.shape) // _TILE
    tiles = y * (x.max() + 1) + x
    for extra in (~bad * np.int16(_MARGIN * field.scale), bad * np.int16(RULED_OUT // 2)):
        field.costs = np.minimum(costs + extra, RULED_OUT)
        disparity = field.minimise()
        loss = _MARGIN * np.bincount(tiles.ravel(), abs(disparity - truth).ravel() > 1)
        sides.append(np.column_stack([field.features(disparity, tiles), loss]))
    gaps = (sides[0] - sides[1]) / (_MARGIN * _TILE**2)
    gaps = gaps[gaps[:, -1] > 0]
    return gaps[:, :-1], gaps[:, -1]


def _fit(rows: np.ndarray, margins: np.ndarray, cost: float) -> np.ndarray:
    """Solve the linear SVM whose weights are -1 or more. All its features are `extras`."""
    count, width = rows.shape
    places = np.tile(np.arange(-1, width, dtype=np.int32), (count, 1))
    state = np.ones(count), margins, np.full(count, cost), np.zeros(count), np.zeros(count)
    problem = Problem(np.zeros((count, 0), np.int8), rows.astype(np.float32), places, *state)
    least = np.full(width, -1, np.float32)
    return solve(problem, np.arange(count), least, 1e-3, np.random.default_rng(0))[0]
