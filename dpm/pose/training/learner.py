"""Learning the parts: a stream of views, each small batch followed by one sweep of the solver.

A tree has so many wrong poses that those of a large batch would all exploit one weakness.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from dpm.features.extractor import Extractor
from dpm.model.star import PART_SIZE
from dpm.pose.inference.matcher import TreeMatcher
from dpm.pose.model import Parts
from dpm.pose.training.design import Design
from dpm.pose.training.examples import PoseEncoding
from dpm.pose.training.mining import Miner
from dpm.pose.training.pictures import background_view
from dpm.pose.training.views import Picture, View
from dpm.runtime.parallel import Workers
from dpm.training.svm.cache import LATENT, NEGATIVE, ExampleCache, Examples
from dpm.training.svm.solver import solve

_FIRST_BATCH = 8
# A batch is this share of the views so far.
_GROWTH = 0.025
_BACKGROUND_SHARE = 0.3
# The finished parts are a running mean of the solutions, which moves this far to each new one.
_AVERAGING = 0.1


class PartLearner:
    """`cost` is the SVM's for one example. Examples take at most `budget` bytes."""

    def __init__(
        self,
        design: Design,
        types: np.ndarray,
        partners: np.ndarray | None,
        extractor: Extractor,
        cost: float,
        budget: float,
    ) -> None:
        count, kinds, _ = types.shape
        self._latest = Parts(
            design.parents,
            np.zeros((count, kinds, PART_SIZE, PART_SIZE, extractor.channels)),
            types[..., :2].round(),
            np.tile([0.02, 0.0], (count, kinds, 2)),
            np.zeros((count, kinds, kinds)),
            design.keypoints,
            extractor,
        )
        self._design, self._types, self._partners, self._cost = design, types, partners, cost
        self._encoding = PoseEncoding(self._latest)
        self._cache = ExampleCache(self._encoding.widths, budget)
        self._mean = np.zeros_like(self._encoding.lower_bound)
        self._seen = 0
        self.objective = 0.0

    @property
    def parts(self) -> Parts:
        return self._encoding.decode(self._latest, self._mean)

    def study(
        self,
        pictures: Sequence[Picture],
        backgrounds: Sequence[Picture],
        views: int,
        workers: Workers,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        """Look at that many random views, of each picture in turn and now and then a background."""
        order, stop = rng.permutation(len(pictures)), self._seen + views
        while self._seen < stop:
            size = min(max(int(self._seen * _GROWTH), _FIRST_BATCH), stop - self._seen)
            batch = [
                pictures[at] for at in order.take(range(self._seen, self._seen + size), mode="wrap")
            ]
            if backgrounds:
                chosen = rng.integers(len(backgrounds), size=int(size * _BACKGROUND_SHARE))
                batch += [backgrounds[at] for at in chosen]
            miner = Miner(TreeMatcher(self._latest), self._encoding, self._design, self._types)
            jobs = zip(batch, rng.spawn(len(batch)), strict=True)
            self._add(workers.map(partial(self._visit, miner), jobs), rng)
            self._seen += size
            advance(size)

    def _visit(
        self, miner: Miner, job: tuple[Picture, np.random.Generator]
    ) -> tuple[Examples | None, list[Examples]]:
        picture, rng = job
        if len(picture.points):
            view = View.random(self._partners is not None, rng).render(picture, self._partners)
        else:
            view = background_view(picture, rng)
        return miner.mine(view, rng.random(4))

    def _add(
        self, found: Iterable[tuple[Examples | None, list[Examples]]], rng: np.random.Generator
    ) -> None:
        cache = self._cache
        for positive, negatives in found:
            if positive:
                cache.add(positive, 0, LATENT[0], self._cost)
            for negative in negatives:
                cache.add(negative, 0, NEGATIVE, self._cost)
        weights, self.objective = solve(
            cache.problem, cache.used, self._encoding.lower_bound, np.inf, rng
        )
        self._latest = self._encoding.decode(self._latest, weights)
        self._mean += (_AVERAGING if self._seen else 1) * (weights - self._mean)
        cache.drop_easy(cache.used)
