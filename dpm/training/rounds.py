"""The steps that the schedule is made of, each for all classes at once over shared pyramids."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dpm.detection.exact.matcher import Matcher
from dpm.features.geometry import LEVELS_PER_OCTAVE
from dpm.runtime.parallel import Workers
from dpm.training.box_regression import with_box_prediction
from dpm.training.images import TrainingImage
from dpm.training.initialisation.roots import warped_positives
from dpm.training.learner import Learner
from dpm.training.mining.hard_negatives import Visit, hard_negatives
from dpm.training.mining.latent_positives import PositiveSearch, latent_positives
from dpm.training.svm.cache import LATENT, WARPED, Examples

TOLERANCE = 0.03


@dataclass
class Round:
    """One stage's view of a run. Images are named by their index in `images`."""

    learners: list[Learner]
    images: list[TrainingImage]
    workers: Workers
    rng: np.random.Generator
    advance: Callable[[], Any]
    """Called once for each image looked at."""
    objective: float = 0.0

    def warp_positives(self, chosen: Sequence[int]) -> None:
        classes = {each.label: (each.design, each.encoding) for each in self.learners}
        for index, found in self._each(partial(warped_positives, classes), chosen):
            for learner in self.learners:
                for example in found.get(learner.label, ()):
                    learner.add_positive(example, index, WARPED)
        for learner in self.learners:
            learner.guess_roots(self.rng)

    def relabel(self, chosen: Sequence[int], parity: int, own_shape_only: bool) -> None:
        """Place the models on their boxes at every other step, and refit box prediction."""
        learners = {learner.label: learner for learner in self.learners}
        searches = {
            label: PositiveSearch(Matcher(each.model), each.encoding, each.design, own_shape_only)
            for label, each in learners.items()
        }
        for learner in self.learners:
            learner.outdate_positives(LATENT[parity])
        steps = range(parity, LEVELS_PER_OCTAVE, 2)
        samples = defaultdict(list)
        for index, found in self._each(partial(latent_positives, searches, steps), chosen):
            for (label, _), (_, example, *regression) in found.items():
                learners[label].add_positive(example, index, LATENT[parity])
                samples[label].append((example.component[0], *regression))
        for label, learner in learners.items():
            learner.settle_positives()
            if samples[label]:
                learner.model = with_box_prediction(learner.model, learner.encoding, samples[label])

    def mine(self, chosen: Sequence[int]) -> None:
        """Add these images' hard negatives, and solve."""
        encodings = {Matcher(learner.model): learner.encoding for learner in self.learners}
        visits = [Visit(self.images[index], int(self.rng.integers(2**62))) for index in chosen]
        results = self.workers.map(partial(hard_negatives, encodings), visits)
        for index, found in zip(chosen, results, strict=True):
            for learner in self.learners:
                if learner.label in found:
                    examples = Examples.joined(found[learner.label])
                    if learner.cache.room < len(examples.box):
                        self._solve([learner])
                    learner.add_negatives(examples, index)
            self.advance()
        self.objective = self._solve(self.learners)

    def _solve(self, learners: list[Learner]) -> float:
        seed = [int(self.rng.integers(2**62))]
        jobs = [
            (learner, view) for learner in learners for view in range(len(learner.design.roots))
        ]
        here = Workers(self.workers.threads)
        solved = list(here.map(lambda job: job[0].solve_view(job[1], TOLERANCE, seed), jobs))
        weights = iter(weights for weights, _ in solved)
        for learner in learners:
            learner.adopt([next(weights) for _ in learner.design.roots])
        return sum(objective for _, objective in solved)

    def _each(self, function: Callable, chosen: Sequence[int]) -> Iterator[tuple[int, Any]]:
        results = self.workers.map(function, (self.images[index] for index in chosen))
        for index, result in zip(chosen, results, strict=True):
            yield index, result
            self.advance()
