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
from dpm.training.box_regression import Placements
from dpm.training.images import TrainingImage
from dpm.training.initialisation.roots import warped_positives
from dpm.training.learner import Learner
from dpm.training.mining.hard_negatives import Visit, hard_negatives
from dpm.training.mining.latent_positives import PositiveSearch, latent_positives
from dpm.training.svm.cache import WARPED, Examples, latent_kind

# A round places at most about this many altered copies. A large class needs none.
COPIES_AN_OBJECT, COPIES_A_CLASS, COPIES_IN_ALL = 10, 400, 2000


@dataclass
class Round:
    """The state of a run during one stage. Images are named by their index in `images`."""

    learners: list[Learner]
    images: list[TrainingImage]
    workers: Workers
    rng: np.random.Generator
    advance: Callable[[], Any]
    """Advances the progress bar by one image."""
    objective: float = 0.0

    def warp_positives(self) -> None:
        """Make the first positives, and from them the first roots."""
        classes = {each.label: (each.design, each.encoding) for each in self.learners}
        chosen = self._labelled()
        numbered = ((index, self.images[index]) for index in chosen)
        results = self.workers.map(partial(warped_positives, classes), numbered)
        for index, found in zip(chosen, results, strict=True):
            for learner in self.learners:
                for example in found.get(learner.label, ()):
                    learner.add_positive(example, index, WARPED)
        for learner in self.learners:
            learner.guess_roots(self.rng)

    def relabel(self, parity: int, seed: int, own_shape_only: bool, augment: bool) -> None:
        """Place the models on their boxes at every other step, and refit the box regression."""
        learners = {learner.label: learner for learner in self.learners}
        searches = {}
        for label, each in learners.items():
            copies = self._copies(each) if augment else 0
            search = Matcher(each.model), each.encoding, each.design, own_shape_only, copies
            searches[label] = PositiveSearch(*search)
        for learner in self.learners:
            learner.outdate_positives(parity)
        steps = range(parity, LEVELS_PER_OCTAVE, 2)
        place = partial(latent_positives, searches, steps, 2 * seed + parity)
        placements = defaultdict(list)
        for index, found in self.each(place, self._labelled()):
            for (label, _), positives in found.items():
                weight = self.images[index].weight / len(positives) ** 0.5
                for copy, (_, example, match, _, *regression) in enumerate(positives):
                    learners[label].add_positive(example, index, latent_kind(parity, copy))
                    place_of_root = match.component[0], match.cell_size[0], copy == 0
                    placements[label].append(
                        (index, example.box[0], weight, *place_of_root, *regression)
                    )
        for label, learner in learners.items():
            learner.settle_positives(np.array([image.weight for image in self.images]))
            if rows := placements[label]:
                learner.fit_boxes(Placements(*map(np.array, zip(*rows, strict=True))))

    def mine(self, chosen: Sequence[int], at_random: bool) -> None:
        """Add these images' hard negatives, and solve."""
        encodings = {Matcher(learner.model): learner.encoding for learner in self.learners}
        visits = [
            Visit.of(self.images[index], len(self.images), at_random, self.rng) for index in chosen
        ]
        results = self.workers.map(partial(hard_negatives, encodings), visits)
        for index, visit, found in zip(chosen, visits, results, strict=True):
            for learner in self.learners:
                if learner.label in found:
                    examples = Examples.joined(found[learner.label])
                    if learner.cache.room < len(examples.box):
                        self._solve([learner])
                    learner.add_negatives(examples, index, visit.quarter_turns > 0)
            self.advance()
        self.objective = self._solve(self.learners)

    def _solve(self, learners: list[Learner]) -> float:
        seed = [int(self.rng.integers(2**62))]
        jobs = [
            (learner, view) for learner in learners for view in range(len(learner.design.roots))
        ]
        here = Workers(self.workers.threads)
        solved = list(here.map(lambda job: job[0].solve_view(job[1], seed), jobs))
        weights = iter(weights for weights, _ in solved)
        for learner in learners:
            learner.adopt([next(weights) for _ in learner.design.roots])
        return sum(objective for _, objective in solved)

    def _copies(self, learner: Learner) -> int:
        """Say how many altered copies of each of a class's objects a round places."""
        boxes = sum(len(image.positives(learner.label)) for image in self.images)
        wanted = round(min(COPIES_A_CLASS, COPIES_IN_ALL / len(self.learners)) / boxes)
        return max(min(wanted, COPIES_AN_OBJECT, learner.most_boxes // boxes - 1), 0)

    def _labelled(self) -> list[int]:
        """List the images that have an object of any of the classes."""
        return [
            index
            for index, image in enumerate(self.images)
            if any(len(image.positives(learner.label)) for learner in self.learners)
        ]

    def each(self, function: Callable, chosen: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """Apply a function to some images in parallel, and yield each index with its result."""
        results = self.workers.map(function, (self.images[index] for index in chosen))
        for index, result in zip(chosen, results, strict=True):
            yield index, result
            self.advance()
