"""Training the parts' SVM on a stream of views, with one sweep of the solver after each batch.

Batches are small, since the hard negatives of a large one would all exploit the same weakness.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from dpm.features.extractor import Extractor
from dpm.model.star import PART_SIZE
from dpm.pose.inference.matcher import TreeMatcher
from dpm.pose.model import Occlusion, Parts
from dpm.pose.training.encoding import PoseEncoding
from dpm.pose.training.layout import TreeLayout
from dpm.pose.training.mining import Miner
from dpm.pose.training.views.augmentation import Crop, Symmetry, random_view
from dpm.pose.training.views.obstruction import covers_among, obstructed
from dpm.runtime.parallel import Workers
from dpm.training.svm.cache import LATENT, NEGATIVE, ExampleCache, Examples
from dpm.training.svm.solver import solve

_FIRST_BATCH = 8
# The size of a batch is this share of the views so far.
_GROWTH = 0.025
# This many views of backgrounds are added for each view of an object.
_BACKGROUND_SHARE = 0.3
# This share of the views of objects is cut off or covered.
_OBSTRUCTED_SHARE = 0.35
# The finished parts are a running mean of the solutions, which moves this far to each new one.
_AVERAGING = 0.1


class PartLearner:
    """Learns the parts' weights. `cost` is the SVM's C, and the cache has `budget` bytes."""

    def __init__(
        self,
        layout: TreeLayout,
        types: np.ndarray,
        symmetry: Symmetry,
        extractor: Extractor,
        cost: float,
        budget: float,
    ) -> None:
        count, kinds, _ = types.shape
        self._latest = Parts(
            layout.parents,
            np.zeros((count, kinds, PART_SIZE, PART_SIZE, extractor.channels)),
            types[..., :2].round(),
            np.tile([0.02, 0.0], (count, kinds, 2)),
            np.zeros((count, kinds, kinds)),
            layout.keypoints,
            extractor,
            Occlusion(np.zeros((count, kinds, 3))),
        )
        self._layout, self._types, self.symmetry, self._cost = layout, types, symmetry, cost
        self._encoding = PoseEncoding(self._latest)
        self._cache = ExampleCache(self._encoding.widths, budget)
        self._weights, self._mean = np.zeros((2, len(self._encoding.lower_bound)), np.float32)
        self._seen = 0
        self.objective = 0.0

    @property
    def parts(self) -> Parts:
        """The parts with the averaged weights."""
        return self._encoding.decode(self._latest, self._mean)

    def fit(
        self,
        crops: Sequence[Crop],
        views: int,
        workers: Workers,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        """Go on training with that many views of the objects, in turn, and some of backgrounds."""
        objects = [crop for crop in crops if len(crop.points)]
        backgrounds = [crop for crop in crops if not len(crop.points)]
        covers = covers_among(crops)
        order, stop = rng.permutation(len(objects)), self._seen + views
        while self._seen < stop:
            size = min(max(int(self._seen * _GROWTH), _FIRST_BATCH), stop - self._seen)
            batch = [objects[order[(self._seen + at) % len(order)]] for at in range(size)]
            if backgrounds:
                chosen = rng.integers(len(backgrounds), size=int(size * _BACKGROUND_SHARE))
                batch += [backgrounds[at] for at in chosen]
            miner = Miner(TreeMatcher(self._latest), self._encoding, self._layout, self._types)
            others = [covers[at] for at in rng.integers(len(covers), size=len(batch))]
            jobs = zip(batch, others, rng.spawn(len(batch)), strict=True)
            self._update(workers.map(partial(_mine, miner, self.symmetry), jobs), rng)
            self._seen += size
            advance(size)

    def save(self, folder: Path, name: str) -> None:
        """Write all that `load` needs in order to go on as if nothing had happened."""
        self._cache.save(folder / f"{name}.examples")
        with (folder / f"{name}.weights").open("wb") as file:
            np.savez(file, latest=self._weights, mean=self._mean, seen=self._seen)

    def load(self, folder: Path, name: str) -> None:
        self._cache.load(folder / f"{name}.examples")
        with np.load(folder / f"{name}.weights") as saved:
            self._weights, self._mean, self._seen = (
                saved["latest"],
                saved["mean"],
                int(saved["seen"]),
            )
        self._latest = self._encoding.decode(self._latest, self._weights)

    def _update(
        self, found: Iterable[tuple[Examples | None, list[Examples]]], rng: np.random.Generator
    ) -> None:
        """Add a batch's examples to the cache, sweep once, and drop the easy ones."""
        cache = self._cache
        for positive, negatives in found:
            if positive:
                cache.add(positive, 0, LATENT[0], self._cost)
            for negative in negatives:
                cache.add(negative, 0, NEGATIVE, self._cost)
        self._weights, self.objective = solve(
            cache.problem, cache.used, self._encoding.lower_bound, np.inf, rng
        )
        self._latest = self._encoding.decode(self._latest, self._weights)
        self._mean += (_AVERAGING if self._seen else 1) * (self._weights - self._mean)
        cache.drop_easy(cache.used)


def _mine(
    miner: Miner, symmetry: Symmetry, job: tuple[Crop, Crop, np.random.Generator]
) -> tuple[Examples | None, list[Examples]]:
    """Mine a random view of the first crop, which a piece of the second one may cover."""
    crop, other, rng = job
    view, may_hide = random_view(crop, symmetry, rng), rng.random() < 0.5
    if len(view.points) and rng.random() < _OBSTRUCTED_SHARE:
        view, may_hide = obstructed(view, other, rng), True
    return miner.mine(view, rng.random(4), may_hide)
